from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from bed_reader import open_bed
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest
from veritrait.simulation.causal_model import PRESETS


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
    genetic, values = (
        [genetic_value(cohort, name) for name in "BA"],
        cohort.complete.select("B", "A").to_numpy().T,
    )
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
    gaps, complete = cohort.phenotypes.select(pl.all().is_null()), cohort.complete
    assert cohort.covariates.columns == ["FID", "IID", "sex"] and "risk" not in gaps.columns
    assert complete["ill"].mean() == 0.03 and gaps["lab1"].equals(gaps["lab2"])
    assert np.corrcoef(complete["sex"], complete["lab1"])[0, 1] == pytest.approx(0.4, abs=0.02)
    shares = gaps.select("lab1", "ill", both=pl.col("lab3") & pl.col("lab4")).mean().row(0)
    assert shares == pytest.approx((0.3, 0.6, 0.09), abs=0.01)
    fit = sm.Logit(gaps["ill"].to_numpy(), sm.add_constant(complete["risk"].to_numpy())).fit(disp=0)
    assert fit.params[1] == pytest.approx(-1.5, abs=4 * fit.bse[1])


ROOT = {"variants": ["G"], "heritability": 0.2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"traits": {"A": {"parents": {"B": 0.1}}, "B": {"parents": {"A": 0.1}}}},
            r"cycle \(A -> B -> A\)",
        ),
        (
            {"traits": {"A": ROOT, "B": {"parents": ["A"], "heritability": 0.5}}},
            "also pass on noise of variance",
        ),
        (
            {"traits": {"A": ROOT, "B": {"parents": {"A": 0.9}, "heritability": 0.05}}},
            "alone give it 0.16; weaken",
        ),
        ({"traits": {"A": {"heritability": 0.5}}}, "give it variants of its own"),
        ({"traits": {"A": {"variants": ["G"]}}}, "needs a heritability"),
        ({"traits": {"A": {"parents": {"C": 1}}}}, "no trait 'C'"),
        ({"traits": {"A": {"heritabilty": 0.5}}}, "traits.A.heritabilty"),
        (
            {"traits": {"A": {"copies": 3}}, "noise_correlation": [["A", "A", -0.9]]},
            "all of these correlations",
        ),
        ({"traits": {"A": ROOT}, "variant_sets": {"G": 101}}, "101 causal variants out of 100"),
        ({"traits": {"A": ROOT}, "samples": 10**9}, "samples"),
    ],
)
def test_an_impossible_model_says_why(changes, message):
    with pytest.raises(vt.InputError, match=message):
        vt.simulate({"variant_sets": {"G": 10}} | changes)


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.iterdir()])
def test_a_preset_is_the_same_at_any_thread_count_and_on_disk(preset, tmp_path):
    for threads in (1, 3):
        cohort = vt.simulate(
            preset, samples=1003, variants=500, threads=threads, out=tmp_path / f"{threads}/c"
        )
    for path in (tmp_path / "1").glob("c.*[!n]"):
        assert path.read_bytes() == (tmp_path / "3" / path.name).read_bytes()
    with open_bed(tmp_path / "1/c.bed") as bed:
        np.testing.assert_array_equal(bed.read(), cohort.genotypes.read())
    assert not np.array_equal(
        vt.simulate(preset, samples=1003, variants=500, seed=1).genotypes.read(),
        cohort.genotypes.read(),
    )


def test_the_null_preset_is_null():
    cohort = vt.simulate("null", samples=20_000, variants=5000)
    results = vt.scan(cohort.genotypes, cohort.phenotypes, filters=vt.Filters(hwe=1e-7))
    assert len(results) == 5000 and cohort.truth.effects.is_empty()
    assert kstest(results["P"], "uniform").pvalue > 1e-3
    assert kstest(results["EAF"], "uniform", (0.05, 0.45)).pvalue > 1e-3
    r = np.corrcoef(cohort.genotypes.read(range(200)).T)[np.triu_indices(200, 1)]
    assert kstest(r * 20_000**0.5, "norm").pvalue > 1e-3


def decay(genotypes, edges):
    """Mean r2 above chance between common variants, in bins of distance."""
    calls, positions = genotypes.read(range(2500)), genotypes.variants["BP"].to_numpy()[:2500]
    common = np.abs(calls.mean(axis=0) - 1) < 0.9
    r2 = np.corrcoef(calls[:, common].T) ** 2 - 1 / len(calls)
    distances = positions[common][None] - positions[common][:, None]
    return np.array(
        [r2[(distances > low) & (distances <= high)].mean() for low, high in pairwise(edges)]
    )


def test_ld_decays_like_that_of_europeans(data):
    edges = [0, 10_000, 30_000, 100_000, 250_000]
    model = {
        "samples": 2000,
        "genotypes": {"variants": 2500, "maf": [0.05, 0.5], "ld": True, "chromosomes": 1},
    }
    simulated = vt.simulate(model | {"traits": {"y": {}}}).genotypes
    real = vt.GenotypeFiles(bfile=data / "1kg_chr22/1000G_eur_chr22").open()
    ratios = decay(simulated, edges) / decay(real, edges)
    assert (np.abs(np.log2(ratios)) < 1).all(), ratios
    assert decay(simulated, [1_000_000, 10**9])[0] == pytest.approx(0, abs=1e-4)


def test_traits_on_real_genotypes(data, cli, tmp_path):
    cli("simulate", "recovery", "--bfile", data / "mice/mice", "--out", tmp_path / "c")
    cohort = vt.simulate("recovery", genotypes=data / "mice/mice")
    written = pl.read_csv(tmp_path / "c.pheno.tsv", separator="\t")
    assert written["IID"][0] == "A048005080" and not (tmp_path / "c.bed").exists()
    assert genetic_value(cohort, "P").var() / written["P"].var(ddof=0) == pytest.approx(0.5)


def test_a_scan_can_make_the_genotypes_as_it_goes(cli, tmp_path):
    for name, flags in [("stored", []), ("made", ["--no-bed"])]:
        prefix = tmp_path / name
        cli("simulate", "biobank", "--samples", 500, "--variants", 300, *flags, "--out", prefix)
        cli("scan", "--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--out", prefix)
    assert not (tmp_path / "made.bed").exists()
    assert (tmp_path / "made.target.tsv").read_bytes() == (
        tmp_path / "stored.target.tsv"
    ).read_bytes()
    with pytest.raises(vt.InputError, match="would be read in place"):
        vt.simulate("null", bed=False, out=tmp_path / "stored")
