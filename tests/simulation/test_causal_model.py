"""Models that cannot be simulated."""

import pytest
import veritrait as vt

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
