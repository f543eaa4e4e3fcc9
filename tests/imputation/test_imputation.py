import json
import pickle
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
import veritrait as vt
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from safetensors import safe_open
from safetensors.torch import save_file
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from veritrait.imputation import metrics
from veritrait.imputation.encoding import Encoded, Encoding
from veritrait.imputation.recipe import plan
from veritrait.imputation.training import Trainer


def people(count, seed):
    """A complete table of every kind of column, and the true chance of each `ill`."""
    rng = np.random.default_rng(seed)
    health, size = rng.normal(size=(2, count))
    chance = expit(2 * health - 1.5)

    def noisy(values, sd):
        return values + rng.normal(0, sd, count)

    table = {
        "IID": [f"{seed}{at:05}" for at in range(count)],
        "health": health,
        "height": 170 + 10 * size,
        "weight": 70 + 12 * noisy(size, 0.5),
        "crp": np.exp(noisy(health, 0.5)),
        "grade": noisy(health, 0.5).round().clip(-2, 2) + 3,
        "ill": np.where(rng.random(count) < chance, "yes", "no"),
        "build": np.array(["small", "medium", "large"])[np.digitize(noisy(size, 0.3), [-0.5, 0.5])],
        "noise": rng.normal(size=count),
        "site": np.full(count, 7.5),
        "nothing": np.full(count, np.nan),
        "visit": "2020-01-31",
    }
    return pl.DataFrame(table, nan_to_null=True), chance


GAPPY = ["weight", "crp", "grade", "ill", "build", "noise", "site"]


def with_gaps(table, seed):
    rng = np.random.default_rng(seed)
    table = table.with_columns(
        pl.when(pl.Series(rng.random(len(table)) > 0.3)).then(name) for name in GAPPY
    )
    return table.with_columns(pl.when(pl.int_range(pl.len()) > 0).then(pl.exclude("IID")))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    complete, chance = people(6000, 1)
    table, model = with_gaps(complete, 2), tmp_path_factory.mktemp("model") / "m.safetensors"
    return complete, chance, table, vt.impute(table, save_model=model), model


def test_observed_cells_and_the_tables_shape_are_kept(fitted):
    _, _, table, result, _ = fitted
    assert result.table.columns == table.columns
    for column in table.with_columns(ill=(pl.col("ill") == "yes").cast(float)):
        known = column.is_not_null()
        assert result.table[column.name].filter(known).equals(column.filter(known))
    assert result.table.drop("nothing", "visit").null_count().sum_horizontal()[0] == 0
    assert set(result.table["site"]) == {7.5} and result.table["nothing"].is_null().all()
    assert result.table["height"][0] == pytest.approx(170, abs=3)


def test_each_kind_of_column_nears_the_best_possible_in_its_own_units(fitted):
    complete, _, table, result, _ = fitted
    best = {
        "weight": 70 + 1.2 * (complete["height"] - 170),
        "noise": 0 * complete["noise"],
    }
    for name, expected in best.items():
        gaps = table[name].is_null()
        ours, least = (
            ((guess - complete[name]).filter(gaps) ** 2).mean()
            for guess in (result.table[name], expected)
        )
        assert ours < 1.15 * least
    gaps = table["build"].is_null()
    assert (result.table["build"] == complete["build"]).filter(gaps).mean() > 0.78
    assert result.table["crp"].min() > 0 and result.table["grade"].is_between(1, 5).all()


