"""Genotypes as floats, a few variants at a time, for work that the integer kernel cannot do."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait.aliases import Floats, Indices
from veritrait.dataset.matrix import pieces_of
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection

TILE = 127
"""A prime, so that variants at a regular spacing take every slot in turn."""
BLOCK = 512


class Tile:
    """`TILE` slots by `Selection.people`, with NaN for an empty slot or a person who is not kept.

    BLAS rounds by a product's shape and a row's place in it. A variant's slot is therefore fixed by
    its row in the file, so that its result does not depend on where a shard or a batch ends.
    """

    def __init__(self, segment: Segment, rows: NDArray[np.uint32], people: int) -> None:
        self.dosages = np.full((TILE, people), np.nan)
        read = segment.part.source.read(rows, 1)
        self.dosages[rows[:, None] % TILE, segment.people[segment.kept]] = read[:, segment.kept]
        self._results: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """For work that several traits share."""
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result


def tile_numbers(rows: NDArray[np.uint32]) -> Indices:
    """Deals a file's `rows` into as few tiles as their slots allow."""
    slots = pl.DataFrame({"SLOT": rows % TILE})
    return slots.select(pl.int_range(pl.len()).over("SLOT")).to_series().to_numpy()


def read_panel(selection: Selection, variants: pl.DataFrame, people: Indices) -> Iterator[Floats]:
    """Blocks of a `Panel`'s rows by rows of `selection.people`. Anyone whom a file lacks is NaN."""
    for source, rows, places in pieces_of(selection, variants, people):
        for start in range(0, len(rows), BLOCK):
            dosages = source.read(rows[start : start + BLOCK], selection.resources.threads)
            if not np.array_equal(places, np.arange(dosages.shape[1])):
                dosages = dosages.take(places, 1)
                dosages[:, places < 0] = np.nan
            yield dosages


def centred(dosages: Floats) -> Floats:
    """Each variant less its mean, with 0 for a missing call."""
    called = ~np.isnan(dosages)
    filled = np.where(called, dosages, 0)
    filled -= (filled.sum(axis=1) / np.maximum(called.sum(axis=1), 1))[:, None]
    return np.asarray(filled * called)
