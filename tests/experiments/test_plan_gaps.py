"""`plan` stops at gaps that its theory would get wrong."""

import pytest
import veritrait as vt

TRAITS = {
    "P": {"variants": ["causal"], "heritability": 0.3},
    "B": {"parents": {"P": 0.6}, "copies": 2},
    "age": {"role": "covariate"},
}


def plan(*missing, **options):
    model = {"variant_sets": {"causal": 20}, "traits": TRAITS, "missing": list(missing)}
    return vt.plan(model, **options)


@pytest.mark.parametrize("labelled", [None, 0.2])
@pytest.mark.parametrize("name", ["B1", "age"])
def test_gaps_in_an_input_or_a_covariate_stop_it(name, labelled):
    with pytest.raises(vt.InputError, match=f"gives '{name}' gaps"):
        plan({"traits": [name], "share": 0.5}, labelled=labelled)


def test_labels_that_depend_on_a_trait_stop_it():
    with pytest.raises(vt.InputError, match="not missing at random"):
        plan({"traits": ["P"], "share": 0.5, "depends_on": {"B1": 1.0}})


def test_random_labels_and_gaps_in_an_unused_trait_do_not():
    rules = [{"traits": ["P", "B1"], "share": 0.5}, {"traits": ["P"], "share": 0.6}]
    observed = plan(*rules, inputs="B2").filter(ANALYSIS="observed")
    assert observed["EFFECTIVE_N"].item() == pytest.approx(10_000 * 0.5 * 0.4)
