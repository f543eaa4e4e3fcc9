"""Two-sample Mendelian randomisation against published answers."""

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
