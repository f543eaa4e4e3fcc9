"""The variants that pass every filter, as one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait.aliases import Flags, Indices
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.runtime import pages
from veritrait.runtime.pages import Paged, RowNumbers

PLACING = ["SEGMENT", "SOURCE_ROW"]
"""A variant's segment of the selection, and its row in that segment's file."""


@dataclass(frozen=True)
class Chromosome:
    """What one segment has of a chromosome."""

    name: str
    at: int
    """The segment's number in the selection."""
    segment: Segment
    """With only the panel's variants on this chromosome."""
    spans: list[range]
    """Their rows in the panel."""

    @property
    def rows(self) -> NDArray[np.uint32]:
        return np.concatenate([np.arange(x.start, x.stop, dtype=np.uint32) for x in self.spans])

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.segment.part.variants.take(self.segment.variants, columns=columns)


class Panel(Paged):
    """CHR, BP, SNP, A1, A2 and `PLACING`. It holds only row numbers until rows are asked for."""

    def __init__(
        self,
        selection: Selection,
        *,
        screened: bool = False,
        step: int = 1,
        places: RowNumbers | None = None,
        regions: pl.DataFrame | None = None,
    ) -> None:
        """Each of `step`, `places` and `regions` narrows it before any genotype is read.

        Args:
            screened: Spares a pass over the genotypes, for statistics that passed the same filters.
            step: Only every so many variants.
            places: Only these, ascending. A place counts through the selection's segments.
            regions: Only those in a row's CHR, from START to END.
        """
        self.segments = selection.segments
        self.resources = selection.resources
        self.chr_set = selection.chr_set
        self.columns = [*VARIANT_SCHEMA, *PLACING]
        self._firsts = np.cumsum([0, *(len(segment.variants) for segment in self.segments)])
        self._rows: list[NDArray[np.uint32]] = []
        for at, segment in enumerate(self.segments):
            rows = segment.variants
            if places is not None:
                start, end = np.searchsorted(places, self._firsts[at : at + 2])
                rows = rows[places[start:end] - self._firsts[at]]
            rows = np.ascontiguousarray(rows[::step])
            if regions is not None:
                rows = _inside(replace(segment, variants=rows), regions)
            if selection.filters.needs_genotypes and not screened:
                rows = rows[selection.passing(replace(segment, variants=rows))]
            self._rows.append(rows)
        is_short = sum(map(len, self._rows)) <= pages.HELD
        size = pages.HELD if is_short else pages.PAGE
        self._pages = [
            (at, rows[start : start + size])
            for at, rows in enumerate(self._rows)
            for start in range(0, len(rows), size)
        ] or [(0, self._rows[0])]
        self.starts = np.cumsum([0, *(len(rows) for _, rows in self._pages)])

    @cached_property
    def variants(self) -> pl.DataFrame:
        """The whole table, in memory."""
        return self.collect()

    @cached_property
    def places(self) -> Indices:
        """Of each row."""
        segments = zip(self._firsts, self.segments, self._rows, strict=False)
        return np.concatenate([at + x.variants.searchsorted(rows) for at, x, rows in segments])

    def rows_at(self, places: RowNumbers) -> Indices:
        """The row of each of these places, or -1."""
        if len(self) == self._firsts[-1]:
            return places.astype(np.int64)
        rows = self.places.searchsorted(places)
        return np.where(np.append(self.places, -1)[rows] == places, rows, -1)

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        return self._read(*self._pages[index], columns)

    def _lines(self, index: int, lines: RowNumbers, columns: Sequence[str]) -> pl.DataFrame:
        at, rows = self._pages[index]
        return self._read(at, rows[lines], columns)

    def _read(self, at: int, rows: NDArray[np.uint32], columns: Sequence[str]) -> pl.DataFrame:
        if not (stored := [name for name in columns if name not in PLACING]):
            return pl.DataFrame({"SOURCE_ROW": rows}).with_columns(SEGMENT=at)[list(columns)]
        table = self.segments[at].part.variants.take(rows, columns=stored)
        if set(columns) & set(PLACING):
            table = table.with_columns(SEGMENT=at, SOURCE_ROW=rows)
        return table[list(columns)]

    def chromosomes(self) -> list[Chromosome]:
        found = []
        start = 0
        for at, (segment, rows) in enumerate(zip(self.segments, self._rows, strict=True)):
            spans: dict[str, list[range]] = {}
            runs: dict[str, list[NDArray[np.uint32]]] = {}
            for name, run in segment.part.variants.chromosome_runs(rows):
                spans.setdefault(name, []).append(range(start, start + len(run)))
                runs.setdefault(name, []).append(run)
                start += len(run)
            for name, pieces in runs.items():
                variants = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
                found.append(Chromosome(name, at, replace(segment, variants=variants), spans[name]))
        return found


def _inside(segment: Segment, regions: pl.DataFrame) -> NDArray[np.uint32]:
    table = segment.part.variants
    found = [segment.variants[:0]]
    for name, rows in table.chromosome_runs(segment.variants):
        if len(spans := regions.filter(CHR=name)):
            positions = table.take(rows, columns=["BP"])["BP"].to_numpy()
            found.append(rows[covered(positions, *spans[["START", "END"]].to_numpy().T)])
    return np.concatenate(found)


def covered(positions: Indices, starts: Indices, ends: Indices) -> Flags:
    """Whether each position is in one or more of the spans, ends included."""
    order = np.argsort(starts)
    reach = np.maximum.accumulate(ends[order])
    last = np.searchsorted(starts[order], positions, "right") - 1
    return np.asarray((last >= 0) & (positions <= reach[last]))


def thin(variants: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows, evenly spaced."""
    if len(variants) <= most:
        return variants
    return variants[np.linspace(0, len(variants) - 1, most).astype(int)]
