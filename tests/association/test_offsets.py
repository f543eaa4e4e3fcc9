"""Scans with regenie's predictions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from oracles import least_squares, random_calls


def test_regenies_predictions_are_offsets(tmp_path):
    rng = np.random.default_rng(0)
    size = 400
    calls = random_calls(rng, size, 4, 0.02)
    age = rng.normal(size=size)
    offsets = rng.normal(size=(23, size))
    people = pl.DataFrame({"FID": [f"f_{at}" for at in range(size)], "IID": range(size)})
    genotypes = vt.from_array(calls, samples=people, variants=pl.DataFrame({"CHR": list("1122")}))
    y = 5 * (age + offsets[0] + rng.normal(size=size))
    case = rng.logistic(size=size) < offsets[0]
    offsets[:, 7] = np.nan
    lines = [["FID_IID", *(f"f_{at}_{at}" for at in reversed(range(size)))]]
    lines += [
        [at + 1, *np.where(np.isnan(row), "NA", row.astype(str))[::-1]]
        for at, row in enumerate(offsets)
    ]
    (tmp_path / "fit_1.loco").write_text(
        "".join(" ".join(map(str, line)) + " \n" for line in lines)
    )
    (tmp_path / "fit_pred.list").write_text("y /moved/fit_1.loco\ncase /moved/fit_1.loco\n")
    table = people.with_columns(y=y, case=case, age=age)
    found = vt.scan(genotypes, table, covar_name="age", pred=tmp_path / "fit_pred.list")

    known = ~np.isnan(offsets[0])
    scale = np.sqrt(sm.OLS(y[known], sm.add_constant(age[known])).fit().scale)
    for at, offset in enumerate(offsets[[0, 0, 1, 1]]):
        expected = least_squares(calls[:, at], y - scale * offset, age)
        assert found.filter(TRAIT="y")["N", "BETA", "SE"].row(at) == pytest.approx(
            expected[:3], rel=1e-5
        )
        used = known & ~np.isnan(calls[:, at])
        design = sm.add_constant(np.column_stack([age, calls[:, at]])[used])
        fit = sm.GLM(1.0 * case[used], design, sm.families.Binomial(), offset[used]).fit(tol=1e-12)
        ours = found.filter(TRAIT="case")["BETA", "SE"].row(at)
        assert ours == pytest.approx((fit.params[-1], fit.bse[-1]), abs=1e-4 * fit.bse[-1])
    with pytest.raises(vt.InputError, match="no predictions for 'age'"):
        vt.scan(genotypes, table, pred=tmp_path / "fit_pred.list")
