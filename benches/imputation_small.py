"""The default imputer beside its best rivals, on small, narrow and wide real tables.

Usage: VERITRAIT_DATA=... python benches/imputation_small.py [TABLE...]

A table with gaps of its own has 10% of its cells hidden by copy-masking; any other, 20% at random.
Times are CPU seconds for fitting and filling on one thread, with the libraries already imported.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import veritrait as vt
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits
from timing import cpu
from veritrait.experiments.hidden_cells import LEAST_CELLS, copy_mask
from veritrait.runtime.resources import load_torch

SEED = 2027
TABLES = ["mice", "narrow", "wide", "soy", "tumours", "diabetes"]


class BoostedTrees:
    """scikit-learn's, for each column, trained under the gaps of rows that lack that column."""

    def fit(self, table: np.ndarray) -> BoostedTrees:
        rng = np.random.default_rng(0)
        gaps = np.isnan(table)
        self.models = {}
        for at in np.flatnonzero(gaps.any(axis=0) & ((~gaps).sum(axis=0) >= 20)):
            known = table[~gaps[:, at]]
            inputs = np.where(
                gaps[rng.choice(np.flatnonzero(gaps[:, at]), len(known))], np.nan, known
            )
            inputs[:, np.isnan(inputs).all(axis=0)] = 0
            trees = HistGradientBoostingRegressor(
                max_leaf_nodes=16,
                max_bins=63,
                max_features=0.5,
                early_stopping=True,
                random_state=0,
            )
            self.models[at] = trees.fit(inputs, known[:, at])
        return self

    def transform(self, table: np.ndarray) -> np.ndarray:
        filled = np.nan_to_num(table)
        for at, trees in self.models.items():
            gaps = np.isnan(table[:, at])
            filled[gaps, at] = trees.predict(table[gaps])
        return filled


def numbers(name: str, separator: str) -> np.ndarray:
    path = Path(os.environ["VERITRAIT_DATA"], name)
    table = pl.read_csv(path, separator=separator, null_values="NA", infer_schema_length=None)
    table = table.with_columns(pl.selectors.matches("GENDER") == "F").drop("ID", strict=False)
    return table.select(~pl.selectors.string()).cast(pl.Float64).to_numpy()


def common_nhanes() -> np.ndarray:
    """Every adult, and the columns that at least 40% of them have."""
    table = numbers("nhanes/adults.csv.gz", ",")
    return table[:, np.isnan(table).mean(axis=0) < 0.6]


def tables(rng: np.random.Generator) -> dict[str, np.ndarray]:
    common = rng.permutation(common_nhanes())
    return {
        "mice": numbers("mice/mice.pheno.tsv", "\t"),
        "soy": numbers("soy/soy.pheno.tsv", "\t"),
        "tumours": load_breast_cancer().data,
        "diabetes": load_diabetes(scaled=False).data,
        "narrow": rng.permutation(common[:9000], axis=1)[:, :40],
        "wide": rng.permutation(common[:600], axis=1)[:, :120],
        "medium": rng.permutation(common[:4000], axis=1)[:, :70],
    }


def mean_r2(table: np.ndarray, hidden: np.ndarray, filled: np.ndarray) -> float:
    pairs = [(table[cells, at], filled[cells, at]) for at, cells in enumerate(hidden.T)]
    pairs = [pair for pair in pairs if len(pair[0]) >= LEAST_CELLS and np.ptp(pair[0])]
    return np.mean([np.corrcoef(*pair)[0, 1] ** 2 if np.ptp(pair[1]) else 0 for pair in pairs])


def main() -> None:
    load_torch()
    threadpool_limits(1)
    print(cpu())
    every = tables(np.random.default_rng(SEED))
    for name in sys.argv[1:] or TABLES:
        table = every[name]
        rng = np.random.default_rng([SEED, 1])
        if np.isnan(table).mean() > 0.05:
            hidden = copy_mask(table, 0.1, rng)
        else:
            hidden = (rng.random(table.shape) < 0.2) & ~np.isnan(table)
        shown = np.where(hidden, np.nan, table)
        print(name, table.shape)
        for method in ["veritrait", "softimpute", "mice", "missforest", "trees"]:
            filled, seconds = fill(method, shown)
            r2 = mean_r2(table, hidden, filled)
            print(f"  {method:11} r2 {r2:.3f} {seconds:6.2f} s", flush=True)


def fill(method: str, table: np.ndarray) -> tuple[np.ndarray, float]:
    if method == "veritrait":
        imputer = vt.Imputer(threads=1, device="cpu")
        start = time.process_time()
        filled = imputer.fit_transform(table)
    else:
        rival = BoostedTrees() if method == "trees" else vt.baseline(method)
        start = time.process_time()
        filled = rival.fit(table).transform(table)
    return filled, time.process_time() - start


if __name__ == "__main__":
    main()
