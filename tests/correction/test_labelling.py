"""Studies in which the labelled are no random sample."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import GAPS, assert_valid, cohorts, model, pooled_chi2, run
from oracles import LEAST_NULL_VARIANTS, assert_not_inflated, chi2_of
from scipy.special import expit
from veritrait.correction.analyses import Analyses, plan_scans, scan_together
from veritrait.correction.balance import Balance
from veritrait.correction.labelling import Labelling, fit_labelling
from veritrait.correction.pieces import Pieces
from veritrait.correction.rescaled import Rescaled
from veritrait.correction.scanned import Scanned
from veritrait.correction.target import Target
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources


@pytest.mark.parametrize(
    "design", [{"target": {"prevalence": 0.2}}, {"gaps": GAPS}], ids=["binary", "gaps"]
)
def test_labelling_that_depends_on_a_biomarker_is_repaired_with_a_gain(design):
    labelling = {"depends_on": {"B1": 1.5}}
    selected = cohorts(labelling=labelling, samples=100_000, biomarker_variants=100, **design)
    trials = [run(cohort) for cohort in selected]
    assert pooled_chi2(trials, "observed", "biomarkers").mean() > 1.5
    assert_valid(trials)
    for trial in trials:
        assert trial.study.gain.effective_n > 1.2 * trial.study.gain.labelled
        assert trial.study.approach.drivers[0] == "B1"


def test_measuring_the_extremes_of_an_outside_proxy_is_allowed_for():
    rng = np.random.default_rng(0)
    trials = []
    for cohort in cohorts(biomarker_variants=100, samples=60_000):
        chances = expit(0.7 * cohort.complete["B1"].to_numpy() ** 2 - 2)
        measured = pl.Series(rng.random(60_000) < chances)
        table = cohort.complete.select("IID", Y=pl.when(measured).then("Y"), S="B1")
        trials.append(run(cohort, table, proxy="S"))
    assert pooled_chi2(trials, "observed", "biomarkers").mean() > 2
    assert_valid(trials)
    assert all(trial.study.approach.drivers == ("S",) for trial in trials)


def test_labelling_by_something_unseen_leaves_its_loci_unresolved():
    cohort = vt.simulate(model(labelling={"depends_on": {"B1": 2.0}}, biomarker_variants=40))
    trial = run(cohort, cohort.phenotypes.drop("B1"))
    false = trial.among(trial.study.loci, "biomarkers")
    assert len(false) > 10
    assert set(false["VERDICT"]) == {"unresolved"}
    assert "groups_differ" in trial.study.corrected["STATUS"]
    assert "may be biased" in trial.study.summary[0]


def unchecked_scan(calls, values, biomarker):
    """The estimator alone, with no check that could set it aside."""
    selection = Selection(calls, vt.Filters(), Resources(1))
    scanned = Scanned(selection, selection.kept, {})
    inputs = [Column("b", Kind.QUANTITATIVE, biomarker)]
    folds = np.zeros(len(values), int)
    target = Target(Column("y", Kind.QUANTITATIVE, values), False, inputs, [], folds)
    at_random = Labelling.at_random(target.labelled, scanned.basis)
    labelling = fit_labelling(at_random, scanned.basis, inputs)
    estimator = Rescaled(Pieces.of(target, biomarker, scanned, labelling), scanned)
    balance = Balance(values, biomarker, scanned.basis, labelling, estimator)
    analyses = Analyses(target.column, biomarker, biomarker, balance, estimator)
    [([scans], _)] = scan_together(selection, plan_scans(scanned, [analyses]), counted=False)
    return scans.table("corrected")


def test_a_variant_that_moves_the_labelling_biomarker_by_half_a_deviation_keeps_its_error_rate():
    rng = np.random.default_rng(0)
    size = 8000
    effects = np.repeat([0.5, -0.5], 8)
    chi2 = []
    for _ in range(LEAST_NULL_VARIANTS // 8):
        calls = rng.binomial(2, 0.1, (size, len(effects))).astype(np.int8)
        target = rng.normal(size=size)
        biomarker = 0.6 * target + calls @ effects + 0.2 * rng.normal(size=size)
        labelled = rng.random(size) < expit(biomarker - 1.2)
        chi2.append(chi2_of(unchecked_scan(calls, np.where(labelled, target, np.nan), biomarker)))
    # At effects this large the standard errors may be too wide, but never too narrow.
    for same_direction in np.hsplit(np.array(chi2), 2):
        assert_not_inflated(same_direction.ravel())
