"""The forms of `mr`."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt


def test_instruments_are_clumped_and_aligned_from_summary_statistics():
    cohort = vt.simulate("biobank", samples=30_000, variants=20_000)
    exposure = vt.scan(cohort.genotypes, cohort.complete[:15_000], pheno_name="target")
    outcome = vt.scan(cohort.genotypes, cohort.complete[15_000:], pheno_name="downstream1")
    swapped = outcome.with_columns(A1="A2", A2="A1", BETA=-pl.col("BETA"), EAF=1 - pl.col("EAF"))
    clumping = vt.Clumping(r2=0.01, kb=2000)
    ivw = vt.mr(
        cohort.genotypes, exposure_stats=exposure, outcome_stats=swapped, clumping=clumping
    ).row(0, named=True)
    assert 15 < ivw["INSTRUMENTS"] < 100
    assert ivw["BETA"] == pytest.approx(0.65, abs=3 * ivw["SE"])


def test_the_three_forms_cannot_be_mixed():
    with pytest.raises(vt.InputError, match="--harmonised alone"):
        vt.mr(np.zeros((3, 3)), exposure_stats="a", pheno="b")
