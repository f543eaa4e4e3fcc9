"""Proxies that differ between the labelled and the rest."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import assert_valid, cohorts, model, pooled_chi2, run
from oracles import assert_calibrated
from scipy.stats import binom


def with_leak(cohort, leak):
    """Adds S, a proxy into which this share of the target leaks wherever it is known."""
    honest = (pl.col("B1") + pl.col("B2")) / 3
    leaky = (1 - leak) * honest + leak * pl.col("Y")
    return cohort.phenotypes.with_columns(S=leaky.fill_null(honest))


def test_an_outside_proxy_that_was_fitted_to_the_labelled_is_set_aside():
    cohort = vt.simulate(model(biomarker_variants=60))
    study = run(cohort, with_leak(cohort, 0.5), proxy="S").study
    assert not study.checks["PASSED"][0]
    assert study.checks["METHOD"][-1] == "the observed scan"
    assert "set aside" in study.summary[1]


def test_a_slight_leak_is_mostly_caught_and_leaves_no_bias():
    trials = [
        run(cohort, with_leak(cohort, 0.15), proxy="S") for cohort in cohorts(biomarker_variants=60)
    ]
    assert_valid(trials)
    # The contrast's chi2 is about 2 over 70 loci, which a test at 0.001 finds 19 times in 20.
    assert np.mean([trial.study.approach.set_aside for trial in trials]) > 0.75


def test_an_input_that_leaks_the_target_in_the_labelled_is_set_aside():
    cohort = vt.simulate(model(biomarker_variants=60))
    with pytest.warns(vt.InputWarning, match="derived from the target"):
        trial = run(cohort, with_leak(cohort, 0.5))
    assert not trial.study.checks["PASSED"][0]
    assert trial.study.checks["METHOD"][-1] == "the observed scan"
    confirmed = trial.study.loci.filter(VERDICT="confirmed")
    assert len(confirmed) > 10
    assert len(trial.among(confirmed, "null")) <= binom.isf(0.001, len(confirmed), 0.05)


def with_unequal_gaps(cohort):
    """The labelled lose B1 at random, but the rest lose it when it is extreme."""
    at_random = pl.Series(np.random.default_rng(0).random(len(cohort.phenotypes)) < 0.9)
    kept = pl.when(pl.col("Y").is_null()).then(pl.col("B1").abs() < 0.8).otherwise(at_random)
    return cohort.phenotypes.with_columns(B1=pl.when(kept).then("B1"))


def test_a_predictor_that_fails_the_check_is_refitted_on_complete_columns():
    cohort = vt.simulate(model(biomarker_variants=60, samples=60_000, variants=3000))
    trial = run(cohort, with_unequal_gaps(cohort))
    assert not trial.study.checks["PASSED"][0]
    assert "complete inputs" in trial.study.checks["METHOD"][-1]
    assert trial.study.inputs.filter("USED")["INPUT"].to_list() == ["B2"]
    assert_calibrated(pooled_chi2([trial], "corrected", "null"))


def test_gaps_that_differ_between_the_groups_bring_no_bias():
    designed = cohorts(biomarker_variants=100, samples=60_000)
    assert_valid([run(cohort, with_unequal_gaps(cohort)) for cohort in designed])
