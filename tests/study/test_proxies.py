"""Cross-fitting: nobody's proxy has seen their target."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt

SAMPLES = 20_000
MODEL = {
    "samples": SAMPLES,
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


@pytest.mark.parametrize("share_of_unlabelled", [0, 0.1])
def test_an_input_that_mostly_the_labelled_have_brings_no_bias(cohort, share_of_unlabelled):
    lucky = np.random.default_rng(0).random(SAMPLES) < share_of_unlabelled
    table = cohort.phenotypes.with_columns(
        B1=pl.when(pl.col("Y").is_not_null() | pl.Series(lucky)).then("B1")
    )
    study = vt.run(cohort.genotypes, table, "Y")
    assert study.inputs["USED"].to_list() == [share_of_unlabelled > 0, True]
    assert_null(chi2(study.corrected, cohort, "B1"))


class Memoriser:
    """The worst overfit: recalls each target that it was trained on, or averages the inputs."""

    def fit(self, table):
        self.seen = {row[1]: row[0] for row in table if not np.isnan(row[0])}

    def transform(self, table):
        assert np.isnan(table[:, 0]).all()
        return np.array([[self.seen.get(row[1], row[1:3].mean())] for row in table])


def test_nobody_is_predicted_by_a_model_that_saw_their_target(cohort):
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y", imputer=Memoriser())
    assert_null(chi2(study.corrected, cohort, "B1"))
    np.testing.assert_allclose(
        study.individual["PROXY"], (cohort.phenotypes["B1"] + cohort.phenotypes["B2"]) / 2
    )


def test_a_persons_target_has_no_effect_on_their_own_proxy():
    small = vt.simulate(MODEL, samples=1000)
    first = small.phenotypes["Y"].is_not_null().arg_max()
    before = vt.run(small.genotypes, small.phenotypes, "Y").individual
    # Swapping targets within a fold leaves the scaling alone.
    fold = (before["FOLD"] == before["FOLD"][first]).to_numpy()
    own = np.flatnonzero(fold & small.phenotypes["Y"].is_not_null().to_numpy())
    swapped = small.phenotypes["Y"].clone().scatter(own, small.phenotypes["Y"][own[::-1].copy()])
    after = vt.run(small.genotypes, small.phenotypes.with_columns(swapped), "Y").individual
    change = (before["PROXY"] - after["PROXY"]).abs()
    assert change.filter(fold).max() < 1e-6 < change.filter(~fold).mean()


def test_upstream_inputs_are_chosen_without_the_people_they_predict():
    traits = {
        "U": {"variants": ["up"], "heritability": 0.5},
        "Y": {"parents": {"U": 0.6}, "variants": ["causal"], "heritability": 0.5},
        "B": {"parents": {"Y": 0.7}, "variants": ["own"], "heritability": 0.6},
    }
    changes = {"variant_sets": {"up": 30, "causal": 30, "own": 30}, "traits": traits}
    cohort = vt.simulate(
        MODEL | changes | {"missing": [{"traits": ["Y"], "share": 0.5}]}, samples=30_000
    )
    options = {"inputs": "upstream", "imputer": vt.baseline("mice")}
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y", **options)
    assert study.inputs.select("INPUT", "USED", "DIRECTION").rows() == [
        ("U", True, "upstream"),
        ("B", False, "downstream"),
    ]
    assert_null(chi2(study.proxy, cohort, "B"))

    # Spoiling one fold's targets can change the other folds' proxies, but never its own.
    fold = study.individual["FOLD"] == 1
    spoilt = cohort.phenotypes.with_columns(Y=pl.when(fold).then(-pl.col("Y")).otherwise("Y"))
    after = vt.run(cohort.genotypes, spoilt, "Y", **options, rank_normalise=False).individual
    before = vt.run(
        cohort.genotypes, cohort.phenotypes, "Y", **options, rank_normalise=False
    ).individual
    np.testing.assert_allclose(after["PROXY"].filter(fold), before["PROXY"].filter(fold))
    with pytest.raises(vt.InputError, match="no input is shown to be upstream"):
        vt.run(cohort.genotypes, cohort.phenotypes.drop("U"), "Y", **options)
