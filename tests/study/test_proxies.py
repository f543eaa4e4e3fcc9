"""Cross-fitting: nobody's proxy has seen their target."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import Memoriser, assert_valid, cohorts, model, run
from oracles import assert_calibrated, chi2_of


@pytest.mark.parametrize("share_of_unlabelled", [0, 0.1])
def test_an_input_that_mostly_the_labelled_have_brings_no_bias(share_of_unlabelled):
    rng = np.random.default_rng(0)
    # An input that nobody else has never reaches the imputer.
    options = {"imputer": None} if share_of_unlabelled else {}
    trials = []
    for cohort in cohorts():
        lucky = pl.Series(rng.random(len(cohort.phenotypes)) < share_of_unlabelled)
        has_input = pl.col("Y").is_not_null() | lucky
        table = cohort.phenotypes.with_columns(B1=pl.when(has_input).then("B1"))
        trials.append(run(cohort, table, **options))
    assert_valid(trials)
    for trial in trials:
        assert trial.study.inputs["USED"].to_list() == [share_of_unlabelled > 0, True]


def test_nobody_is_predicted_by_a_model_that_saw_their_target():
    trials = [run(cohort, imputer=Memoriser()) for cohort in cohorts()]
    assert_valid(trials)
    for trial in trials:
        average = trial.cohort.phenotypes["B1", "B2"].mean_horizontal()
        np.testing.assert_allclose(trial.study.individual["PROXY"], average)


def test_a_persons_target_has_no_effect_on_their_own_proxy():
    cohort = vt.simulate(model(samples=1000))
    target = cohort.phenotypes["Y"]
    before = run(cohort, imputer=None).study.individual
    in_fold = before["FOLD"] == before["FOLD"][target.is_not_null().arg_max()]
    # Swapping targets within a fold leaves the scaling alone.
    rows = (in_fold & target.is_not_null()).arg_true()
    swapped = target.clone().scatter(rows, target[rows.reverse()])
    after = run(cohort, cohort.phenotypes.with_columns(swapped), imputer=None).study.individual
    change = (before["PROXY"] - after["PROXY"]).abs()
    assert change.filter(in_fold).max() < 1e-6 < change.filter(~in_fold).mean()


def test_upstream_inputs_are_chosen_without_the_people_they_predict():
    design = {
        "samples": 30_000,
        "genotypes": {"variants": 1000, "maf": [0.1, 0.5]},
        "variant_sets": {"up": 30, "target": 30, "down": 800},
        "traits": {
            "U": {"variants": ["up"], "heritability": 0.5},
            "Y": {"parents": {"U": 0.6}, "variants": ["target"], "heritability": 0.5},
            "B1": {"parents": {"Y": 0.7}, "variants": ["down"], "heritability": 0.6},
        },
        "missing": [{"traits": ["Y"], "share": 0.5}],
    }
    cohort = vt.simulate(design)
    options = {"inputs": "upstream", "rank_normalise": False, "covar": None}
    trial = run(cohort, **options)
    assert trial.study.inputs.select("INPUT", "USED", "DIRECTION").rows() == [
        ("U", True, "upstream"),
        ("B1", False, "downstream"),
    ]
    assert_calibrated(chi2_of(trial.among(trial.study.proxy, "biomarkers")))

    # Spoiling one fold's targets can change the other folds' proxies, but never its own.
    before = trial.study.individual
    in_fold = before["FOLD"] == 1
    spoilt = cohort.phenotypes.with_columns(Y=pl.when(in_fold).then(-pl.col("Y")).otherwise("Y"))
    after = run(cohort, spoilt, **options).study.individual
    np.testing.assert_allclose(after["PROXY"].filter(in_fold), before["PROXY"].filter(in_fold))
    with pytest.raises(vt.InputError, match="no input is shown to be upstream"):
        run(cohort, cohort.phenotypes.drop("U"), **options)
