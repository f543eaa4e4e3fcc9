"""The corrected scan of a disease."""

import numpy as np
import pytest
import veritrait as vt
from designs import POOLED_VARIANTS, assert_valid, cohorts, model, run
from oracles import logistic
from scipy.special import expit

RARE = {"prevalence": 0.01}


def test_one_percent_prevalence_is_calibrated_in_the_tails():
    rare = cohorts(target=RARE, maf=(0.01, 0.011), samples=40_000)
    trials = [run(cohort, imputer=None) for cohort in rare]
    assert_valid(trials)
    for trial in trials:
        assert trial.among(trial.study.corrected, "null")["P"].min() > 0.01 / POOLED_VARIANTS


def test_large_rare_effects_on_a_skewed_risk_do_not_fail_the_check():
    cohort = vt.simulate(model(target=RARE, maf=(0.01, 0.02), samples=100_000))
    risk = expit(cohort.complete["B1"].to_numpy() + cohort.complete["B2"].to_numpy() - 6)
    checks = run(cohort, cohort.phenotypes.select("IID", "Y", risk=risk), proxy="risk").study.checks
    assert checks["PASSED"].to_list() == [True]
    assert checks["CONTRAST_CHI2"][0] < 1 + 2 * np.sqrt(2 / checks["LOCI"][0])


def test_a_binary_targets_effects_are_log_odds_ratios():
    cohort = vt.simulate(model(target={"prevalence": 0.15}, labelling={"share": 0.5}))
    trial = run(cohort)
    causal = trial.among(trial.study.corrected.with_row_index(), "target")
    target, age = cohort.complete["Y", "age"].to_numpy().T
    genotypes = cohort.genotypes.read(causal["index"].to_numpy())
    in_everyone = np.array([logistic(genotype, target, age).beta for genotype in genotypes.T])
    slope = causal["BETA"].to_numpy() @ in_everyone / (in_everyone @ in_everyone)
    assert slope == pytest.approx(1, abs=0.06)
