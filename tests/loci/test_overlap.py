"""The overlap of two studies' loci."""

import numpy as np
import polars as pl
import veritrait as vt
from oracles import random_calls


def stats_of(*p):
    return pl.DataFrame({"SNP": [f"v{at}" for at in range(1, len(p) + 1)], "P": p})


def test_overlap_counts_each_side_separately(tmp_path):
    calls = random_calls(np.random.default_rng(1), 500, 4, maf=(0.3, 0.5))
    genotypes = vt.from_array(calls[:, [0, 1, 0, 2, 3]])
    target = stats_of(1e-9, 1.0, 1e-3, 1e-9, 1.0)
    proxy = stats_of(1.0, 1e-9, 1e-9, 1.0, 1e-9)
    result = vt.overlap(genotypes, target, proxy, out=tmp_path / "o")
    assert (result.tpr, result.fdr) == (1 / 2, 2 / 3)
    assert pl.read_csv(tmp_path / "o.overlap.tsv", separator="\t").row(0)[:4] == (2, 3, 1, 1)
    spans = vt.overlap(genotypes, target, proxy, by="spans")
    assert (spans.tpr, spans.fdr) == (1 / 2, 1 / 3)
    empty = vt.overlap(genotypes, stats_of(1.0), stats_of(1.0))
    assert (empty.tpr, empty.fdr) == (None, 0)


def test_overlap_reports_sign_agreement_and_replication():
    genotypes = vt.from_array(random_calls(np.random.default_rng(2), 500, 4))
    target = pl.DataFrame(
        {"SNP": ["v1", "v2", "v3", "v4"], "A1": "A", "A2": "C", "Z": [6.0, 6, -6, 6]}
    )
    proxy = target.with_columns(A1=pl.lit("C"), A2=pl.lit("A"), Z=pl.Series([-3.0, -1, 7, 3]))
    summary = vt.overlap(genotypes, target, proxy).summary()
    assert [
        summary[f"{side}_{name}"]
        for side in ("TARGET", "PROXY")
        for name in ("SAME_SIGN", "REPLICATES")
    ] == [0.75, 0.5, 1, 1]
