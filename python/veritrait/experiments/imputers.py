"""`experiment imputers`: hides cells of a real table, and scores each imputer on them."""

import copy
import importlib.util
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, Names, TableLike
from veritrait.dataset.columns import Columns
from veritrait.experiments.hidden_cells import (
    LEAST_CELLS,
    HiddenCells,
    copy_mask,
    mean_scores,
    trait_scores,
)
from veritrait.imputation import baselines
from veritrait.imputation.layout import Layout, device_named
from veritrait.imputation.proxy import ImputerLike
from veritrait.imputation.recipe import Preset, plan_blend
from veritrait.imputation.source import LEAST_ROWS, read_source
from veritrait.io.names import as_list
from veritrait.runtime import log
from veritrait.runtime.resources import Resources
from veritrait.statistics.tails import p_value

SHARES = [0.01, 0.05, 0.1, 0.2, 0.5]
MAIN_SHARE = 0.1
"""Where the per-trait tests and the ablations are made."""
OURS = "veritrait"
PRESETS: dict[str, Preset] = {OURS: "default", "published": "published"}
COPY_RATES = [0, 0.3, 0.6, 0.9, 1]
UNIFORM_RATES = [0.1, 0.3, 0.5, 0.7, 0.9]
EFFORTS = [0.1, 0.3, 1, 3]
SLOW = {"published", *baselines.FROM_SCIKIT_LEARN, *baselines.NEURAL}
LARGE_CELLS = 250_000
"""A larger table gets every other share and ablation, and the slow rivals only the main share."""


@dataclass
class OurImputer:
    """Our model as an `ImputerLike`, with any change to its recipe."""

    preset: Preset
    levels: list[int]
    device: str
    seed: int
    threads: int
    effort: float = 1
    changes: dict[str, Any] | None = None

    def fit(self, table: Floats) -> None:
        device = device_named(self.device)
        from veritrait.imputation.model import fit

        recipe = plan_blend(self.preset, len(table), self.levels, self.effort)
        recipe = replace(recipe, **self.changes or {})
        self.model = fit(table, self.levels, recipe, device, seed=self.seed, threads=self.threads)

    def transform(self, table: Floats) -> Floats:
        filled = table.copy()
        self.model.fill(filled, device_named(self.device), self.threads)
        return filled


type Variants = dict[tuple[str, float], OurImputer]
"""By the setting that is changed, and its value."""


def _timed(imputer: ImputerLike, table: Floats) -> tuple[Floats, float]:
    start = time.perf_counter()
    imputer.fit(table)
    filled = np.asarray(imputer.transform(table), float)
    if filled.shape != table.shape:
        raise InputError(
            f"an imputer returned the shape {filled.shape} for a table of {table.shape}"
        )
    return filled, time.perf_counter() - start


def _numeric(
    table: TableLike | None, rows: int | None, columns: Columns, rng: np.random.Generator
) -> tuple[Floats, list[Layout]]:
    if table is None:
        raise InputError("`experiment imputers` needs a table; give it with --table")
    source = read_source(table, columns, None)
    matrix = source.matrix[rng.permutation(len(source.matrix))[:rows]]
    # The baselines know nothing of labels.
    kept = [
        at
        for at, layout in enumerate(source.layouts)
        if layout.count <= 2 and not np.isnan(matrix[:, at]).all()
    ]
    log.drop("columns that are categorical or empty", len(source.layouts) - len(kept))
    if len(matrix) < LEAST_ROWS or not np.isnan(matrix[:, kept]).any():
        raise InputError(
            f"copy-masking needs a table with at least {LEAST_ROWS} rows and gaps of its own"
        )
    return matrix[:, kept], [source.layouts[at] for at in kept]


