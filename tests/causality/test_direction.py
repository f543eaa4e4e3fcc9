"""Sorting biomarkers into causes and effects."""

import pytest
import veritrait as vt


def test_biomarkers_are_sorted_by_direction_even_when_measured_with_noise():
    def heritable(name, **more):
        return {"variants": [name], "heritability": 0.4} | more

    traits = {
        "cause": heritable("a"),
        "noisy_cause": {"parents": {"cause": 0.55}},
        "target": heritable("b", parents={"cause": 0.5}, variants=["b", "shared"]),
        "effect": heritable("c", parents={"target": 0.6}),
        "sibling": heritable("d", variants=["d", "shared"]),
        "stranger": heritable("e"),
        "noise": {},
    }
    model = {
        "samples": 60_000,
        "genotypes": {"variants": 1000},
        "variant_sets": dict.fromkeys(["a", "b", "c", "d", "e", "shared"], 40),
        "traits": traits,
        "effect_correlation": [["target", "sibling", 0.8]],
        "missing": [{"traits": ["target"], "share": 0.5}],
    }
    cohort = vt.simulate(model)
    table = vt.mr(cohort.genotypes, pheno=cohort.phenotypes, target="target")
    assert table["DIRECTION"].to_list() == [
        "upstream",
        "upstream",
        "downstream",
        *["undetermined"] * 3,
    ]
    assert table["FORWARD_BETA"][0] == pytest.approx(0.5, abs=0.03)
    assert "shared genetics" in table["REASON"][3]
    assert "fewer than 5" in table["REASON"][5]


def test_causes_that_share_their_variants_are_found_together():
    traits = {
        "lipid": {"variants": ["a"], "heritability": 0.4, "copies": 3},
        "hub": {"variants": ["h"], "heritability": 0.4, "role": "hidden"},
        "target": {"variants": ["b"], "heritability": 0.4, "parents": {"lipid": 0.3, "hub": 0.4}},
        "twin": {"variants": ["c"], "heritability": 0.4, "parents": {"hub": 0.6}, "copies": 3},
    }
    sets = dict.fromkeys("abch", 40)
    cohort = vt.simulate(
        {"samples": 60_000, "genotypes": {"variants": 400}, "variant_sets": sets, "traits": traits}
    )
    table = vt.mr(cohort.genotypes, pheno=cohort.phenotypes, target="target")
    assert table["DIRECTION"].to_list() == ["upstream"] * 3 + ["undetermined"] * 3
    assert table["REASON"][0] == "allowing for lipid2, lipid3"
