"""Tables that may be too long to hold, and are worked on a page of rows at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait.aliases import Flags, Indices
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.shelf import Shelf, detached
from veritrait.runtime.spool import Spool

PAGE = 100_000
HELD = 1_000_000
"""Rows that stay in memory. That is enough for an array's variants."""
PART = 500_000
"""Rows that are joined or sorted at a time."""

type Columns = Sequence[str] | None
"""None is all of them."""
type RowNumbers = NDArray[np.integer[Any]]


class Paged(ABC):
    """A table that can be read any number of times."""

    starts: Indices
    """The first row of each page, and then the number of rows. There is at least one page."""
    columns: list[str]

    @abstractmethod
    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame: ...

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def is_short(self) -> bool:
        return len(self) <= HELD

    def pages(self, columns: Columns = None) -> Iterator[pl.DataFrame]:
        pages = (self.page(at, columns or self.columns) for at in range(len(self.starts) - 1))
        return pages if self.is_short else ahead(pages)

    def numbered(self, columns: Columns = None) -> Iterator[pl.DataFrame]:
        """The pages, with each row's number as ROW."""
        for start, page in zip(self.starts.tolist(), self.pages(columns), strict=False):
            yield page.with_row_index("ROW", start)

    def collect(self, columns: Columns = None) -> pl.DataFrame:
        return pl.concat(self.pages(columns), rechunk=True)

    def where(self, test: pl.Expr, columns: Columns = None) -> pl.DataFrame:
        """The rows that pass, with their ROW."""
        rows = np.flatnonzero(self.flags(test))
        return self.take(rows, columns).insert_column(0, pl.Series("ROW", rows, pl.UInt32))

    def flags(self, test: pl.Expr) -> Flags:
        """Whether each row passes."""
        pages = self.pages(list(dict.fromkeys(test.meta.root_names())))
        return np.concatenate([x.select(test.fill_null(False)).to_series() for x in pages])

    def has(self, column: str) -> bool:
        """Whether any cell of the column holds a value."""
        return any(page.to_series().count() for page in self.pages([column]))

    def take(self, rows: RowNumbers, columns: Columns = None) -> pl.DataFrame:
        """`rows` may come in any order. Each page is read once at most."""
        columns = columns or self.columns
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            places = np.empty_like(order)
            places[order] = np.arange(len(rows))
            return self.take(rows[order], columns)[places]
        cuts = np.searchsorted(rows, self.starts.astype(rows.dtype))
        pieces = [
            self._lines(at, rows[cuts[at] : cuts[at + 1]] - int(self.starts[at]), columns)
            for at in np.flatnonzero(np.diff(cuts)).tolist() or [0]
        ]
        return pl.concat(pieces, rechunk=True)

    def _lines(self, index: int, lines: RowNumbers, columns: Sequence[str]) -> pl.DataFrame:
        page = self.page(index, columns)
        if not self.is_short and 4 * len(lines) < len(page):
            return detached(page[lines])
        is_run = len(lines) and (np.diff(lines) == 1).all()
        return page.slice(int(lines[0]), len(lines)) if is_run else page[lines]

    def held_if_short(self, columns: Columns = None) -> Paged:
        """For a table that will be read many times."""
        return Whole(self.collect(columns)) if self.is_short else self

    def fingerprint(self) -> list[str]:
        """For a `digest`."""
        return [*map(digest, self.pages())]

    def only(self, kept: Flags) -> Paged:
        if kept.all():
            return self
        return Whole(self.collect().filter(kept)) if self.is_short else _Kept(self, kept)


class Whole(Paged):
    """A frame in memory, as one page."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.starts = np.array([0, len(frame)])
        self.columns = frame.columns

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        return self._frame[list(columns)]

    def take(self, rows: RowNumbers, columns: Columns = None) -> pl.DataFrame:
        return self.page(0, columns or self.columns)[rows]


def paged(table: pl.DataFrame | Paged) -> Paged:
    return table if isinstance(table, Paged) else Whole(table)


class _Kept(Paged):
    def __init__(self, table: Paged, kept: Flags) -> None:
        self._table = table
        self._kept = np.split(kept, table.starts[1:-1])
        self.starts = np.cumsum([0, *map(np.count_nonzero, self._kept)])
        self.columns = table.columns

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        return self._table.page(index, columns).filter(self._kept[index])

    def has(self, column: str) -> bool:
        return self._table.has(column) and super().has(column)


class Pages(Paged):
    """Stores one or more frames of one schema: in memory, or in TMPDIR once they are long."""

    def __init__(self, frames: Iterable[pl.DataFrame] = ()) -> None:
        self._held: list[pl.DataFrame] = []
        self._shelf: Shelf | None = None
        self.starts = np.zeros(1, np.int64)
        for frame in frames:
            self.append(frame)

    def append(self, frame: pl.DataFrame) -> None:
        self.columns = frame.columns
        pages = list(frame.iter_slices(PAGE)) or [frame]
        self._held += pages
        self.starts = np.append(self.starts, len(self) + np.cumsum([*map(len, pages)]))
        if not self.is_short:
            self._shelf = self._shelf or Shelf(frame.schema, Spool())
            while self._held:
                self._shelf.put(self._held.pop(0))

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        return self._shelf.get(index, columns) if self._shelf else self._held[index][list(columns)]

    def has(self, column: str) -> bool:
        return self._shelf.has(column) if self._shelf else super().has(column)


def ahead[T](frames: Iterable[T]) -> Iterator[T]:
    """Makes each frame while the last is being used, if there are many and a thread to spare."""
    frames = iter(frames)
    yield from itertools.islice(frames, 2 if pl.thread_pool_size() > 1 else None)
    if (frame := next(frames, None)) is None:
        return
    with log.thread_pool(1) as pool:
        while frame is not None:
            pending = pool.submit(next, frames, None)
            yield frame
            frame = pending.result()


def blocks(rows: int) -> Iterator[slice]:
    """NumPy makes 8-byte copies of indices, so long arrays are worked on in these slices."""
    return (slice(start, min(start + PART, rows)) for start in range(0, rows or 1, PART))


@contextmanager
def drops_summed() -> Iterator[None]:
    """For work on many pages: logs each reason for dropping rows once, with its total."""
    with log.quietly() as record:
        yield
    for reason, count in record.dropped.items():
        log.drop(reason, count)
