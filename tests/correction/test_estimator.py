"""The corrected scan under designs that break simpler methods."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import GAPS, SAMPLES, SELECTED, assert_valid, groups, run, simulate
from oracles import chi2_of, least_squares
from sklearn.linear_model import LinearRegression

MODEL = {
    "samples": 20_000,
    "genotypes": {"variants": 600, "maf": [0.1, 0.5]},
    "variant_sets": {"causal": 40, "own": 200},
    "traits": {
        "Y": {"variants": ["causal"], "heritability": 0.3},
        "B": {"copies": 2, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.6},
    },
    "missing": [{"traits": ["Y"], "share": 0.8}],
}


@pytest.fixture(scope="module")
def cohort():
    return vt.simulate(MODEL)


def chi2(table, cohort, trait):
    """At the variants of `trait`, leaving out the target's unless it is the target."""
    effects = cohort.truth.effects
    chosen = set(effects.filter(TRAIT=trait)["SNP"])
    chosen -= set() if trait == "Y" else set(effects.filter(TRAIT="Y")["SNP"])
    return (
        table.filter(pl.col("SNP").is_in(chosen))
        .select((pl.col("BETA") / pl.col("SE")) ** 2)
        .to_series()
    )


def assert_null(values):
    """A chi2 with one degree of freedom has mean 1 and variance 2."""
    assert abs(values.mean() - 1) < 3.3 * np.sqrt(2 / len(values))


def test_the_corrected_scan_gains_power_and_ignores_the_biomarkers_variants(cohort):
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y")
    assert chi2(study.filled, cohort, "B1").mean() > 10
    assert_null(chi2(study.corrected, cohort, "B1"))
    gain = (chi2(study.corrected, cohort, "Y").mean() - 1) / (
        chi2(study.observed, cohort, "Y").mean() - 1
    )
    assert (
        gain == pytest.approx(study.gain.effective_n / study.gain.labelled, rel=0.15) and gain > 1.3
    )
    assert not study.inflated

    # The formula again, from statsmodels and the per-person output.
    people, sex = study.individual, cohort.genotypes.samples["SEX"].to_numpy()
    y, s, g = (
        people["TARGET"].to_numpy(),
        people["PROXY"].to_numpy(),
        cohort.genotypes.read(7)[:, 0],
    )
    slope = least_squares(s, y, sex)[1]
    (_, b1, se1, _), (_, b2, se2, _) = (
        least_squares(g, y - slope * s, sex),
        least_squares(g, s, sex),
    )
    assert study.corrected.select("BETA", "SE").row(7) == pytest.approx(
        (b1 + slope * b2, np.hypot(se1, slope * se2)), rel=1e-5
    )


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


def test_an_outside_proxy_with_gaps_in_one_group_is_valid():
    cohort, rng = simulate(own=60), np.random.default_rng(0)
    lost = np.where(cohort.phenotypes["Y"].is_null(), 0.1, 0.4) > rng.random(SAMPLES)
    study = run(
        cohort, cohort.phenotypes.with_columns(S=pl.when(pl.Series(~lost)).then("B1")), proxy="S"
    )
    assert len(study.checks) == 1 and study.gain.effective_n > 1.1 * study.gain.labelled
    assert_valid(study, cohort)