def compare_imputers(
    table: TableLike | None,
    methods: Names | dict[str, Any] | None,
    rows: int | None,
    columns: Columns,
    device: str,
    seed: int,
    resources: Resources,
) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(seed)
    matrix, layouts = _numeric(table, rows, columns, rng)
    levels = [layout.count for layout in layouts]
    ours = OurImputer("default", levels, device, seed, resources.threads)
    rivals = _rivals(methods, ours)
    is_large = matrix.size > LARGE_CELLS
    stride = 2 if is_large else 1
    tests = {
        share: HiddenCells(matrix, copy_mask(matrix, share, rng), layouts, seed)
        for share in SHARES[::stride]
    }
    variants = _variants(ours, stride)
    once = SLOW & rivals.keys() if is_large and not isinstance(methods, dict) else set()
    if is_large:
        slow = f", and {', '.join(sorted(once))} only {MAIN_SHARE:.0%} hidden" if once else ""
        log.note(
            f"A table this large gets every other share and ablation{slow}; "
            "fewer --rows get them all."
        )
    fits = len(tests) * (len(rivals) - len(once)) + len(once)
    advance = resources.stage("Imputing", fits + len(variants))
    summary = []
    results = []
    losses = []
    main = {}
    for share, test in tests.items():
        hidden_share = test.hidden.sum() / (~np.isnan(matrix)).sum()
        for name, prototype in rivals.items():
            if name in once and share != MAIN_SHARE:
                continue
            imputer = copy.deepcopy(prototype)
            filled, seconds = _timed(imputer, test.shown)
            scores = test.score(filled)
            labels = {"method": name, "share": share, "hidden_share": hidden_share}
            summary.append(labels | mean_scores(scores) | {"seconds": seconds})
            results += [labels | row for row in trait_scores(scores)]
            if share == MAIN_SHARE:
                main[name] = scores["r2"]
                if not main[name]:
                    raise InputError(
                        f"no column has {LEAST_CELLS} cells that can be hidden; the table is too "
                        "small"
                    )
                if isinstance(imputer, OurImputer):
                    losses += [
                        {"method": name, "step": step, "training": fit, "validation": held}
                        for step, fit, held in imputer.model.curve
                    ]
            advance(1)
    tables = {"results": results, "summary": summary, "wins": _wins(main), "losses": losses}
    tables["ablations"] = _ablate(variants, tests[MAIN_SHARE], rng, advance)
    return {
        name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items() if rows
    }


def _rivals(methods: Names | dict[str, Any] | None, ours: OurImputer) -> dict[str, ImputerLike]:
    if isinstance(methods, dict):
        return {OURS: ours} | methods
    names = as_list(methods) or [*PRESETS, *baselines.NAMES]
    if not methods and not importlib.util.find_spec("sklearn"):
        names = [name for name in names if name not in baselines.FROM_SCIKIT_LEARN]
        log.note("KNN, MICE and MissForest are left out: they need the `baselines` extra.")
    return {
        name: replace(ours, preset=PRESETS[name])
        if name in PRESETS
        else baselines.baseline(name, ours.seed)
        for name in [OURS, *names]
    }


def _wins(scores: dict[str, dict[str, Floats]]) -> list[dict[str, Any]]:
    """A paired bootstrap test of each trait's r2, at 5% after Bonferroni's correction."""
    rows = []
    for rival in list(scores)[1:]:
        for trait, ours in scores[OURS].items():
            difference = ours - scores[rival][trait]
            p = p_value(difference[0] / np.nanstd(difference[1:]).clip(1e-12))
            better = OURS if difference[0] > 0 else rival
            winner = "tie" if p * len(scores[OURS]) > 0.05 else better
            verdict = {"r2_difference": difference[0], "p": p, "winner": winner}
            rows.append({"rival": rival, "trait": trait} | verdict)
    return rows


def _variants(ours: OurImputer, stride: int) -> Variants:
    # Only the network's masks can be varied, so it is tried without the column models.
    by_mask = {
        (masking, rate): replace(ours, changes={"masking": masking, "mask_rate": rate, "trees": 0})
        for masking, rates in {"copy": COPY_RATES, "uniform": UNIFORM_RATES}.items()
        for rate in rates[::stride]
    }
    return by_mask | {("effort", x): replace(ours, effort=x) for x in EFFORTS[::stride]}


def _ablate(
    variants: Variants, test: HiddenCells, rng: np.random.Generator, advance: Callable[[int], None]
) -> list[dict[str, Any]]:
    """Both scorings use one fit, which sees neither's cells. Uniform cells are in other rows."""
    known = ~np.isnan(test.shown)
    rates = test.hidden.sum(axis=0) / known.sum(axis=0).clip(1)
    drawn = known & (rng.random(known.shape) < rates.clip(max=MAIN_SHARE))
    uniform = replace(test, hidden=drawn & ~test.hidden.any(axis=1, keepdims=True))
    shown = np.where(uniform.hidden, np.nan, test.shown)
    rows = []
    for (setting, value), imputer in variants.items():
        filled, seconds = _timed(imputer, test.shown if setting == "effort" else shown)
        for scoring, cells in {"copy": test, "uniform": uniform}.items():
            if setting != "effort" or cells is test:
                labels = {"setting": setting, "value": float(value), "scoring": scoring}
                rows.append(labels | mean_scores(cells.score(filled)) | {"seconds": seconds})
        advance(1)
    return rows
