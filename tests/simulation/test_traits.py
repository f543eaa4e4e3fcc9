"""Simulated traits are what their model and their truth tables say."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest


def genetic_value(cohort, trait):
    """From the genotypes and the published effects alone."""
    effects = cohort.truth.effects.filter(TRAIT=trait)
    rows = cohort.genotypes.variants.with_row_index().join(effects, "SNP")
    return cohort.genotypes.read(rows["index"].to_numpy()) @ rows["BETA"].to_numpy()


@given(
    seed=st.integers(0, 1000),
    parent=st.floats(0.2, 0.9),
    child=st.floats(0.3, 0.7),
    slope=st.floats(-0.5, 0.5),
    noise=st.floats(-0.8, 0.8),
)
def test_heritabilities_are_achieved_and_the_truth_is_true(seed, parent, child, slope, noise):
    model = vt.Model(
        samples=3000,
        variant_sets={"a": 10, "both": 10, "b": 10},
        traits={
            "B": vt.Trait(variants=["both", "b"], parents={"A": slope}, heritability=child),
            "A": vt.Trait(variants=["a", "both"], heritability=parent),
        },
        noise_correlation=[("A", "B", noise)],
    )
    cohort = vt.simulate(model, seed=seed)
    genetic = [genetic_value(cohort, name) for name in "BA"]
    values = cohort.complete.select("B", "A").to_numpy().T
    assert np.var(genetic, axis=1) / values.var(axis=1) == pytest.approx([child, parent])
    assert cohort.truth.traits["HERITABILITY"].to_list() == pytest.approx([child, parent])
    stated = cohort.truth.correlations.select("GENETIC", "PHENOTYPIC").row(0)
    assert stated == pytest.approx((np.corrcoef(genetic)[0, 1], np.corrcoef(values)[0, 1]))


def test_total_effects_are_what_a_regression_finds():
    cohort = vt.simulate("upstream-direct", samples=100_000)
    fit = sm.OLS(cohort.complete["P"].to_numpy(), sm.add_constant(cohort.genotypes.read())).fit()
    true = cohort.genotypes.variants.join(
        cohort.truth.effects.filter(TRAIT="P"), "SNP", how="left", maintain_order="left"
    )
    assert true["BETA"].count() == 75
    assert (
        kstest((fit.params[1:] - true["BETA"].fill_null(0).to_numpy()) / fit.bse[1:], "norm").pvalue
        > 1e-3
    )


def test_correlated_effects_and_noise():
    traits = {name: {"variants": ["shared", name], "heritability": 0.5} for name in "AB"}
    model = {
        "genotypes": {"variants": 4000},
        "variant_sets": {"shared": 2000, "A": 1000, "B": 1000},
        "traits": traits,
    }
    cohort = vt.simulate(
        model | {"effect_correlation": [["A", "B", -0.6]], "noise_correlation": [["A", "B", 0.4]]}
    )
    stated = cohort.truth.correlations.select("SHARED_VARIANTS", "SHARED_EFFECTS", "GENETIC").row(0)
    assert stated == pytest.approx((2000, -0.6, -0.4), abs=0.06)
    noise = [cohort.complete[name].to_numpy() - genetic_value(cohort, name) for name in "AB"]
    assert np.corrcoef(noise)[0, 1] == pytest.approx(0.4, abs=0.03)


def test_cases_covariates_and_each_kind_of_gap():
    traits = {
        "sex": {"role": "covariate", "prevalence": 0.5},
        "risk": {"role": "hidden"},
        "lab": {"copies": 4, "parents": {"sex": 0.4}},
        "ill": {"parents": {"risk": 0.8}, "prevalence": 0.03},
    }
    missing = [
        {"traits": ["lab1", "lab2"], "share": 0.3},
        {"traits": ["lab3", "lab4"], "share": 0.3, "together": False},
        {"traits": ["ill"], "share": 0.6, "depends_on": {"risk": -1.5}},
    ]
    cohort = vt.simulate({"samples": 40_000, "traits": traits, "missing": missing})
    gaps = cohort.phenotypes.select(pl.all().is_null())
    complete = cohort.complete
    assert cohort.covariates.columns == ["FID", "IID", "sex"]
    assert "risk" not in gaps.columns
    assert complete["ill"].mean() == 0.03
    assert gaps["lab1"].equals(gaps["lab2"])
    assert np.corrcoef(complete["sex"], complete["lab1"])[0, 1] == pytest.approx(0.4, abs=0.02)
    shares = gaps.select("lab1", "ill", both=pl.col("lab3") & pl.col("lab4")).mean().row(0)
    assert shares == pytest.approx((0.3, 0.6, 0.09), abs=0.01)
    fit = sm.Logit(gaps["ill"].to_numpy(), sm.add_constant(complete["risk"].to_numpy())).fit(disp=0)
    assert fit.params[1] == pytest.approx(-1.5, abs=4 * fit.bse[1])


def test_traits_on_given_genotypes(mice, cli, tmp_path):
    cli("simulate", "recovery", "--bfile", mice, "--out", tmp_path / "c")
    cohort = vt.simulate("recovery", genotypes=mice)
    written = pl.read_csv(tmp_path / "c.pheno.tsv", separator="\t")
    assert written["IID"].equals(cohort.genotypes.samples["IID"])
    assert not (tmp_path / "c.bed").exists()
    assert genetic_value(cohort, "P").var() / written["P"].var(ddof=0) == pytest.approx(0.5)
