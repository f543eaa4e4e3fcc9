"""Summary statistics in the dialects of the common GWAS programs and consortia."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from veritrait.aliases import TableLike
from veritrait.io.chromosomes import ChromosomeSet
from veritrait.io.sumstats.cells import read_cells, require
from veritrait.io.sumstats.derived import GIVEN
from veritrait.io.sumstats.draft import Draft, Finished
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.layout import SIGNIFICANCE, Layout, open_layout
from veritrait.io.sumstats.repeats import distinct
from veritrait.io.sumstats.rows import NAMELESS, OneAnalysis, without
from veritrait.runtime.command import command
from veritrait.runtime.pages import Columns, Paged, RowNumbers

KEYS = ["CHR", "BP", "SNP", "A1", "A2"]
COLUMNS = [*KEYS, "EAF", "N", "BETA", "SE", "Z", "P", "LOG10P", "INFO"]
EXTRAS = ["REF", "MAF", "N_EFFECTIVE"]
"""N_EFFECTIVE is null unless it stands in for N."""


@command
def read_sumstats(source: TableLike, *, fields: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Reads the results of a GWAS program, consortium or catalogue, recognised by the header.

    Args:
        source: A file or a data frame.
        fields: The file's name for any of the columns below, or for OR or LNP. It beats a guess,
            and an empty name leaves that column unread.

    Returns:
        CHR, BP, SNP, A1 (the effect allele), A2, EAF, N, BETA (a log odds ratio for a binary
        trait), SE, Z, P, LOG10P (-log10 P, exact where P underflows) and INFO. What the file
        does not give, and cannot be derived, is null.
    """
    return open_sumstats(source, fields or {}).collect(COLUMNS)


class Sumstats(Paged):
    """A table of `COLUMNS` and `EXTRAS` that has passed every check."""

    def __init__(self, rows: Paged, label: str) -> None:
        self._rows = rows
        self.label = label
        self.starts = rows.starts
        self.columns = [*COLUMNS, *EXTRAS]

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        return self._rows.page(index, columns)

    def take(self, rows: RowNumbers, columns: Columns = None) -> pl.DataFrame:
        return self._rows.take(rows, columns or self.columns)

    def has(self, column: str) -> bool:
        return self._rows.has(column)


def open_sumstats(
    source: TableLike,
    fields: Mapping[str, str] | Fields,
    chr_set: ChromosomeSet | None = None,
    *,
    with_p: bool = True,
) -> Sumstats:
    """Parses the table once, in flat memory. Without `with_p`, no P is derived from Z."""
    fields = fields if isinstance(fields, Fields) else Fields(fields)
    layout = open_layout(source, fields, "the summary statistics")
    draft = Draft(_rows(layout, chr_set), chr_set)
    finished = Finished(draft, draft.scales(layout, with_p=with_p)).held_if_short()
    rows = distinct(finished, layout.table, KEYS, COLUMNS[len(KEYS) :], ["SITE"])
    return Sumstats(rows, layout.table.label)


def _rows(layout: Layout, chr_set: ChromosomeSet | None) -> Iterator[pl.DataFrame]:
    analysis = OneAnalysis(layout, ["TEST", "MODEL"])
    for at, (_, frame) in enumerate(read_cells(layout, chr_set)):
        if at == 0:
            require(layout, frame, "P values", *SIGNIFICANCE, "Z", "BETA SE", "OR SE", "L95 U95")
        frame = analysis.rows_of(frame)
        frame = without(frame, NAMELESS, "rows of summary statistics without an ID or a position")
        yield frame[["LINE", *KEYS, "EAF", "INFO", "REF", "MAF", *GIVEN]]
    analysis.check()


def open_studies(
    sources: Sequence[TableLike],
    fields: Mapping[str, str] | None,
    chr_set: ChromosomeSet | None = None,
) -> list[Sumstats]:
    """Each of `fields` applies to the tables that have such a column."""
    with Fields(fields, shared=True) as shared:
        return [open_sumstats(source, shared, chr_set) for source in sources]


def load_studies(
    sources: Sequence[TableLike],
    fields: Mapping[str, str] | None,
    chr_set: ChromosomeSet | None = None,
) -> list[pl.DataFrame]:
    """All of `open_studies`, in memory."""
    return [study.collect() for study in open_studies(sources, fields, chr_set)]
