"""GWAS-SSF output keeps to the rules of the GWAS Catalog's validator."""

import json

import numpy as np
import polars as pl
import pytest
import veritrait as vt


def test_rows_that_the_catalog_forbids_are_left_out_and_counted(tmp_path):
    variants = pl.DataFrame(
        {
            "CHR": ["1", "1", "1", "1", "1", "Un_GL000220v1"],
            "BP": [0, 5, 6, 7, 8, 9],
            "A1": ["A", "ag", "*", "<DEL>", "C", "A"],
            "A2": ["G", "a", "G", "G", "T", "G"],
        }
    )
    rng = np.random.default_rng(0)
    # With no heterozygotes, the dosages vary twice as much as Hardy-Weinberg allows.
    genotypes = vt.from_array(1.99 * rng.integers(0, 2, (100, 6)), variants=variants)
    (file,) = vt.scan(genotypes, rng.normal(size=100), out=tmp_path / "o", format="gwas-ssf")[
        "FILE"
    ]
    table = pl.read_csv(file, separator="\t", null_values="#NA")
    assert table.select("variant_id", "info").rows() == [("1_5_A_AG", 1), ("1_8_T_C", 1)]
    assert list(json.loads((tmp_path / "o.scan.json").read_text())["dropped"].values()) == [4]


def test_another_species_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    genotypes = vt.from_array(rng.integers(0, 3, (50, 2)), chr_set=26)
    with pytest.raises(vt.InputError, match="only human"):
        vt.scan(genotypes, rng.normal(size=50), out=tmp_path / "o", format="gwas-ssf")
