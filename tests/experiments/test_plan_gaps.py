"""`plan` foretells studies whose gaps are at random, and stops at any others."""

import numpy as np
import pytest
import veritrait as vt
from veritrait.simulation.simulate import load_model

TRAITS = {
    "age": {"role": "covariate"},
    "P": {"parents": {"age": 0.3}, "variants": ["causal"], "heritability": 0.3},
    "B": {"parents": {"P": 0.85}, "copies": 2},
}
LABELS = {"traits": ["P"], "share": 0.7}
GAPS = {
    "independent": [LABELS, {"traits": ["B"], "share": 0.5, "together": False}],
    "block": [LABELS, {"traits": ["B"], "share": 0.4}],
    "with the target": [{"traits": ["P", "B"], "share": 0.4}, {"traits": ["P"], "share": 0.5}],
    "covariate": [
        LABELS,
        {"traits": ["age", "B1"], "share": 0.2},
        {"traits": ["B2"], "share": 0.5},
    ],
}


class RegressionOnVisible:
    """Least squares on whichever inputs a row has."""

    def fit(self, table):
        self.complete = table[~np.isnan(table).any(axis=1)]

    def transform(self, table):
        filled = table.copy()
        patterns = ~np.isnan(table) @ 2 ** np.arange(table.shape[1])
        means = self.complete.mean(axis=0)
        centred = self.complete - means
        for pattern in np.unique(patterns):
            rows = table[patterns == pattern] - means
            seen = ~np.isnan(rows[0])
            weights = np.linalg.lstsq(centred[:, seen], centred[:, 0])[0]
            filled[patterns == pattern, 0] = means[0] + rows[:, seen] @ weights
        return filled


def model(*missing, causal=20, **changes):
    return {
        "variant_sets": {"causal": causal},
        "traits": TRAITS,
        "missing": list(missing),
    } | changes


def corrected(*missing, **options):
    return vt.plan(model(*missing), **options).filter(ANALYSIS="corrected").row(0, named=True)


@pytest.mark.parametrize("name", GAPS)
def test_it_foretells_the_precision_of_a_run(name):
    design = model(*GAPS[name], samples=40_000)
    cohort = vt.simulate(design, threads=1)
    study = vt.run(
        cohort.genotypes,
        cohort.phenotypes,
        "P",
        covar=cohort.covariates,
        imputer=RegressionOnVisible(),
        mixed=False,
        threads=1,
    )
    expected = vt.plan(design)
    observed, _, _, effective = expected["EFFECTIVE_N"]
    # With about 10,000 labelled, the count and r2 each have an SE of 0.01.
    assert study.gain.labelled == pytest.approx(observed, rel=0.03)
    assert study.gain.r2 == pytest.approx(expected["R2"][0], abs=0.03)
    gain = ((study.observed["SE"] / study.corrected["SE"]) ** 2).median()
    assert gain == pytest.approx(effective / observed, rel=0.03)


def test_it_foretells_the_hits_of_an_experiment(tmp_path):
    (tmp_path / "model.toml").write_text("""
        samples = 12_000
        genotypes.variants = 400
        variant_sets = { causal = 200, other = 200 }
        traits.P = { variants = ["causal"], heritability = 0.5 }
        traits.B = { parents = { P = 0.8 }, variants = ["other"], heritability = 0.6, copies = 2 }
        missing = [
            { traits = ["P", "B1"], share = 0.5 },
            { traits = ["P"], share = 0.5 },
            { traits = ["B"], share = 0.5, together = false },
        ]
    """)
    (tmp_path / "grid.toml").write_text("""
        target = "P"
        analyses = ["observed", "proxy", "filled", "corrected"]
        model.base = "model.toml"
    """)
    results = vt.experiment(
        tmp_path / "grid.toml", replicates=8, regressor=RegressionOnVisible(), threads=1
    ).results
    for row in vt.plan(tmp_path / "model.toml").to_dicts():
        found = results.filter(analysis=row["ANALYSIS"])
        # A rate out of 200 variants, averaged over 8 replicates, has an SE of at most 0.0125.
        assert row["TPR"] == pytest.approx(found["found_causal"].mean(), abs=3 * 0.0125)
        assert row["FALSE_HITS"] / 200 == pytest.approx(found["found_other"].mean(), abs=3 * 0.0125)


def test_one_input_with_gaps_matches_the_formula():
    """A person who has it sees it in a binomial share of their 16 masks."""
    complete = corrected(LABELS, inputs="B1")["R2"]
    has = 0.6
    expected = complete * has**4 / (has * (has**2 + has * (1 - has) / 16))
    r2 = corrected(LABELS, {"traits": ["B1"], "share": 1 - has}, inputs="B1")["R2"]
    # The masks are a sample of 131,072, which gives a relative SE of about 0.005.
    assert r2 == pytest.approx(expected, rel=3 * 0.005)


def test_an_input_that_only_the_labelled_have_adds_nothing():
    row = corrected({"traits": ["P", "B"], "share": 0.7})
    assert row["R2"] == 0
    assert row["EFFECTIVE_N"] == pytest.approx(3_000)


def test_labelled_parts_the_target_from_its_blocks():
    apart = corrected({"traits": ["B"], "share": 0.4}, labelled=0.3)
    assert corrected({"traits": ["P", "B"], "share": 0.4}, labelled=0.3) == apart


def test_gaps_in_a_covariate_only_lose_people():
    fewer = corrected(LABELS, samples=5_000)
    assert corrected(LABELS, {"traits": ["age"], "share": 0.5}) == pytest.approx(fewer)


def test_a_copy_of_an_input_or_of_a_covariate_adds_nothing():
    copies = {"twin": {"parents": {"B1": 1.0}}, "years": {"parents": {"age": 1.0}}}
    design = model(LABELS, traits=TRAITS | copies)
    r2 = {x: vt.plan(design, inputs=x)["R2"][0] for x in ("B1", "B1,twin,years", "years")}
    assert r2["B1,twin,years"] == pytest.approx(r2["B1"])
    assert r2["years"] == pytest.approx(0, abs=1e-9)


def test_the_biobank_preset_gains_less_than_it_would_without_gaps():
    complete = load_model("biobank", None, None).model_dump() | {"missing": []}
    sizes = [
        vt.plan(design, target="target", labelled=0.2)["EFFECTIVE_N"][-1]
        for design in ("biobank", complete)
    ]
    assert 0.2 * 40_000 < sizes[0] < sizes[1]


@pytest.mark.parametrize("name", ["P", "B1", "age"])
def test_gaps_that_depend_on_a_trait_stop_it(name):
    with pytest.raises(vt.InputError, match=f"gaps in '{name}' depend on a trait.*`experiment`"):
        corrected({"traits": [name], "share": 0.5, "depends_on": {"B2": 1.0}})


def test_such_gaps_in_an_unused_trait_or_a_relabelled_target_do_not():
    rule = {"traits": ["P", "B1"], "share": 0.5, "depends_on": {"B2": 1.0}}
    assert corrected(rule, inputs="B2", labelled=0.3) == corrected(inputs="B2", labelled=0.3)
