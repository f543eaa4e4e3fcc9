"""The variants that pass every filter, as one table."""

from dataclasses import replace

import numpy as np
import polars as pl

from veritrait.dataset.selection import Selection
from veritrait.runtime.shards import Shard


class Panel:
    """`screened` spares a pass over the genotypes, for statistics that passed the same filters.

    With `step`, only every so many variants are looked at.
    """

    def __init__(self, selection: Selection, *, screened: bool = False, step: int = 1) -> None:
        self.segments = selection.segments
        self.resources = selection.resources
        self.chr_set = selection.chr_set
        tables = []
        for at, segment in enumerate(selection.segments):
            rows = np.ascontiguousarray(segment.variants[::step])
            if selection.filters.needs_genotypes and not screened:
                rows = rows[selection.passing(replace(segment, variants=rows))]
            table = segment.part.variants.take(rows)
            tables.append(table.with_columns(SEGMENT=at, SOURCE_ROW=rows))
        self.variants = pl.concat(tables)
        """With each one's SEGMENT of the selection, and its SOURCE_ROW in that segment's file."""


def by_chromosome(variants: pl.DataFrame, shard: Shard) -> list[tuple[int, pl.DataFrame]]:
    """A shard's chromosomes among rows of a `Panel`, each with its SEGMENT."""
    groups = variants.partition_by("SEGMENT", "CHR")
    return [(group["SEGMENT"][0], group) for group in groups[shard.span(len(groups))]]


def thin(variants: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows, evenly spaced."""
    if len(variants) <= most:
        return variants
    return variants[np.linspace(0, len(variants) - 1, most).astype(int)]
