"""The quality table: how far each column's imputed values can be trusted."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats
from veritrait.dataset.columns import Kind
from veritrait.imputation.layout import Layout
from veritrait.imputation.metrics import bootstrap_weights, r2, ranking, with_interval

if TYPE_CHECKING:
    from veritrait.imputation.holdout import HeldOut

LEAST_CELLS = 20
POOR = 0.2
"""An et al. flag a trait whose r2 or variance ratio is below this."""
MEASURES = [f"{name}{end}" for name in ("R2", "AUROC", "AUPR") for end in ("", "_LOW", "_HIGH")]
SCHEMA = pl.Schema(
    dict.fromkeys(["TRAIT", "TYPE"], pl.String)
    | dict.fromkeys(["N_OBSERVED", "N_IMPUTED", "N_HELD_OUT"], pl.Int64)
    | dict.fromkeys([*MEASURES, "VARIANCE_RATIO", "N_EFFECTIVE"], pl.Float64)
    | {"FLAG": pl.String}
)


def quality_table(
    layouts: list[Layout], filled: Floats, gaps: Flags, held_out: dict[int, HeldOut], seed: int
) -> pl.DataFrame:
    rng = np.random.default_rng([seed, 3])
    rows = [
        _assess(layout, filled[:, at], gaps[:, at], held_out.get(at), rng)
        for at, layout in enumerate(layouts)
    ]
    return pl.DataFrame(rows, SCHEMA)


def _assess(
    layout: Layout, filled: Floats, gaps: Flags, held: HeldOut | None, rng: np.random.Generator
) -> dict[str, Any]:
    known = filled[~gaps]
    imputed = filled[gaps & ~np.isnan(filled)]
    kind = "ordinal" if layout.kind == Kind.ZERO_ONE_TWO else layout.kind.value
    cells = len(held.actual) if held else 0
    row: dict[str, Any] = {"TRAIT": layout.name, "TYPE": kind}
    row |= {"N_OBSERVED": len(known), "N_IMPUTED": len(imputed), "N_HELD_OUT": cells}
    if not gaps.any():
        return row | {"N_EFFECTIVE": len(known), "FLAG": "."}
    if not len(known) or not np.ptp(known):
        return row | {"FLAG": "constant" if len(known) else "empty"}
    if layout.count <= 2 and len(imputed) > 1:
        row["VARIANCE_RATIO"] = imputed.var() / known.var()
    if held and cells >= LEAST_CELLS:
        row |= _accuracy(held.actual, held.predicted.mean(axis=0), layout.count, rng)
    if "R2" not in row:
        return row | {"FLAG": "too_few_held_out"}
    poor = [name for name in ("R2", "VARIANCE_RATIO") if row.get(name, 1) < POOR]
    flag = ",".join(f"low_{name.lower()}" for name in poor) or "."
    return row | {"N_EFFECTIVE": round(len(known) + row["R2"] * len(imputed)), "FLAG": flag}


def _accuracy(
    actual: Floats, predicted: Floats, levels: int, rng: np.random.Generator
) -> dict[str, float]:
    weights = bootstrap_weights(len(actual), rng)
    if levels > 2:
        # Each level against the rest, weighted by how common it is.
        present, counts = np.unique(actual.astype(int), return_counts=True)
        by_level = [r2(1.0 * (actual == level), predicted[:, level], weights) for level in present]
        return with_interval("R2", np.average(np.nan_to_num(by_level), axis=0, weights=counts))
    measures = with_interval("R2", r2(actual, predicted[:, 0], weights))
    if levels:
        auroc, aupr = ranking(actual, predicted[:, 0], weights)
        measures |= with_interval("AUROC", auroc) | with_interval("AUPR", aupr)
    return measures
