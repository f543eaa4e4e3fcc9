"""The ways to call the imputer."""

import pickle

import numpy as np
import polars as pl
import pytest
import torch
import veritrait as vt
from clinic import people, with_gaps
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline


def test_one_seed_gives_one_table_and_leaves_torch_alone():
    table = with_gaps(people(300, 5)[0], 6)
    state = torch.get_rng_state()
    first = vt.impute(table, seed=1, effort=0.2).table
    assert first.equals(vt.impute(table, seed=1, effort=0.2).table)
    assert not first.equals(vt.impute(table, seed=2, effort=0.2).table)
    assert torch.equal(state, torch.get_rng_state())


def test_the_published_recipe_learns():
    complete, _ = people(1000, 7)
    result = vt.impute(with_gaps(complete, 8), preset="published")
    assert result.quality.filter(TRAIT="weight")["R2"][0] > 0.65
    assert result.losses["VALIDATION"].min() < result.losses["VALIDATION"][0] / 2


def test_works_in_a_scikit_learn_pipeline():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(600, 1))
    inputs = shared + rng.normal(0, 0.3, (600, 4))
    inputs[rng.random(inputs.shape) < 0.3] = np.nan
    pipeline = make_pipeline(vt.Imputer(), LinearRegression()).set_params(imputer__effort=0.5)
    assert cross_val_score(pipeline, inputs, shared[:, 0], cv=2).min() > 0.9
    restored = pickle.loads(pickle.dumps(clone(pipeline).fit(inputs, shared[:, 0])))
    assert restored[:1].transform(inputs).shape == inputs.shape
    with pytest.raises(vt.InputError, match="not fitted"):
        vt.Imputer().transform(inputs)


def test_the_command_writes_the_table_its_quality_and_draws(cli, tmp_path):
    table = with_gaps(people(400, 9)[0], 10)
    table.write_csv(tmp_path / "t.csv")
    cli("impute", tmp_path / "t.csv", "--out", tmp_path / "o.csv.gz", "--draws", 3, "--effort", 0.3)
    written = pl.read_csv(tmp_path / "o.csv.gz", infer_schema=False)
    assert written.columns == table.columns
    assert written["IID"].equals(table["IID"])
    assert (tmp_path / "o.csv.gz.quality.tsv").exists()
    assert (tmp_path / "o.csv.gz.json").exists()
    draws = pl.read_csv(tmp_path / "o.csv.gz.draws.tsv", separator="\t")
    assert set(draws["ill.draw2"]) == {0, 1}
    assert set(draws["grade.draw1"]) == {1, 2, 3, 4, 5}
    assert set(draws["build.draw3"]) == {"small", "medium", "large"}
    assert (draws["crp.draw1"] == draws["crp.draw2"]).filter(table["crp"].is_not_null()).all()
    assert draws["noise.draw1"].filter(table["noise"].is_null()).std() == pytest.approx(1, abs=0.3)
    assert "cuda" in cli(
        "impute", tmp_path / "t.csv", "--out", tmp_path / "x.tsv", "--device", "cuda:99", fails=True
    )


@pytest.mark.parametrize(
    "names", [["ill"], ["crp"], ["build"], ["health", "height"], ["site", "nothing"]]
)
def test_tables_of_one_kind_of_column(names):
    table = with_gaps(people(60, 12)[0], 13)[1:].select("IID", *names)
    result = vt.impute(table, draws=2, effort=0.02)
    assert result.table.drop("nothing", strict=False).null_count().sum_horizontal()[0] == 0
    assert result.quality["TRAIT"].to_list() == names
    assert len(result.draws) == 59
