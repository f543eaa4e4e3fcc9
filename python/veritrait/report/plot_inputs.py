"""The tables that `plot` is given, sorted into scans, credible sets and loci."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Names, TableLike
from veritrait.io.chromosomes import ChromosomeSet, standardise
from veritrait.io.names import as_list
from veritrait.io.sumstats import Sumstats, open_sumstats
from veritrait.io.sumstats.fields import Fields
from veritrait.io.tables import Table
from veritrait.report.outline import FINITE, LOG10P_OF_ZERO
from veritrait.report.style import ANALYSIS_COLOURS, PALETTE
from veritrait.runtime import log

MOST_SCANS = 8
SETS = pl.Schema({"CHR": pl.String, "BP": pl.Int64, "SNP": pl.String, "SET": pl.String})
SETS["PIP"] = pl.Float64()
LOCI = pl.Schema({"CHR": pl.String, "BP": pl.Int64, "VERDICT": pl.String})
ENDINGS = re.compile(r"(?i)(\.(gz|bgz|zst|bz2|xz|zip|tsv|txt|csv|parquet|pq|sumstats))+$")


@dataclass(frozen=True)
class PlotInputs:
    scans: dict[str, Sumstats]
    colours: dict[str, str]
    sets: pl.DataFrame | None
    loci: pl.DataFrame
    chr_set: ChromosomeSet | None

    def loci_in(self, scan: str) -> pl.DataFrame:
        """The loci, each with its LOG10P in that scan."""
        if self.loci.is_empty():
            return self.loci.with_columns(LOG10P=pl.lit(None, pl.Float64))
        at_a_lead = pl.col("BP").is_in(self.loci["BP"].implode())
        rows = self.scans[scan].where(at_a_lead, ["CHR", "BP", "LOG10P"]).drop_nulls()
        rows = rows.with_columns(FINITE)
        return self.loci.join(rows.group_by("CHR", "BP").agg(pl.max("LOG10P")), ["CHR", "BP"])


def open_inputs(
    stats: TableLike | Sequence[TableLike],
    names: Names | None,
    fields: Mapping[str, str] | None,
    chr_set: ChromosomeSet | None,
    needs_positions: bool,
) -> PlotInputs:
    sources: list[TableLike] = list(stats) if isinstance(stats, list | tuple) else [stats]
    scans = []
    sets = []
    loci = [pl.DataFrame(schema=LOCI)]
    for source in sources:
        if (found := _read_if_ours(source, SETS, chr_set)) is not None:
            sets.append(found)
        elif (found := _read_if_ours(source, LOCI, chr_set)) is not None:
            loci.append(found)
        else:
            scans.append(source)
    if not 1 <= len(scans) <= MOST_SCANS or len(sets) > 1:
        raise InputError(
            f"there are {len(scans)} tables of summary statistics and {len(sets)} of credible "
            f"sets; a plot takes 1 to {MOST_SCANS} of the first kind, and one of the second at most"
        )
    labels = _given_names(names, len(scans)) if names else _names_of(scans)
    with Fields(fields, shared=True) as shared:
        opened = [open_sumstats(source, shared, chr_set) for source in scans]
    for table in opened:
        _check(table, needs_positions)
    return PlotInputs(
        scans=dict(zip(labels, opened, strict=True)),
        colours=_colours(labels),
        sets=sets[0] if sets else None,
        loci=pl.concat(loci),
        chr_set=chr_set,
    )


def _read_if_ours(
    source: TableLike, schema: pl.Schema, chr_set: ChromosomeSet | None
) -> pl.DataFrame | None:
    table = Table(source)
    if not set(schema) <= set(table.names):
        return None
    text = [name for name, kind in schema.items() if kind == pl.String]
    cells = table.read(schema.names(), text=text)
    numbers = [table.strict_numbers(cells[name]) for name in schema if name not in text]
    cells = cells.with_columns(*numbers, standardise(cells["CHR"], chr_set))
    return cells.cast(schema).drop_nulls()


def _check(stats: Sumstats, needs_positions: bool) -> None:
    if not stats.has("LOG10P"):
        raise InputError(f"{stats.label} has no variant with a P value, so nothing can be drawn")
    if needs_positions and not (stats.has("CHR") and stats.has("BP")):
        raise InputError(
            f"{stats.label} gives no chromosomes and positions; name their columns, as in "
            "--field CHR=chrom --field BP=pos, or draw only --kind qq"
        )


def with_finite_p(rows: pl.DataFrame, stats: Sumstats) -> pl.DataFrame:
    if rows["LOG10P"].is_infinite().any():
        log.warn(f"{stats.label} has P values of 0, which are drawn at 1e-{LOG10P_OF_ZERO}.")
    return rows.with_columns(FINITE)


def _given_names(names: Names, count: int) -> list[str]:
    labels = as_list(names)
    if len(set(labels)) != count or len(labels) != count:
        raise InputError(f"--names has {', '.join(labels)}; give {count}, all different")
    return labels


def _names_of(sources: list[TableLike]) -> list[str]:
    """The files' names, or else their paths, or else numbers: whichever tells them apart."""
    paths = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    for names in ([Path(path).name for path in paths], paths):
        labels = [ENDINGS.sub("", name) for name in names]
        if len(set(labels)) == len(sources):
            return labels
    return [f"Scan {number}" for number in range(1, len(sources) + 1)]


def _colours(labels: list[str]) -> dict[str, str]:
    """A study's scans keep the colours that they have in its report."""
    usual = [ANALYSIS_COLOURS.get(label.lower().rpartition(".")[2]) for label in labels]
    if len(set(usual) - {None}) == len(labels):
        return {label: str(colour) for label, colour in zip(labels, usual, strict=True)}
    return dict(zip(labels, cycle(PALETTE)))
