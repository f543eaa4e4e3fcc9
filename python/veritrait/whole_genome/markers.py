"""The variants that stand for the genome."""

from dataclasses import replace

import numpy as np
import polars as pl

from veritrait.aliases import Flags
from veritrait.dataset.filters import QUALITY, Filters
from veritrait.dataset.panel import Panel, thin
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import AUTOSOMAL

SPARE = 4
"""Candidates read for each marker wanted, as most variants of an imputed panel are rare."""
COMMON = Filters(maf=QUALITY.maf)
MOST = 0.75


def common_variants(selection: Selection, most: int) -> pl.DataFrame:
    """Rows of a `Panel`: autosomal and common, spread over the genome, however badly called."""
    step = max(len(selection) // (SPARE * most), 1)
    while True:
        candidates = Panel(selection, screened=True, step=step).variants.filter(AUTOSOMAL)
        found = candidates.filter(passing(selection, candidates, COMMON))
        if len(found) >= most or step == 1:
            return thin(found, most)
        step = max(step // SPARE, 1)


def well_called(selection: Selection, variants: pl.DataFrame) -> pl.DataFrame:
    """Those with few missing calls, unless that would lose a quarter of the `variants`."""
    for geno in (QUALITY.geno, 0.5):
        passed = passing(selection, variants, Filters(geno=geno))
        if passed.sum() >= MOST * len(variants):
            return variants.filter(passed)
    return variants


def is_well_called(selection: Selection, variants: pl.DataFrame) -> bool:
    return bool(passing(selection, variants, Filters(geno=QUALITY.geno)).mean() >= MOST)


def passing(selection: Selection, variants: pl.DataFrame, filters: Filters) -> Flags:
    """Which rows of a `Panel`, in its order, pass the filters that read the genotypes."""
    passed = [np.zeros(0, bool)]
    for (at,), group in variants.partition_by("SEGMENT", as_dict=True).items():
        segment = replace(selection.segments[at], variants=group["SOURCE_ROW"].to_numpy())
        passed.append(segment.exclusions(filters, selection.resources) < 0)
    return np.concatenate(passed)
