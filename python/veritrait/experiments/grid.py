"""Runs every replicate of every cell of a simulated experiment."""

from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.experiments.regressors import proxy_model
from veritrait.experiments.specification import Cell, Specification
from veritrait.experiments.trial import trial
from veritrait.imputation.proxy import Learners, ProxyModel
from veritrait.runtime import log
from veritrait.runtime.executors import results_of
from veritrait.runtime.jobs import Tables
from veritrait.runtime.resources import Resources
from veritrait.simulation.traits import ImpossibleModelError

COMMON = ["hits", "tpr", "fdr", "phenotypic_correlation", "genetic_correlation"]


def run_grid(
    specification: Specification,
    grid: list[Cell],
    regressor: Any,
    seed: int,
    device: str,
    executor: Executor | None,
    resources: Resources,
) -> Tables:
    _check_figure(specification, grid)
    imputer = proxy_model(specification.proxy, regressor, seed)
    # torch's seed and threads are global, so its fits run one at a time.
    may_use_torch = isinstance(imputer, Learners | None) or regressor is not None
    workers = 1 if may_use_torch else resources.threads
    threads = 1 if executor else resources.threads // workers
    how = imputer, seed, device, threads
    tasks = [partial(_run_cell, specification, cell, *how) for cell in grid]
    advance = resources.stage("Simulating", len(grid))
    rows = []
    impossible = []
    with (
        ThreadPoolExecutor(workers) as pool,
        closing(results_of(executor or pool, tasks, advance)) as outcomes,
    ):
        for cell, outcome in zip(grid, outcomes, strict=True):
            if isinstance(outcome, str):
                impossible.append(cell.labels | {"reason": outcome})
            else:
                rows += outcome
    if not rows:
        raise InputError(f"no cell of the grid can be simulated: {impossible[0]['reason']}")
    log.drop("cells of the grid whose heritabilities are impossible", len(impossible))
    results = pl.DataFrame(rows, infer_schema_length=None)
    groups = results.drop("replicate").group_by(*grid[0].labels, "analysis", maintain_order=True)
    tables = {"results": results, "summary": groups.mean()}
    return tables | {"impossible": pl.DataFrame(impossible)} if impossible else tables


def _run_cell(
    specification: Specification,
    cell: Cell,
    imputer: ProxyModel,
    seed: int,
    device: str,
    threads: int,
) -> list[dict[str, Any]] | str:
    """The rows of every replicate, or why the cell cannot be simulated."""
    rows = []
    for replicate in range(1, specification.replicates + 1):
        # Every cell of a replicate has the same random numbers, which steadies their differences.
        stream = np.random.SeedSequence([seed, replicate])
        try:
            with log.quietly():
                wanted = specification.target, specification.analyses
                found = trial(cell, *wanted, imputer, stream, device, threads)
        except ImpossibleModelError as error:
            # Keeping only the feasible replicates would select on their effects.
            return str(error)
        rows += [cell.labels | {"replicate": replicate} | row for row in found]
    return rows


def _check_figure(specification: Specification, grid: list[Cell]) -> None:
    """A mistake here must not wait until the simulations are done."""
    layout = specification.figure
    axes = [*specification.grid, "analysis"]
    found = {f"found_{name}" for cell in grid for name in cell.model.variant_sets}
    measures = COMMON + sorted(found)
    measures += [] if specification.analyses == ["proxy"] else ["effective_n"]
    named = [(layout.x, axes), (layout.colour, axes), *((x, measures) for x in layout.measures)]
    for key, known in named:
        if key and key not in known:
            raise InputError(f"the figure names {key!r}, which is not one of {', '.join(known)}")
    if taken := set(specification.grid) & {*measures, "scenario", "replicate", "analysis"}:
        raise InputError(
            f"the grid's name {taken.pop()!r} is also a column of the results; rename it"
        )
