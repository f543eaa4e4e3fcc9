"""`experiment`: a grid of simulations, a comparison of imputers, or an analysis of a cohort."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.association.design import read_design
from veritrait.dataset.columns import Columns
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.phenotypes import Phenotypes, open_inputs
from veritrait.experiments.cohort_analyses import ANALYSES, Setting, analyse
from veritrait.experiments.cohort_figures import draw_analysis
from veritrait.experiments.figures import draw_grid
from veritrait.experiments.grid import run_grid
from veritrait.experiments.imputer_figure import draw_comparison
from veritrait.experiments.imputers import compare_imputers
from veritrait.experiments.specification import PRESETS, Specification, cells
from veritrait.io.settings import read_toml, validate
from veritrait.io.writers import write_tsv
from veritrait.loci.clump import Clumping
from veritrait.runtime.command import command
from veritrait.runtime.jobs import Tables
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources

COHORT_REPLICATES = 3
COHORT_MODES = "`experiment pair`, `noise` and `environment`"


@dataclass(frozen=True)
class Experiment:
    results: pl.DataFrame
    """For a grid: a row for each cell, replicate and analysis."""
    summary: pl.DataFrame
    """Means over the replicates."""
    tables: Tables
    """Any further tables, by the name of their file."""


@command
def experiment(
    name: FilePath,
    *,
    replicates: int | None = None,
    regressor: Any = None,
    table: TableLike | None = None,
    methods: Names | dict[str, Any] | None = None,
    rows: int | None = None,
    genotypes: GenotypesLike | None = None,
    pheno: TableLike | None = None,
    target: str | None = None,
    proxy: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    label: str | None = None,
    clumping: Clumping = Clumping(),
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    executor: Executor | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Experiment:
    """Runs a built-in experiment, or one from a TOML file.

    Args:
        name: A grid (direction, recovery, sharing, decoupling, sibling, correction, or a file);
            imputers, on `table`; or pair, noise or environment, on `genotypes` and `pheno`.
        replicates: Overrides the experiment's.
        regressor: For a grid: builds the proxy. Anything with `fit` and `predict` will do.
        methods: For imputers: their names, or a dict of names and imputers of your own.
        rows: For imputers: use only this many random rows.
        proxy: For pair: the traits that stand in for `target`.
        label: What to call the cohort in the results and the figure.
        out: A folder for results.tsv, summary.tsv, figure.png, figure.pdf and experiment.json,
            and for a built-in grid a copy of its TOML file to start your own from.
        executor: For a grid: runs each cell on its workers, with the same results.
    """
    resources = Resources.of(threads, progress)
    mode = os.fspath(name)
    if mode != "imputers":
        _refuse("`experiment imputers`", table=table, methods=methods, rows=rows)
    if mode not in ANALYSES:
        _refuse(COHORT_MODES, genotypes=genotypes, pheno=pheno, target=target, proxy=proxy)
        _refuse(COHORT_MODES, covar=covar, covar_name=covar_name, label=label)
    if mode not in ("imputers", *ANALYSES):
        return _grid(name, replicates, regressor, seed, device, executor, resources, out)
    if executor:
        raise InputError("--scheduler is an option of the simulated grids only")
    _refuse("the simulated grids", regressor=regressor)
    if replicates is not None and (mode == "imputers" or replicates < 1):
        raise InputError(f"`experiment {mode}` cannot take --replicates {replicates}")
    if mode == "imputers":
        tables = compare_imputers(table, methods, rows, columns, device, seed, resources)
        return _finish(tables, partial(draw_comparison, tables), out)
    if genotypes is None or pheno is None or not target:
        raise InputError(f"`experiment {mode}` needs genotypes, --pheno and --target")
    phenotypes = Phenotypes(pheno, proxy or [target], covar, covar_name, columns, target)
    selection, loaded = open_inputs(genotypes, filters, phenotypes, resources)
    design = read_design(selection, loaded)
    rng = np.random.default_rng(seed)
    setting = Setting(selection, design, clumping, replicates or COHORT_REPLICATES, rng)
    tables = analyse(mode, setting, label)
    return _finish(tables, partial(draw_analysis, mode, tables["results"]), out)


def _refuse(modes: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None and not (isinstance(value, str) and not value):
            raise InputError(f"{option} is an option of {modes} only")


def _grid(
    name: FilePath,
    replicates: int | None,
    regressor: Any,
    seed: int,
    device: str,
    executor: Executor | None,
    resources: Resources,
    out: FilePath | None,
) -> Experiment:
    content, path = read_toml(name, PRESETS, others=["imputers", *ANALYSES])
    changes = {} if replicates is None else {"replicates": replicates}
    specification = validate(Specification, content | changes, path)
    grid = list(cells(specification, path.parent, path))
    tables = run_grid(specification, grid, regressor, seed, device, executor, resources)
    draw = partial(draw_grid, specification, grid, tables["results"])
    return _finish(tables, draw, out, path if path.parent == PRESETS else None)


def _finish(
    tables: Tables,
    draw: Callable[[], dict[str, bytes]],
    out: FilePath | None,
    preset: Path | None = None,
) -> Experiment:
    if out is not None:
        with Outputs(out) as outputs:
            for stem, frame in tables.items():
                rounded = frame.with_columns(pl.selectors.float().round_sig_figs(6))
                write_tsv(rounded, outputs.stage(Path(out, f"{stem}.tsv")))
            for suffix, image in draw().items():
                outputs.stage(Path(out, f"figure.{suffix}")).write_bytes(image)
            # A copy that is already there may hold the user's changes.
            if preset and not Path(out, preset.name).exists():
                outputs.stage(Path(out, preset.name), named=True).write_bytes(preset.read_bytes())
    return Experiment(tables.pop("results"), tables.pop("summary"), tables)
