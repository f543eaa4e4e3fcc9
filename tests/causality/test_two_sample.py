"""Two-sample Mendelian randomisation against published answers and statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from oracles import read


def estimates(table):
    return {row["METHOD"]: row for row in table.to_dicts()}


def test_bmi_on_coronary_disease_matches_twosamplemr(data, cli, tmp_path):
    cli("mr", "--harmonised", data / "mr/twosamplemr_bmi_chd.tsv", "--out", tmp_path / "mr.tsv")
    found = estimates(read(tmp_path / "mr.tsv"))
    ours = [found[method][name] for method in ("ivw", "egger") for name in ("BETA", "SE")]
    assert [*ours, found["weighted_median"]["BETA"]] == pytest.approx(
        [0.44591, 0.05898, 0.50249, 0.14396, 0.38701], abs=5e-6
    )
    steiger = found["steiger"]
    assert steiger["INSTRUMENTS"] == 79
    assert steiger["R2_EXPOSURE"] > 10 * steiger["R2_OUTCOME"]
    assert steiger["P"] < 1e-100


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


def test_generated_instruments_match_weighted_least_squares():
    rng = np.random.default_rng(0)
    exposure = rng.choice([-1, 1], 60) * rng.uniform(0.05, 0.2, 60)
    se = rng.uniform(0.005, 0.02, 60)
    # Pleiotropy spreads the outcome's effects beyond their errors, which widens the intervals.
    outcome = 0.4 * exposure + 1.5 * se * rng.normal(size=60)
    columns = {
        "beta.exposure": exposure,
        "se.exposure": 0.003,
        "samplesize.exposure": 200_000,
        "beta.outcome": outcome,
        "se.outcome": se,
        "samplesize.outcome": 20_000,
    }
    found = estimates(vt.mr(harmonised=pl.DataFrame(columns)))
    fits = {
        "ivw": sm.WLS(outcome, exposure, se**-2).fit(),
        "egger": sm.WLS(outcome * np.sign(exposure), sm.add_constant(abs(exposure)), se**-2).fit(),
    }
    for method, fit in fits.items():
        assert found[method]["BETA"] == pytest.approx(fit.params[-1])
        assert found[method]["SE"] == pytest.approx(fit.bse[-1])
    median = found["weighted_median"]
    assert median["BETA"] == pytest.approx(0.4, abs=3 * median["SE"])
    assert found["steiger"]["R2_EXPOSURE"] > found["steiger"]["R2_OUTCOME"]