def test_a_skewed_lab_keeps_its_mean_and_follows_its_tail():
    """A lognormal's tail rests on a few people, so three cohorts are pooled."""
    parts = []
    for seed in (1, 11, 21):
        complete, _ = people(6000, seed)
        table = with_gaps(complete, seed + 1)
        both = complete.select(
            best=(pl.col("health") + 0.125).exp(), ours=vt.impute(table).table["crp"]
        )
        parts.append(both.filter(table["crp"].is_null()))
    crp = pl.concat(parts)
    for part in (crp, crp.top_k(len(crp) // 10, by="best")):
        assert part["ours"].mean() == pytest.approx(part["best"].mean(), rel=0.1)


def test_binary_probabilities_are_calibrated(fitted):
    _, chance, table, result, _ = fitted
    gaps = table["ill"].is_null().to_numpy()
    predicted, true = result.table["ill"].to_numpy()[gaps], chance[gaps]
    for decile in np.array_split(predicted.argsort(), 10):
        assert predicted[decile].mean() == pytest.approx(true[decile].mean(), abs=0.04)


def test_quality_foretells_the_accuracy_in_the_real_gaps(fitted):
    complete, _, table, result, _ = fitted
    quality = {row["TRAIT"]: row for row in result.quality.to_dicts()}
    for name in ("weight", "grade", "noise"):
        gaps, row = table[name].is_null(), quality[name]
        real = np.corrcoef(result.table[name].filter(gaps), complete[name].filter(gaps))[0, 1] ** 2
        assert abs(row["R2"] - real) < row["R2_HIGH"] - row["R2_LOW"]
        assert row["N_EFFECTIVE"] == round(row["N_OBSERVED"] + row["R2"] * row["N_IMPUTED"])
    flags = [quality[name]["FLAG"] for name in ("weight", "noise", "site", "nothing")]
    assert flags == [".", "low_r2,low_variance_ratio", "constant", "empty"]
    assert quality["ill"]["AUROC_LOW"] > 0.75 and quality["weight"]["AUROC"] is None


def test_a_wild_outlier_does_not_spoil_its_column():
    complete, _ = people(500, 3)
    table = with_gaps(complete, 4)
    table = table.with_columns(table["weight"].scatter(5, 1e7), table["height"].scatter(6, -1e6))
    gaps = table["weight"].is_null()
    assert (
        (vt.impute(table).table["weight"] - complete["weight"]).filter(gaps) ** 2
    ).mean() ** 0.5 < 9


def test_a_saved_model_gives_the_same_table_and_serves_new_people(fitted):
    _, _, table, result, model = fitted
    assert_frame_equal(vt.impute(table, model=model).table, result.table, check_exact=True)
    # These few are all well, which must not change how the column is coded.
    few = table.filter(pl.col("ill") == "no")[:5].select(reversed(table.columns))
    expected = result.table.filter(pl.col("IID").is_in(few["IID"].implode()))
    assert_frame_equal(
        vt.Imputer.load(model).transform(few),
        expected,
        check_column_order=False,
        rel_tol=1e-4,
        abs_tol=1e-4,
    )
    for changed, message in [
        (few.drop("crp"), "lacks 1 of"),
        (few.with_columns(build=pl.lit("huge")), "has not seen"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            vt.impute(changed, model=model)


def test_damaged_and_newer_models_are_refused(fitted, tmp_path):
    _, _, table, _, model = fitted
    (tmp_path / "cut").write_bytes(model.read_bytes()[:-10])
    with safe_open(model, "pt") as file:
        assert json.loads(file.metadata()["veritrait"])["format_version"] == 1
    save_file({}, tmp_path / "newer", {"veritrait": '{"format_version": 2}'})
    for name, message in [("cut", "not a whole Veritrait model"), ("newer", "newer Veritrait")]:
        with pytest.raises(vt.InputError, match=message):
            vt.impute(table, model=tmp_path / name)


def test_one_seed_gives_one_table_and_leaves_torch_alone():
    table = with_gaps(people(300, 5)[0], 6)
    state = torch.get_rng_state()
    first, again, other = (vt.impute(table, seed=seed, effort=0.2).table for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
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
    assert written.columns == table.columns and written["IID"].equals(table["IID"])
    assert (tmp_path / "o.csv.gz.quality.tsv").exists() and (tmp_path / "o.csv.gz.json").exists()
    draws = pl.read_csv(tmp_path / "o.csv.gz.draws.tsv", separator="\t")
    assert set(draws["ill.draw2"]) == {0, 1} and set(draws["grade.draw1"]) == {1, 2, 3, 4, 5}
    assert set(draws["build.draw3"]) == {"small", "medium", "large"}
    assert (draws["crp.draw1"] == draws["crp.draw2"]).filter(table["crp"].is_not_null()).all()
    assert draws["noise.draw1"].filter(table["noise"].is_null()).std() == pytest.approx(1, abs=0.3)
    assert "cuda" in cli(
        "impute", tmp_path / "t.csv", "--out", tmp_path / "x.tsv", "--device", "cuda:99", fails=True
    )


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), min_size=2, max_size=40
    )
)
def test_metrics_match_scikit_learn_and_numpy(cells):
    actual, predicted, counts = np.array([(0, 0, 1), (1, 1, 1), *cells], float).T
    weights = counts[None] * len(counts) / counts.sum()
    auroc, aupr = metrics.ranking(actual, predicted, counts[None])
    assert auroc[0] == pytest.approx(roc_auc_score(actual, predicted, sample_weight=counts))
    assert aupr[0] == pytest.approx(
        average_precision_score(actual, predicted, sample_weight=counts)
    )
    repeated = np.repeat([actual, predicted], counts.astype(int), axis=1)
    assert metrics.r2(actual, predicted, weights)[0] == pytest.approx(
        np.corrcoef(repeated)[0, 1] ** 2, abs=1e-9
    )


def test_a_training_round_stays_on_its_device(monkeypatch):
    """What a CUDA graph needs. The meta device has no data, so reading any back would fail."""
    monkeypatch.setattr(
        Trainer, "_make_optimiser", lambda own: torch.optim.SGD(own._learner.parameters())
    )
    monkeypatch.setattr("veritrait.imputation.training.reduced_precision", nullcontext)
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    table = np.random.default_rng(0).normal(size=(200, 5))
    encoding, meta = Encoding.fit(table, [0] * 5), torch.device("meta")
    data = Encoded(
        *(part.to(meta) for part in vars(encoding.encode(table, torch.device("cpu"))).values())
    )
    trainer = Trainer(encoding, data, replace(plan("default", 200, 5), members=3))
    trainer.use_rows([torch.arange(200)] * 3)
    trainer.train(8, lambda _: None)
    assert trainer.steps == 8 and {p.device for p in trainer.network.parameters()} == {meta}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_is_reproducible_and_as_accurate_as_the_cpu(fitted):
    table = fitted[2]
    first, again, cpu = (vt.impute(table, device=device) for device in ("cuda", "cuda", "cpu"))
    assert first.table.equals(again.table)
    assert first.quality["R2"].mean() == pytest.approx(cpu.quality["R2"].mean(), abs=0.05)


def test_training_needs_no_polars():
    code = "import sys, veritrait.imputation.model; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "names", [["ill"], ["crp"], ["build"], ["health", "height"], ["site", "nothing"]]
)
def test_tables_of_one_kind_of_column(names):
    table = with_gaps(people(60, 12)[0], 13)[1:].select("IID", *names)
    result = vt.impute(table, draws=2, effort=0.02)
    assert result.table.drop("nothing", strict=False).null_count().sum_horizontal()[0] == 0
    assert result.quality["TRAIT"].to_list() == names and len(result.draws) == 59
