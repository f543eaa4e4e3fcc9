import numpy as np
import polars as pl
import pytest
import veritrait as vt


def estimates(table):
    return {row["METHOD"]: row for row in table.to_dicts()}


def test_bmi_on_coronary_disease_matches_twosamplemr(data, cli, tmp_path):
    cli("mr", "--harmonised", data / "mr/twosamplemr_bmi_chd.tsv", "--out", tmp_path / "mr.tsv")
    found = estimates(pl.read_csv(tmp_path / "mr.tsv", separator="\t", null_values="NA"))
    ours = [found[method][name] for method in ("ivw", "egger") for name in ("BETA", "SE")]
    assert [*ours, found["weighted_median"]["BETA"]] == pytest.approx(
        [0.44591, 0.05898, 0.50249, 0.14396, 0.38701], abs=5e-6
    )
    steiger = found["steiger"]
    assert (
        steiger["INSTRUMENTS"] == 79
        and steiger["R2_EXPOSURE"] > 10 * steiger["R2_OUTCOME"]
        and steiger["P"] < 1e-100
    )


def test_ldl_on_coronary_disease_matches_mendelianrandomization(data):
    fields = {
        "BETA_EXPOSURE": "ldlc",
        "SE_EXPOSURE": "ldlcse",
        "BETA_OUTCOME": "chdlodds",
        "SE_OUTCOME": "chdloddsse",
    }
    found = estimates(
        vt.mr(harmonised=data / "mr/mendelianrandomization_lipids_chd.tsv", fields=fields)
    )
    ours = [found[method][name] for method in ("ivw", "egger") for name in ("BETA", "SE")]
    assert ours == pytest.approx([2.834, 0.530, 3.253, 0.770], abs=5e-4)
    assert found["steiger"]["REASON"] == "needs both sample sizes"


@pytest.mark.parametrize(
    ("name", "expected"), [("bmi_cad", (0.282, 0.117)), ("cad_bmi", (-0.021, 0.015))]
)
def test_both_directions_of_bmi_and_coronary_disease(data, name, expected):
    table = vt.mr(harmonised=data / f"mr/mrraps_{name}.tsv.gz")
    assert table.select("BETA", "SE").row(0) == pytest.approx(expected, abs=5e-4)


def test_instruments_are_clumped_and_aligned_from_summary_statistics():
    cohort = vt.simulate("biobank", samples=30_000, variants=20_000)
    halves = [cohort.complete[:15_000], cohort.complete[15_000:]]
    exposure, outcome = (
        vt.scan(cohort.genotypes, half, pheno_name=name)
        for half, name in zip(halves, ["target", "downstream1"], strict=True)
    )
    swapped = outcome.with_columns(A1="A2", A2="A1", BETA=-pl.col("BETA"), EAF=1 - pl.col("EAF"))
    clumping = vt.Clumping(r2=0.01, kb=2000)
    ivw = vt.mr(
        cohort.genotypes, exposure_stats=exposure, outcome_stats=swapped, clumping=clumping
    ).row(0, named=True)
    assert 15 < ivw["INSTRUMENTS"] < 100 and ivw["BETA"] == pytest.approx(0.65, abs=3 * ivw["SE"])


def test_biomarkers_are_sorted_by_direction_even_when_measured_with_noise():
    def own(name, heritability=0.4, **more):
        return {"variants": [name], "heritability": heritability} | more

    traits = {
        "cause": own("a"),
        "noisy_cause": {"parents": {"cause": 0.55}},
        "target": own("b", parents={"cause": 0.5}, variants=["b", "shared"]),
        "effect": own("c", parents={"target": 0.6}),
        "sibling": own("d", variants=["d", "shared"]),
        "stranger": own("e"),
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
    assert "shared genetics" in table["REASON"][3] and "fewer than 5" in table["REASON"][5]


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


def test_the_three_forms_cannot_be_mixed():
    with pytest.raises(vt.InputError, match="--harmonised alone"):
        vt.mr(np.zeros((3, 3)), exposure_stats="a", pheno="b")
