"""`experiment`: runs a grid of simulations and draws its figure."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.experiments.figures import draw_grid
from veritrait.experiments.regressors import proxy_model
from veritrait.experiments.specification import PRESETS, Cell, Specification, cells
from veritrait.experiments.trial import trial
from veritrait.io.outputs import Outputs, write_tsv
from veritrait.io.record import Record
from veritrait.io.types import FilePath, Names, Progress, TableLike
from veritrait.simulation.model import read_toml, validate
from veritrait.simulation.traits import ImpossibleModelError

COMMON = ["hits", "tpr", "fdr", "phenotypic_correlation", "genetic_correlation"]


@dataclass(frozen=True)
class Experiment:
    results: pl.DataFrame
    """For a grid: a row for each cell, replicate and analysis."""
    summary: pl.DataFrame
    """Means over the replicates."""
    tables: dict[str, pl.DataFrame]
    """Any further tables, by the name of their file."""


def experiment(
    name: FilePath,
    *,
    table: TableLike | None = None,
    methods: Names | dict[str, Any] | None = None,
    rows: int | None = None,
    regressor: Any = None,
    replicates: int | None = None,
    out: FilePath | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Experiment:
    """Runs a built-in experiment, or one from a TOML file.

    Args:
        name: direction, recovery, sharing, decoupling, sibling, correction, imputers, or a file.
        table: For `imputers`: the table to compare them on.
        methods: For `imputers`: their names, or a dict of names and imputers of your own.
        rows: For `imputers`: use only this many random rows.
        regressor: Builds the proxy in place of the file's model: anything with `fit` and `predict`.
        replicates: Overrides the file's.
        out: A folder for results.tsv, summary.tsv, figure.png, figure.pdf and experiment.json,
            and for a built-in grid a copy of its TOML file to start your own from.
    """
    record = Record(
        "experiment",
        locals() | {"methods": list(methods) if isinstance(methods, dict) else methods},
    )
    if os.fspath(name) == "imputers":
        from veritrait.experiments.imputer_figure import draw_comparison
        from veritrait.experiments.imputers import compare_imputers

        tables = compare_imputers(table, methods, rows, device, seed, record)
        result = Experiment(tables.pop("results"), tables.pop("summary"), tables)
        draw, copied = partial(draw_comparison, result.summary, tables), None
    else:
        if table is not None or methods or rows:
            raise InputError("--table, --methods and --rows are for `experiment imputers`")
        content, path = read_toml(name, PRESETS, others=["imputers"])
        record.read(path)
        changes = {} if replicates is None else {"replicates": replicates}
        specification = validate(Specification, content | changes, path)
        grid = list(cells(specification, path.parent, path))
        result = _run_grid(specification, grid, regressor, seed, record)
        draw, copied = partial(draw_grid, specification, grid, result.results), path
    if out is not None:
        with Outputs(record, Path(out, "experiment.json")) as outputs:
            for stem, frame in (
                {"results": result.results, "summary": result.summary} | result.tables
            ).items():
                write_tsv(
                    frame.with_columns(pl.selectors.float().round(6)),
                    outputs.stage(Path(out, f"{stem}.tsv")),
                )
            for suffix, image in draw().items():
                outputs.stage(Path(out, f"figure.{suffix}")).write_bytes(image)
            # A copy that is already there may hold the user's changes.
            if copied and copied.parent == PRESETS and not Path(out, copied.name).exists():
                outputs.stage(Path(out, copied.name)).write_bytes(copied.read_bytes())
    return result


def _run_grid(
    specification: Specification, grid: list[Cell], regressor: Any, seed: int, record: Record
) -> Experiment:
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
    return Experiment(
        results, summary, {"impossible": pl.DataFrame(impossible)} if impossible else {}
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
