"""A file's table of variants, kept on disk if it is long so that a scan's memory stays flat."""

import copy
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait.io.chromosomes import bare
from veritrait.runtime.spool import Spool

VARIANT_SCHEMA = pl.Schema(
    {"CHR": pl.String, "BP": pl.Int64, "SNP": pl.String, "A1": pl.String, "A2": pl.String}
)
PAGE = 100_000
HELD_PAGES = 10
"""Enough for an array's variants, which then never go to disk."""
TEXT_BYTES = 2**23


class VariantTable:
    """CHR, BP, SNP, A1 (the counted allele, ALT) and A2."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self.find_ids: Callable[[NDArray[np.uint32]], list[str]] | None = None
        """If the table comes from an index: reads the IDs that it lacks from the file itself."""
        self._renamed: Mapping[str, str] = {}
        self._spool: Spool | None = None
        self._held: list[pl.DataFrame] = []
        self._places: list[tuple[int, int]] = []
        self._latest = -1, VARIANT_SCHEMA.to_frame()
        sizes = [0]
        runs = []
        for page in (page for frame in frames for page in frame.iter_slices(PAGE)):
            self._store(page)
            sizes.append(len(page))
            runs += page["CHR"].rle().struct.unnest().rows()
        self._starts = np.cumsum(sizes)
        self._run_ends = np.cumsum([length for length, _ in runs])
        self._run_names: list[str] = [name for _, name in runs]

    def _store(self, page: pl.DataFrame) -> None:
        if len(self._held) < HELD_PAGES:
            self._held.append(page)
            return
        self._spool = self._spool or Spool()
        buffer = io.BytesIO()
        page.write_ipc_stream(buffer, compression="lz4", compat_level=pl.CompatLevel.oldest())
        self._places.append((self._spool.append(buffer.getbuffer()), buffer.tell()))

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def chromosomes(self) -> list[str]:
        return [self._renamed.get(name, name) for name in dict.fromkeys(self._run_names)]

    def chromosome_runs(self, rows: NDArray[np.uint32]) -> list[tuple[str, NDArray[np.uint32]]]:
        """Ascending `rows`, split where the chromosome changes."""
        ends = np.searchsorted(rows, self._run_ends.astype(rows.dtype))
        start = 0
        spans: list[tuple[str, int, int]] = []
        for name, end in zip(self._run_names, ends.tolist(), strict=True):
            if end > start:
                name = self._renamed.get(name, name)
                first = spans.pop()[1] if spans and spans[-1][0] == name else start
                spans.append((name, first, end))
                start = end
        return [(name, rows[first:end]) for name, first, end in spans]

    def rows_on(self, chromosome: str) -> NDArray[np.uint32]:
        runs = self.chromosome_runs(np.arange(len(self), dtype=np.uint32))
        return np.concatenate([rows for name, rows in runs if name == chromosome])

    def number_of(self, chromosome: str) -> str | None:
        """The number that stands for a chromosome such as X in the file, if one does."""
        written = (bare(old) for old, new in self._renamed.items() if new == chromosome)
        return next(filter(str.isdecimal, written), None)

    def renamed(self, chromosomes: Mapping[str, str]) -> Self:
        other = copy.copy(self)
        other._renamed = {x: chromosomes[self._renamed.get(x, x)] for x in set(self._run_names)}
        other._renamed = {old: new for old, new in other._renamed.items() if old != new}
        return other

    def _page(self, index: int) -> pl.DataFrame:
        latest, page = self._latest
        if index < len(self._held):
            page = self._held[index]
        elif index != latest and self._spool:
            page = pl.read_ipc_stream(self._spool.read(*self._places[index - len(self._held)]))
            self._latest = index, page
        return page.with_columns(pl.col("CHR").replace(self._renamed)) if self._renamed else page

    def pages(self, *, named: bool = True) -> Iterator[pl.DataFrame]:
        """Without `named`, IDs that an index lacks stay `.`, which spares reading the file."""
        for index, start in enumerate(self._starts[:-1].tolist() or [0]):
            page = self._page(index)
            rows = np.arange(start, start + len(page), dtype=np.uint32)
            yield self._named(page, rows) if named else page

    def _named(self, table: pl.DataFrame, rows: NDArray[np.uint32]) -> pl.DataFrame:
        if not self.find_ids or not len(places := (table["SNP"] == ".").arg_true().to_numpy()):
            return table
        return table.with_columns(table["SNP"].clone().scatter(places, self.find_ids(rows[places])))

    def take(self, rows: NDArray[np.uint32], *, named: bool = True) -> pl.DataFrame:
        """`rows` ascend."""
        cuts = np.searchsorted(rows, self._starts.astype(rows.dtype))
        pieces = []
        for index in np.flatnonzero(np.diff(cuts)).tolist():
            page = self._page(index)
            lines = rows[cuts[index] : cuts[index + 1]] - int(self._starts[index])
            is_run = lines[-1] - lines[0] + 1 == len(lines)
            pieces.append(page.slice(int(lines[0]), len(lines)) if is_run else page[lines])
        table = pl.concat(pieces, rechunk=True) if pieces else VARIANT_SCHEMA.to_frame()
        return self._named(table, rows) if named else table


def parse_variants(text: bytes) -> VariantTable:
    """The variant table that the Rust readers return."""
    schema = {name: VARIANT_SCHEMA[name] for name in ["CHR", "BP", "SNP", "A2", "A1"]}

    def frames() -> Iterator[pl.DataFrame]:
        stream = io.BytesIO(text)
        while lines := stream.read(TEXT_BYTES) + stream.readline():
            table = pl.read_csv(
                lines,
                has_header=False,
                separator="\t",
                schema=schema,
                quote_char=None,
                encoding="utf8-lossy",
            )
            yield table.select(VARIANT_SCHEMA.names())

    return VariantTable(frames())
