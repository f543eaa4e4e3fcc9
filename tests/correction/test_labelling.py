"""Studies in which the labelled are no random sample."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import GAPS, LINEAR, assert_valid, groups, run, simulate
from oracles import assert_calibrated, chi2_of
from scipy.special import expit


@pytest.mark.parametrize(
    "changes", [{"y": {"prevalence": 0.2}}, {"gaps": GAPS}], ids=["binary", "gaps"]
)
def test_weights_repair_labelling_that_depends_on_a_biomarker(changes):
    cohort = simulate(labelling={"depends_on": {"B1": 1.5}}, samples=100_000, own=60, **changes)
    study = run(cohort, imputer=LINEAR)
    assert study.approach.weighted and study.approach.drivers[0] == "B1"
    assert chi2_of(study.observed)[groups(cohort)[1]].mean() > 1.5
    assert_valid(study, cohort)


def test_measuring_the_extremes_of_an_outside_proxy_is_weighted_for():
    cohort, rng = simulate(own=60, samples=60_000), np.random.default_rng(0)
    proxy = cohort.complete["B1"].to_numpy()
    measured = pl.Series(rng.random(60_000) < expit(0.7 * proxy**2 - 2))
    study = run(
        cohort, cohort.complete.select("IID", Y=pl.when(measured).then("Y"), S="B1"), proxy="S"
    )
    assert (
        study.approach.drivers == ("S",) and chi2_of(study.observed)[groups(cohort)[1]].mean() > 2
    )
    assert_valid(study, cohort)


def test_labelling_by_something_unseen_leaves_its_loci_unresolved():
    cohort = simulate(labelling={"depends_on": {"B1": 2.0}}, own=40)
    study = run(cohort, cohort.phenotypes.drop("B1"), imputer=LINEAR)
    false = study.loci.filter(
        pl.col("SNP").is_in(cohort.genotypes.variants["SNP"].filter(groups(cohort)[1]).implode())
    )
    assert len(false) > 10 and set(false["VERDICT"]) == {"unresolved"}
    assert "groups_differ" in study.corrected["STATUS"] and "may be biased" in study.summary[0]


def test_a_variant_that_moves_the_labelling_biomarker_by_half_a_deviation_keeps_its_error_rate():
    from veritrait.correction.analyses import Analyses, Scanned, scan_analyses
    from veritrait.correction.labelling import Labelling, fit_labelling
    from veritrait.correction.weighted import Weighted
    from veritrait.dataset.columns import Column, Kind
    from veritrait.dataset.selection import Selection
    from veritrait.runtime.resources import Resources

    rng, size, found = np.random.default_rng(0), 8000, []
    for _ in range(60):
        calls, y = rng.binomial(2, 0.1, (size, 4)).astype(np.int8), rng.normal(size=size)
        b = 0.6 * y + calls @ [0.5, 0.5, -0.5, -0.5] + 0.7 * rng.normal(size=size)
        labelled = rng.random(size) < expit(b - 1.2)
        selection, target = (
            Selection(calls, vt.Filters(), Resources(1)),
            np.where(labelled, y, np.nan),
        )
        scanned = Scanned(selection, selection.kept, {})
        even = Labelling.at_random(labelled, scanned.basis)
        labelling = fit_labelling(even, scanned.basis, [Column("b", Kind.QUANTITATIVE, b)])
        estimator = Weighted(target, b, scanned.basis, labelling)
        column = Column("y", Kind.QUANTITATIVE, target)
        analyses = Analyses(column, b, None, b, labelling.imbalance, estimator)
        found.append(chi2_of(scan_analyses(scanned, analyses).table("corrected")))
    for same_direction in np.hsplit(np.array(found), 2):
        assert_calibrated(same_direction.ravel())
