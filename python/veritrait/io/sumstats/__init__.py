"""Summary statistics in the dialects of the common GWAS programs and consortia."""

from collections.abc import Mapping, Sequence

import polars as pl

from veritrait.aliases import TableLike
from veritrait.io.chromosomes import ChromosomeSet
from veritrait.io.sumstats.cells import read_cells, require
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.layout import SIGNIFICANCE, open_layout
from veritrait.io.sumstats.rows import NAMELESS, additive, distinct, one_analysis, without
from veritrait.io.sumstats.scales import with_statistics
from veritrait.runtime.command import command

KEYS = ["CHR", "BP", "SNP", "A1", "A2"]
COLUMNS = [*KEYS, "EAF", "N", "BETA", "SE", "Z", "P", "LOG10P", "INFO"]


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
    return load_sumstats(source, fields or {}).select(COLUMNS)


def load_sumstats(
    source: TableLike,
    fields: Mapping[str, str] | Fields,
    chr_set: ChromosomeSet | None = None,
    *,
    with_p: bool = True,
) -> pl.DataFrame:
    """`COLUMNS`; and REF, MAF, and N_EFFECTIVE, which is null unless it stands in for N."""
    fields = fields if isinstance(fields, Fields) else Fields(fields)
    layout = open_layout(source, fields, "the summary statistics")
    frame = read_cells(layout, chr_set)
    require(layout, frame, "P values", *SIGNIFICANCE, "Z", "BETA SE", "OR SE", "L95 U95")
    frame = additive(one_analysis(frame, layout), layout, ["TEST", "MODEL"])
    frame = without(frame, NAMELESS, "rows of summary statistics without an ID or a position")
    frame = with_statistics(frame, layout, with_p=with_p)
    frame = distinct(frame, layout.table, KEYS, COLUMNS[len(KEYS) :])
    return frame.select(*COLUMNS, "REF", "MAF", "N_EFFECTIVE")


def load_studies(
    sources: Sequence[TableLike],
    fields: Mapping[str, str] | None,
    chr_set: ChromosomeSet | None = None,
) -> list[pl.DataFrame]:
    """Each of `fields` applies to the tables that have such a column."""
    with Fields(fields, shared=True) as shared:
        return [load_sumstats(source, shared, chr_set) for source in sources]
