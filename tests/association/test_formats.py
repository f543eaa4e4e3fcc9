"""The formats in which a scan is written."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import random_calls
from polars.testing import assert_frame_equal


@pytest.mark.parametrize("format", ["tsv", "parquet", "plink2", "gwas-ssf"])
def test_every_output_format_reads_back(tmp_path, monkeypatch, format):
    monkeypatch.setattr("veritrait.association.scanner.FITS_PER_BATCH", 1)
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 3000, 600)
    calls[:, 5] = 0
    traits = np.column_stack([3 * calls[:, 0] + rng.normal(size=3000), rng.random(3000) < 0.3])
    variants = pl.DataFrame({"SNP": [f"rs{at}" for at in range(600)], "A1": "A", "A2": "C"})
    genotypes = vt.from_array(calls, variants=variants)
    expected = vt.scan(genotypes, traits).partition_by("TRAIT")
    assert expected[0]["LOG10P"][0] > 400
    files = vt.scan(genotypes, traits, out=tmp_path / "o", format=format, threads=1)["FILE"]
    assert len(list(tmp_path.iterdir())) == 3
    columns = ["CHR", "BP", "SNP", "A1", "A2", "EAF", "N", "BETA", "SE", "LOG10P"]
    for file, table in zip(files, expected, strict=True):
        stats = vt.read_sumstats(file).drop_nulls("BETA")
        assert_frame_equal(
            stats[columns], table.drop_nulls("BETA")[columns], check_dtypes=False, rel_tol=1e-8
        )
