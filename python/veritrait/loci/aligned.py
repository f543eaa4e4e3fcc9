"""Summary statistics on the variants and alleles of an LD panel, read a window at a time."""

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Indices
from veritrait.dataset.alleles import (
    on_one_strand,
    partners_of,
    require_effect_alleles,
    require_overlap,
    side_by_side,
    signs,
)
from veritrait.dataset.panel import Panel
from veritrait.dataset.variant_ids import EVIDENCE, builds_differ
from veritrait.io.sumstats import Sumstats

STATISTICS = ["BETA", "Z", "LOG10P", "N"]


class Aligned:
    def __init__(self, stats: Sumstats, panel: Panel, least_overlap: float) -> None:
        require_effect_alleles(stats)
        if len(stats) and not stats.has("Z"):
            raise InputError(
                f"{stats.label} does not give the sign of each effect; fine-mapping needs BETA "
                "or OR with SE or P, or else Z"
            )
        self._stats = stats
        self._panel = panel
        self._partners = partners_of(stats, panel)
        matched = np.flatnonzero(self._partners >= 0)
        what = f"{stats.label} and the genotypes"
        require_overlap(len(matched), [stats, panel], what, least_overlap)
        self._one_strand = on_one_strand(self._pairs(matched[:: len(matched) // EVIDENCE + 1]))

    def _pairs(self, rows: Indices) -> pl.DataFrame:
        pairs = pl.DataFrame({"ROW": self._partners[rows], "ROW_reference": rows})
        return side_by_side(self._stats, self._panel, pairs)

    def rows_where(self, test: pl.Expr) -> Indices:
        """Of the panel."""
        return np.flatnonzero(np.append(self._stats.flags(test), False)[self._partners])

    def at(self, rows: Indices) -> pl.DataFrame:
        """The ROW and the `STATISTICS` of those of the panel's `rows` that have a Z."""
        pairs = self._pairs(rows[self._partners[rows] >= 0])
        sign = signs(pairs, one_strand=self._one_strand)
        found = pairs.select("ROW", *STATISTICS).with_columns(pl.col("BETA", "Z") * sign)
        return found.filter(pl.col("Z").is_finite())

    def unmatched(self, test: pl.Expr) -> pl.DataFrame:
        """CHR, BP and LOG10P of the rows that pass and are not in the panel."""
        passes = np.append(self._stats.flags(test), False)
        passes[self._partners] = False
        found = self._stats.take(np.flatnonzero(passes), ["CHR", "BP", "LOG10P"])
        is_elsewhere = len(found) and builds_differ(self._stats, self._panel, self._partners)
        return found.clear() if is_elsewhere else found
