"""The proxies that `run` learns, beside each of their two kinds of learner alone, on real tables.

Usage: VERITRAIT_DATA=... python benches/imputation_proxy.py [TABLE...]

Targets are random columns with gaps, each kept in 40% of those who have it. A proxy is scored on
the values that were taken away. Times are CPU seconds on one thread, without importing torch.
"""

import sys
import time
from dataclasses import replace

import numpy as np
from imputation_small import common_nhanes, tables
from timing import cpu
from veritrait.dataset.columns import Column, Kind
from veritrait.imputation import proxy
from veritrait.imputation.proxy import Learners, Wanted
from veritrait.runtime.resources import Resources, load_torch

LABELLED = 0.4
ALONE = 3
TOGETHER = 10
LEARNERS = {
    "column models": Learners(column_models=True, networks=False),
    "networks": Learners(column_models=False, networks=True),
    "both": Learners(column_models=True, networks=True),
}


def large_table() -> np.ndarray:
    common = common_nhanes()
    return common[:, np.random.default_rng(5).permutation(common.shape[1])[:100]]


def as_column(name: str, values: np.ndarray) -> Column:
    if set(values[~np.isnan(values)]) == {0, 1}:
        return Column(name, Kind.BINARY, values, levels=("0", "1"))
    return Column(name, Kind.QUANTITATIVE, values)


def wanted_of(columns: list[Column], targets: np.ndarray) -> list[Wanted]:
    """Each target is also an input of the others."""
    everyone = np.ones(len(columns[0].values), bool)
    given = list(columns)
    for at in targets:
        kept = np.random.default_rng([2, at]).random(len(everyone)) < LABELLED
        given[at] = replace(columns[at], values=np.where(kept, columns[at].values, np.nan))
    return [Wanted(given[at], given, everyone, ~np.isnan(given[at].values)) for at in targets]


def score(wanted: list[Wanted], truth: np.ndarray, learners: Learners) -> tuple[float, float]:
    """The mean r2, and the seconds."""
    folds = proxy.deal_folds([one.target for one in wanted], 0)
    start = time.process_time()
    predicted = proxy.cross_fit(wanted, folds, learners, 0, "cpu", Resources(1))
    seconds = time.process_time() - start
    r2 = []
    for one, actual, guess in zip(wanted, truth, predicted, strict=True):
        hidden = ~one.labelled & ~np.isnan(actual)
        r2.append(np.corrcoef(actual[hidden], guess[hidden])[0, 1] ** 2)
    return np.mean(r2), seconds


def main() -> None:
    load_torch()
    print(cpu())
    every = tables(np.random.default_rng(0))
    for name in sys.argv[1:] or ["mice", "narrow", "medium"]:
        table = large_table() if name == "large" else every[name]
        columns = [as_column(str(at), values) for at, values in enumerate(table.T)]
        order = np.random.default_rng(1).permutation(np.flatnonzero(np.isnan(table).any(axis=0)))
        print(name, table.shape)
        for groups in [order[:ALONE, None], order[None, :TOGETHER]]:
            jobs = [(wanted_of(columns, group), table.T[group]) for group in groups]
            for label, learners in LEARNERS.items():
                r2, seconds = np.mean([score(*job, learners) for job in jobs], axis=0)
                chosen = replace(proxy.choose_learners(jobs[0][0]), targets=1)
                default = " (default)" * (learners == chosen)
                what = f"{groups.shape[1]:2} at a time, {label:13}"
                print(f"  {what} r2 {r2:.3f} {seconds:6.2f} s{default}", flush=True)


if __name__ == "__main__":
    main()
