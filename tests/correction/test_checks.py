"""Proxies that differ between the labelled and the rest."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import LINEAR, assert_valid, groups, run, simulate


@pytest.mark.parametrize("leak", [0.5, 0.15])
def test_an_outside_proxy_that_was_fitted_to_the_labelled_is_set_aside(leak):
    cohort = simulate(own=60)
    honest = (pl.col("B1") + pl.col("B2")) / 3
    table = cohort.phenotypes.with_columns(
        S=((1 - leak) * honest + leak * pl.col("Y")).fill_null(honest)
    )
    study = run(cohort, table, proxy="S")
    assert study.checks["PASSED"].to_list()[0] is False and study.approach.set_aside
    assert "set aside" in study.summary[1]
    assert_valid(study, cohort)


def test_an_input_that_leaks_the_target_in_the_labelled_brings_no_false_locus():
    cohort, honest = simulate(own=60), (pl.col("B1") + pl.col("B2")) / 3
    table = cohort.phenotypes.with_columns(S=((honest + pl.col("Y")) / 2).fill_null(honest))
    with pytest.warns(vt.InputWarning, match="derived from the target"):
        study = run(cohort, table, imputer=LINEAR)
    false = cohort.genotypes.variants["SNP"].filter(groups(cohort)[1])
    assert not study.checks["PASSED"][0]
    assert study.loci.filter(pl.col("SNP").is_in(false.implode()), VERDICT="confirmed").is_empty()


def test_a_predictor_that_fails_the_check_is_refitted_on_complete_columns():
    # The labelled lose B1 at random, but the rest lose it when it is extreme.
    cohort, rng = simulate(own=60, samples=60_000), np.random.default_rng(0)
    kept = (
        pl.when(pl.col("Y").is_null())
        .then(pl.col("B1").abs() < 0.8)
        .otherwise(pl.Series(rng.random(60_000) < 0.9))
    )
    study = run(cohort, cohort.phenotypes.with_columns(B1=pl.when(kept).then("B1")), imputer=LINEAR)
    assert not study.checks["PASSED"][0] and "complete inputs" in study.checks["METHOD"][-1]
    assert study.inputs.filter("USED")["INPUT"].to_list() == ["B2"]
    assert_valid(study, cohort)
