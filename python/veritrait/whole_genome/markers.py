"""The variants that stand for the genome, chosen and held in memory."""

from dataclasses import replace

import polars as pl

from veritrait.dataset.filters import QUALITY
from veritrait.dataset.panel import Panel, thin
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import AUTOSOMAL

SPARE = 4
"""Candidates read for each marker wanted, as most variants of an imputed panel are rare."""


def common_variants(selection: Selection, most: int) -> pl.DataFrame:
    """Rows of a `Panel`: autosomal, common and well called, spread over the genome."""
    step = max(len(selection) // (SPARE * most), 1)
    while True:
        candidates = Panel(selection, screened=True, step=step).variants.filter(AUTOSOMAL)
        passed = [candidates.clear()]
        for (at,), group in candidates.partition_by("SEGMENT", as_dict=True).items():
            segment = replace(selection.segments[at], variants=group["SOURCE_ROW"].to_numpy())
            passed.append(group.filter(segment.exclusions(QUALITY, selection.resources) < 0))
        if len(found := pl.concat(passed)) >= most or step == 1:
            return thin(found, most)
        step = max(step // SPARE, 1)
