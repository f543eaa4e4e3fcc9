"""The variants that stand for the genome, chosen and held in memory."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.io.filters import Filters
from veritrait.io.panel import Panel
from veritrait.io.resources import available_mebibytes
from veritrait.io.selection import Selection
from veritrait.io.types import Indices

Singles = NDArray[np.float32]
QUALITY = Filters(maf=0.01, geno=0.1)
SPARE = 4
"""Candidates read for each marker wanted, as most variants of an imputed panel are rare."""


@dataclass(frozen=True)
class Markers:
    matrix: _core.GenotypeMatrix
    """Standardised genotypes Z, samples by variants."""
    variants: pl.DataFrame

    def times(self, x: Singles, weights: Singles | float) -> Singles:
        """Z diag(weights) Z' x, where `weights` may differ between the columns of `x`."""
        return self.matrix.over_variants(self.matrix.over_samples(x) * weights)


def thin(variants: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows, evenly spaced."""
    if len(variants) <= most:
        return variants
    return variants[np.linspace(0, len(variants) - 1, most).astype(int)]


def common_variants(selection: Selection, most: int) -> pl.DataFrame:
    """Rows of a `Panel`: autosomal, common and well called, spread over the genome."""
    record, step = selection.record, max(len(selection) // (SPARE * most), 1)
    while True:
        candidates = Panel(selection, screened=True, step=step).variants.filter(AUTOSOMAL)
        passed = [candidates.clear()]
        for (at,), group in candidates.partition_by("SEGMENT", as_dict=True).items():
            segment = replace(selection.segments[at], variants=group["SOURCE_ROW"].to_numpy())
            passed.append(group.filter(segment.exclusions(QUALITY, record) < 0))
        if len(found := pl.concat(passed)) >= most or step == 1:
            return thin(found, most)
        step = max(step // SPARE, 1)


def hold(
    selection: Selection, variants: pl.DataFrame, people: Indices, *, fill: bool = True
) -> Markers:
    """`variants` are rows of a `Panel`, and `people` rows of `selection.people`."""
    needed = len(variants) * len(people) / 2
    if needed > (memory := available_mebibytes() * 2**20):
        raise InputError(
            f"holding {len(variants):,} variants of {len(people):,} samples takes "
            f"{needed / 2**30:.0f} GiB, and this machine has {memory / 2**30:.0f}; "
            "use fewer variants"
        )
    pieces, record = [], selection.record
    for (at,), group in variants.partition_by("SEGMENT", as_dict=True).items():
        segment, places = selection.segments[at], np.full(len(selection.people), -1)
        places[segment.people] = np.arange(len(segment.people))
        pieces.append((segment.part.source, group["SOURCE_ROW"].to_numpy(), places[people]))
    advance = record.stage("Loading genotypes", len(variants))
    return Markers(_core.GenotypeMatrix(pieces, fill, record.threads, advance), variants)
