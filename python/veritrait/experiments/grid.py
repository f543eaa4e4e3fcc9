"""Runs every replicate of every cell of a simulated experiment."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.experiments.regressors import proxy_model
from veritrait.experiments.specification import Cell, Specification
from veritrait.experiments.trial import trial
from veritrait.io.record import Record
from veritrait.simulation.traits import ImpossibleModelError

COMMON = ["hits", "tpr", "fdr", "phenotypic_correlation", "genetic_correlation"]

Tables = dict[str, pl.DataFrame]


def run_grid(
    specification: Specification, grid: list[Cell], regressor: Any, seed: int, record: Record
) -> Tables:
    _check_figure(specification, grid)
    imputer, replicates = (
        proxy_model(specification.proxy, regressor, seed),
        specification.replicates,
    )
    # torch's seed and threads are global, so its fits run one at a time.
    workers = 1 if imputer is None or regressor is not None else record.threads
    advance = record.stage("Simulating", len(grid) * replicates)

    def run(cell: Cell, replicate: int) -> list[dict[str, Any]] | str:
        # Every cell of a replicate has the same random numbers, which steadies their differences.
        stream = np.random.SeedSequence([seed, replicate])
        try:
            rows = trial(
                cell,
                specification.target,
                specification.analyses,
                imputer,
                stream,
                record.threads // workers,
            )
        except ImpossibleModelError as error:
            return str(error)
        return [cell.labels | {"replicate": replicate} | row for row in rows]

    rows, impossible = [], []
    with ThreadPoolExecutor(workers) as pool:
        outcomes = pool.map(
            lambda pair: run(*pair), [(cell, at + 1) for cell in grid for at in range(replicates)]
        )
        try:
            for cell in grid:
                own = [next(outcomes) for _ in range(replicates)]
                advance(replicates)
                # Keeping only a cell's feasible replicates would select on their effects.
                if reasons := [outcome for outcome in own if isinstance(outcome, str)]:
                    impossible.append(cell.labels | {"reason": reasons[0]})
                else:
                    rows += [row for outcome in own for row in outcome]
        finally:
            pool.shutdown(cancel_futures=True)
    if not rows:
        raise InputError(f"no cell of the grid can be simulated: {impossible[0]['reason']}")
    record.drop("cells of the grid whose heritabilities are impossible", len(impossible))
    results = pl.DataFrame(rows, infer_schema_length=None)
    summary = (
        results.drop("replicate").group_by(*grid[0].labels, "analysis", maintain_order=True).mean()
    )
    return {"results": results, "summary": summary} | (
        {"impossible": pl.DataFrame(impossible)} if impossible else {}
    )


def _check_figure(specification: Specification, grid: list[Cell]) -> None:
    """A mistake here must not wait until the simulations are done."""
    layout, axes = specification.figure, [*specification.grid, "analysis"]
    measures = COMMON + sorted(
        {f"found_{name}" for cell in grid for name in cell.model.variant_sets}
    )
    measures += [] if specification.analyses == ["proxy"] else ["effective_n"]
    for key, known in [
        (layout.x, axes),
        (layout.colour, axes),
        *((name, measures) for name in layout.measures),
    ]:
        if key and key not in known:
            raise InputError(f"the figure names {key!r}, which is not one of {', '.join(known)}")
    if taken := set(specification.grid) & {*measures, "scenario", "replicate", "analysis"}:
        raise InputError(
            f"the grid's name {taken.pop()!r} is also a column of the results; rename it"
        )
