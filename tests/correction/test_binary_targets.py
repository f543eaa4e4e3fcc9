"""The corrected scan of a disease."""

import numpy as np
import polars as pl
import pytest
from designs import LINEAR, assert_valid, groups, run, simulate
from oracles import logistic
from scipy.special import expit


def test_one_percent_prevalence_is_calibrated_in_the_tails():
    cohort = simulate(y={"prevalence": 0.01}, maf=(0.01, 0.011), samples=40_000)
    study = run(cohort)
    assert_valid(study, cohort)
    assert study.corrected.filter(~groups(cohort)[0])["P"].min() > 0.01 / 3000


def test_large_rare_effects_on_a_skewed_risk_do_not_fail_the_check():
    cohort = simulate(y={"prevalence": 0.01}, maf=(0.01, 0.02), samples=100_000)
    risk = expit(2 * cohort.complete.select(pl.mean_horizontal("B1", "B2")).to_numpy()[:, 0] - 6)
    checks = run(cohort, cohort.phenotypes.select("IID", "Y", risk=risk), proxy="risk").checks
    assert checks["PASSED"].to_list() == [True]
    assert checks["CONTRAST_CHI2"][0] < 1 + 2 * np.sqrt(2 / checks["LOCI"][0])


def test_a_binary_targets_effects_are_log_odds_ratios():
    cohort = simulate(y={"prevalence": 0.15}, labelling={"share": 0.5})
    found, causal = run(cohort, imputer=LINEAR).corrected, np.flatnonzero(groups(cohort)[0])
    y, age = (cohort.complete[name].to_numpy() for name in ("Y", "age"))
    whole = np.array([logistic(g, y, age)[1] for g in cohort.genotypes.read(causal).T])
    assert found["BETA"].to_numpy()[causal] @ whole / (whole @ whole) == pytest.approx(1, abs=0.06)
