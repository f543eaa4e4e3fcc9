"""A table with every kind of column, and known answers for its gaps."""

import numpy as np
import polars as pl
from scipy.special import expit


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
