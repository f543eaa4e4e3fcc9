"""A target's scans on disk, which are read a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from veritrait.association.biomarkers import SPACED
from veritrait.correction.analyses import ANALYSES, Scans, table_columns
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.runtime.page_files import PageFiles, append_page
from veritrait.runtime.pages import Paged
from veritrait.statistics.spacing import stride


def append_scans(path: Path, scans: Scans) -> None:
    append_page(path, scans.frame.drop("strongest"))


@dataclass(frozen=True)
class StoredScans:
    files: PageFiles
    """With the columns of `Scans`, but for "strongest"."""

    def table(self, analysis: str) -> StoredTable:
        return StoredTable(self.files, analysis)

    def rows(self, rows: pl.Series) -> SomeScans:
        """Reading them costs a pass over the files, so ask for all at once."""
        rows = rows.unique().sort()
        return SomeScans(Scans(self.files.take(rows.to_numpy())), rows)

    def spaced(self) -> dict[str, pl.DataFrame]:
        """Each scan's BETA and SE at evenly spaced variants: enough for any median."""
        step = stride(len(self.files), SPACED)
        columns = [f"{analysis} {name}" for analysis in ANALYSES for name in ("BETA", "SE")]
        pages = zip(self.files.starts.tolist(), self.files.pages(columns), strict=False)
        sample = pl.concat(page.gather_every(step, -start % step) for start, page in pages)
        return {x: sample.select(BETA=f"{x} BETA", SE=f"{x} SE") for x in ANALYSES}


@dataclass(frozen=True)
class SomeScans:
    """A few rows, which keep their numbers."""

    scans: Scans
    numbers: pl.Series

    def places_of(self, rows: pl.Series) -> pl.Series:
        return self.numbers.search_sorted(rows)

    def at(self, rows: pl.Series) -> Scans:
        return self.scans.rows(self.places_of(rows))


class StoredTable(Paged):
    """One analysis's association table, with PLACE."""

    def __init__(self, files: PageFiles, analysis: str) -> None:
        self._files = files
        self._stored = table_columns(files.columns, analysis)
        self.columns = list(self._stored)
        self.starts = files.starts

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        page = self._files.page(index, [self._stored[name] for name in columns])
        page.columns = list(columns)
        return page

    @property
    def reported(self) -> list[str]:
        """The columns that users see."""
        return [name for name in self.columns if name != "PLACE"]

    @property
    def results(self) -> list[str]:
        """Those of them that differ between the analyses."""
        return [name for name in self.reported if name not in VARIANT_SCHEMA]

    def lazy(self) -> pl.LazyFrame:
        def read(
            columns: list[str] | None, test: pl.Expr | None, most: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            left = len(self) if most is None else most
            for page in self.pages(columns or self.reported):
                page = page.head(left)
                yield page if test is None else page.filter(test)
                if not (left := left - len(page)):
                    return

        return register_io_source(read, schema=lambda: self.page(0, self.reported).schema)
