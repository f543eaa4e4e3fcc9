"""`experiment`: a grid of simulations, a comparison of imputers, or an analysis of a cohort."""

import os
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
from veritrait.experiments.cohort_analyses import ANALYSES, Setting
from veritrait.experiments.cohort_figures import draw_analysis
from veritrait.experiments.figures import draw_grid
from veritrait.experiments.grid import Tables, run_grid
from veritrait.experiments.imputer_figure import draw_comparison
from veritrait.experiments.imputers import compare_imputers
from veritrait.experiments.specification import PRESETS, Specification, cells
from veritrait.io.settings import read_toml, validate
from veritrait.io.writers import write_tsv
from veritrait.loci.clump import Clumping
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources

COHORT_REPLICATES = 3
OWN_OPTIONS = {
    "`experiment imputers`": ["table", "methods", "rows"],
    "`experiment pair`, `noise` and `environment`": [
        "genotypes",
        "pheno",
        "target",
        "proxy",
        "covar",
        "covar_name",
        "label",
    ],
}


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
    given = dict(locals())
    resources = Resources.of(threads, progress)
    kind, copied = os.fspath(name), None
    for (owner, options), is_own in zip(
        OWN_OPTIONS.items(), [kind == "imputers", kind in ANALYSES], strict=True
    ):
        if not is_own and (stray := [option for option in options if not _is_empty(given[option])]):
            raise InputError(f"{stray[0]} is an option of {owner} only")
    if executor and kind in ("imputers", *ANALYSES):
        raise InputError("--scheduler is an option of the simulated grids only")
    if kind == "imputers":
        tables = compare_imputers(table, methods, rows, columns, device, seed, resources)
        draw = partial(draw_comparison, tables)
    elif kind in ANALYSES:
        if genotypes is None or pheno is None or not target:
            raise InputError(f"`experiment {kind}` needs genotypes, --pheno and --target")
        selection, loaded = open_inputs(
            genotypes,
            filters,
            Phenotypes(pheno, proxy or [target], covar, covar_name, columns, target),
            resources,
        )
        design = read_design(selection, loaded)
        setting = Setting(
            selection,
            design,
            clumping,
            replicates or COHORT_REPLICATES,
            np.random.default_rng(seed),
        )
        tables = _analyse(kind, setting, label)
        draw = partial(draw_analysis, kind, tables["results"])
    else:
        content, path = read_toml(name, PRESETS, others=["imputers", *ANALYSES])
        log.read(path)
        changes = {} if replicates is None else {"replicates": replicates}
        specification = validate(Specification, content | changes, path)
        grid = list(cells(specification, path.parent, path))
        tables = run_grid(specification, grid, regressor, seed, executor, resources)
        draw, copied = partial(draw_grid, specification, grid, tables["results"]), path
    if out is not None:
        with Outputs(Path(out, "experiment.json")) as outputs:
            for stem, frame in tables.items():
                write_tsv(
                    frame.with_columns(pl.selectors.float().round_sig_figs(6)),
                    outputs.stage(Path(out, f"{stem}.tsv")),
                )
            for suffix, image in draw().items():
                outputs.stage(Path(out, f"figure.{suffix}")).write_bytes(image)
            # A copy that is already there may hold the user's changes.
            if copied and copied.parent == PRESETS and not Path(out, copied.name).exists():
                outputs.stage(Path(out, copied.name)).write_bytes(copied.read_bytes())
    return Experiment(tables.pop("results"), tables.pop("summary"), tables)


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _analyse(kind: str, setting: Setting, label: str | None) -> Tables:
    paths = setting.selection.parts[0].paths
    names = {
        "cohort": label or (paths[0].stem if paths else "a cohort in memory"),
        "target": setting.design.traits[0].name,
    }
    results = pl.DataFrame(
        [names | row for row in ANALYSES[kind](setting)], infer_schema_length=None
    )
    results = results.cast({pl.Null: pl.Float64})
    keys = [
        name for name in (*names, "proxy", "correlation", "noise_share") if name in results.columns
    ]
    means = pl.selectors.numeric().exclude("replicate", *keys).mean()
    return {"results": results, "summary": results.group_by(keys, maintain_order=True).agg(means)}
