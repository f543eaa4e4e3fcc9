"""The corrected scan under designs that break simpler methods: a short benches/validity.py."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_calibrated, chi2_of, logistic
from pedigrees import as_genotypes, families, partly_labelled
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from veritrait.experiments.regressors import FirstColumnRegression

SAMPLES = 30_000
SELECTED = {"depends_on": {"B1": 1.0}}
GAPS = [{"traits": ["B"], "share": 0.3, "together": False}]
LINEAR = FirstColumnRegression(LinearRegression())


def simulate(y=(), b=(), labelling=(), gaps=(), maf=(0.1, 0.5), samples=SAMPLES, own=300):
    traits = {
        "age": {"role": "covariate"},
        "Y": {"variants": ["causal"], "heritability": 0.3, "parents": {"age": 0.2}} | dict(y),
        "B": {"copies": 2, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.5}
        | dict(b),
    }
    model = {"samples": samples, "genotypes": {"variants": 3000, "maf": maf}, "traits": traits}
    model["variant_sets"] = {"causal": 40, "own": own}
    model["missing"] = [{"traits": ["Y"], "share": 0.8} | dict(labelling), *gaps]
    return vt.simulate(model)


def run(cohort, table=None, **options):
    table = cohort.phenotypes if table is None else table
    options = {"covar": cohort.covariates, "filters": vt.Filters(maf=0)} | options
    return vt.run(cohort.genotypes, table, "Y", **options)


def groups(cohort):
    """The target's variants, and the biomarkers' own."""
    causal, own = (
        cohort.genotypes.variants["SNP"]
        .is_in(cohort.truth.effects.filter(TRAIT=x)["SNP"].implode())
        .to_numpy()
        for x in ("Y", "B1")
    )
    return causal, own & ~causal


def assert_valid(study, cohort):
    (causal, own), chi2 = groups(cohort), chi2_of(study.corrected)
    assert_calibrated(chi2[own])
    assert_calibrated(chi2[~causal])


DESIGNS = {
    "2% labelled": {"labelling": {"share": 0.98}},
    "90% labelled": {"labelling": {"share": 0.1}},
    "skewed inputs with gaps": {"b": {"skew": 1.0}, "gaps": GAPS},
    "rare variants": {"maf": (0.002, 0.01)},
    "labelling by a covariate": {"labelling": {"depends_on": {"age": 1.0}}},
    "labelling by a biomarker": {"labelling": SELECTED, "b": {"skew": 1.0}, "y": {"skew": 0.8}},
    "binary": {"y": {"prevalence": 0.2}},
}


@pytest.mark.parametrize("name", DESIGNS)
def test_the_corrected_scan_is_null_where_it_should_be_and_gains_elsewhere(name):
    cohort = simulate(**DESIGNS[name])
    study, (causal, own) = run(cohort), groups(cohort)
    assert_valid(study, cohort)
    assert chi2_of(study.proxy)[own].mean() > 5 and len(study.checks) == 1
    assert chi2_of(study.corrected)[causal].mean() > chi2_of(study.observed)[causal].mean()


@pytest.mark.parametrize(
    "changes", [{"y": {"prevalence": 0.2}}, {"gaps": GAPS}], ids=["binary", "gaps"]
)
def test_weights_repair_labelling_that_depends_on_a_biomarker(changes):
    cohort = simulate(labelling={"depends_on": {"B1": 1.5}}, samples=100_000, own=60, **changes)
    study = run(cohort, imputer=LINEAR)
    assert study.approach.weighted and study.approach.drivers[0] == "B1"
    assert chi2_of(study.observed)[groups(cohort)[1]].mean() > 1.5
    assert_valid(study, cohort)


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


@pytest.mark.parametrize("y", [{}, {"prevalence": 0.2}], ids=["quantitative", "binary"])
def test_a_useless_proxy_costs_nothing(y):
    cohort = simulate(y=y, b={"parents": {}})
    study, causal = run(cohort), groups(cohort)[0]
    assert chi2_of(study.corrected)[causal].mean() > 0.99 * chi2_of(study.observed)[causal].mean()
    assert_valid(study, cohort)


def test_the_autoencoder_gains_nearly_as_much_as_the_best_predictor():
    cohort = simulate()
    inputs = cohort.complete["age", "B1", "B2"].to_numpy()
    best = LinearRegression().fit(inputs, cohort.complete["Y"].to_numpy()).predict(inputs)
    # An outside proxy may have any scale, and either sign.
    ideal = run(cohort, cohort.phenotypes.with_columns(best=100 - 7 * best), proxy="best")
    study, causal = run(cohort), groups(cohort)[0]
    observed, own, most = (
        chi2_of(x)[causal].mean() for x in (study.observed, study.corrected, ideal.corrected)
    )
    assert own - observed > 0.85 * (most - observed) > 0
    assert_valid(ideal, cohort)
    assert len(ideal.loci.filter(VERDICT="proxy-specific")) > 20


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


def test_an_outside_proxy_with_gaps_in_one_group_is_valid():
    cohort, rng = simulate(own=60), np.random.default_rng(0)
    lost = np.where(cohort.phenotypes["Y"].is_null(), 0.1, 0.4) > rng.random(SAMPLES)
    study = run(
        cohort, cohort.phenotypes.with_columns(S=pl.when(pl.Series(~lost)).then("B1")), proxy="S"
    )
    assert len(study.checks) == 1 and study.gain.effective_n > 1.1 * study.gain.labelled
    assert_valid(study, cohort)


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


def test_labelling_by_something_unseen_leaves_its_loci_unresolved():
    cohort = simulate(labelling={"depends_on": {"B1": 2.0}}, own=40)
    study = run(cohort, cohort.phenotypes.drop("B1"), imputer=LINEAR)
    false = study.loci.filter(
        pl.col("SNP").is_in(cohort.genotypes.variants["SNP"].filter(groups(cohort)[1]).implode())
    )
    assert len(false) > 10 and set(false["VERDICT"]) == {"unresolved"}
    assert "groups_differ" in study.corrected["STATUS"] and "may be biased" in study.summary[0]


def test_a_variant_that_moves_the_labelling_biomarker_by_half_a_deviation_keeps_its_error_rate():
    from veritrait.correction.analyses import Scanned, scan_study, table_of
    from veritrait.correction.estimator import Weighted
    from veritrait.correction.labelling import Labelling, fit_labelling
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
        estimator = Weighted(target, b, scanned.basis, labelling, None)
        scans = scan_study(
            scanned, Column("y", Kind.QUANTITATIVE, target), b, b, labelling.imbalance, estimator
        )
        found.append(chi2_of(table_of(scans, "corrected")))
    for same_direction in np.hsplit(np.array(found), 2):
        assert_calibrated(same_direction.ravel())


@pytest.mark.parametrize("fst", [0, 0.05], ids=["siblings", "admixed siblings"])
def test_relatives_on_both_sides_of_the_labelling_and_the_folds(fst):
    rng = np.random.default_rng(0)
    calls, family, ancestry = families(rng, 2500, 4, 4000, fst)
    _, table, causal, own = partly_labelled(rng, calls, family, ancestry)
    null = ~np.isin(range(4000), causal)
    study = vt.run(as_genotypes(calls), table, "V1", filters=vt.Filters(hwe=0))
    assert study.mixed and "mixed model" in study.summary[0] and not study.inflated
    assert_calibrated(chi2_of(study.corrected)[null])
    assert_calibrated(chi2_of(study.corrected)[own])
    assert len(study.loci.filter(VERDICT="confirmed")) > 5

    refused = vt.run(as_genotypes(calls), table, "V1", mixed=False, imputer=LINEAR)
    assert refused.summary[0].startswith("This result is inflated")
    assert set(refused.loci["VERDICT"]) == {"unresolved"}
