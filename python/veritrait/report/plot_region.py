"""Gathers what a regional plot shows: the window, its lead, and each variant's LD with that."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import TableLike
from veritrait.dataset.alleles import NoMatchError, match
from veritrait.dataset.filters import LEAST_OVERLAP
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import HUMAN, bare
from veritrait.io.sumstats import KEYS, Sumstats
from veritrait.loci.correlations import Reference
from veritrait.loci.nearest import genes_for
from veritrait.loci.neighbourhood import Window, r2_with
from veritrait.report.plot_inputs import PlotInputs, with_finite_p
from veritrait.report.region_figure import RegionalPlot
from veritrait.runtime import log

MOST_VARIANTS = 500_000
COLUMNS = [*KEYS, "REF", "LOG10P"]
NAME = pl.coalesce(pl.col("SNP").replace(".", None), pl.format("{}:{}", "CHR", "BP"))


def regional_plot(
    inputs: PlotInputs,
    region: str | None,
    locus: str | None,
    selection: Selection | None,
    gene_file: TableLike | None,
    threshold: float,
) -> RegionalPlot:
    first = next(iter(inputs.scans.values()))
    lead = None if locus is None else _find(first, locus, inputs)
    if lead is not None and region is None:
        window = _around(first, lead, inputs.sets)
    else:
        window = Window.parse(region or "")
        window = replace(window, chromosome=_spelt(window.chromosome, first, inputs))
    tables = {name: _rows(stats, window) for name, stats in inputs.scans.items()}
    if lead is None:
        lead = next(iter(tables.values())).top_k(1, by="LOG10P")
    elif lead.filter(window.holds).is_empty():
        raise InputError(f"--locus {locus} is at {lead['CHR'][0]}:{lead['BP'][0]}, not in {window}")
    linked = None if selection is None else _linked(selection, window, lead)
    sets = None if inputs.sets is None else inputs.sets.filter(window.holds)
    points = pl.concat(_points(name, rows, lead, linked, sets) for name, rows in tables.items())
    log.results(region=str(window), lead=lead.select(NAME).item())
    genes = None
    if gene_file is not None:
        genes = genes_for(gene_file, first.pages(["CHR", "BP"]), inputs.chr_set)
        genes = genes.filter(window.touches, "CODING")
    return RegionalPlot(window, points, inputs.colours, threshold, sets, genes)


def _spelt(chromosome: str, stats: Sumstats, inputs: PlotInputs) -> str:
    """23 is X, unless the scan has a chromosome 23."""
    if stats.flags(pl.col("CHR") == bare(chromosome)).any():
        return bare(chromosome)
    return (inputs.chr_set or HUMAN).spell(chromosome)


def _find(stats: Sumstats, locus: str, inputs: PlotInputs) -> pl.DataFrame:
    rows = stats.where(pl.col("SNP") == locus, COLUMNS)
    if rows.is_empty() and (site := re.fullmatch(r"([^:]+):(\d{1,15})(:.*)?", locus)):
        at_site = pl.col("BP") == int(site[2])
        rows = stats.where(at_site & (pl.col("CHR") == _spelt(site[1], stats, inputs)), COLUMNS)
    sites = rows.select("CHR", "BP").drop_nulls().unique().sort(pl.all())
    if sites.is_empty():
        raise InputError(
            f"--locus {locus}: {stats.label} has no variant with that ID or position; "
            "give one of its IDs, CHR:BP, or a --region"
        )
    if len(sites) > 1:
        raise InputError(
            f"--locus {locus}: {stats.label} has that ID at {len(sites):,} positions; "
            f"give one of them, as in --locus {sites['CHR'][0]}:{sites['BP'][0]}"
        )
    return rows.drop("ROW").drop_nulls(["CHR", "BP"]).top_k(1, by="LOG10P")


def _around(stats: Sumstats, lead: pl.DataFrame, sets: pl.DataFrame | None) -> Window:
    """It cuts no credible set in two."""
    chromosome, position = lead.select("CHR", "BP").row(0)
    positions = stats.where(pl.col("CHR") == chromosome, ["BP"])["BP"].drop_nulls()
    window = Window.around(chromosome, position, positions.to_numpy())
    if sets is None:
        return window
    members = sets.filter(window.holds.any().over("SET"), CHR=chromosome)
    return window.covering(members["BP"].to_numpy())


def _rows(stats: Sumstats, window: Window) -> pl.DataFrame:
    rows = np.flatnonzero(stats.flags(window.holds))
    if len(rows) > MOST_VARIANTS:
        raise InputError(
            f"{stats.label} has {len(rows):,} variants in {window}, and a regional plot takes "
            f"{MOST_VARIANTS:,}; give a narrower --region"
        )
    tested = stats.take(rows, COLUMNS).filter(pl.col("LOG10P").is_not_nan())
    if tested.is_empty():
        raise InputError(f"{stats.label} has no tested variant in {window}; check the region")
    return with_finite_p(tested, stats)


def _linked(selection: Selection, window: Window, lead: pl.DataFrame) -> pl.DataFrame:
    """The genotypes' variants in the window, each with its R2 with the lead."""
    span = pl.DataFrame({"CHR": [window.chromosome], "START": [window.start], "END": [window.end]})
    variants = Panel(selection, regions=span).variants
    if (pairs := _pairs(lead, variants)).is_empty():
        raise InputError(
            f"the genotypes lack the lead, {lead.select(NAME).item()}, among their "
            f"{len(variants):,} variants in {window}; check the genome build and the filters, "
            "or name another lead with --locus"
        )
    people = np.flatnonzero(selection.kept)
    reference = Reference.of(selection, people, np.ones((len(people), 1)))
    r2 = r2_with(reference, variants, pairs["ROW_reference"][0])
    return variants.with_columns(R2=pl.Series(r2, nan_to_null=True))


def _pairs(rows: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    try:
        with log.quietly():
            return match(rows, reference)
    except NoMatchError:
        return pl.DataFrame(schema={"ROW": pl.UInt32, "ROW_reference": pl.UInt32})


def _points(
    scan: str,
    rows: pl.DataFrame,
    lead: pl.DataFrame,
    linked: pl.DataFrame | None,
    sets: pl.DataFrame | None,
) -> pl.DataFrame:
    r2 = pl.Series([], dtype=pl.Float64).clear(len(rows))
    if linked is not None:
        pairs = _pairs(rows, linked)
        r2 = r2.scatter(pairs["ROW"], linked["R2"][pairs["ROW_reference"]])
        if len(pairs) < LEAST_OVERLAP * min(len(rows), len(linked)):
            raise InputError(
                f"only {len(pairs):,} of {scan}'s {len(rows):,} variants in the region are in the "
                "genotypes; check the genome build"
            )
        if unknown := r2.null_count():
            log.note(f"{unknown:,} variants of {scan} have no LD in the genotypes, and are grey.")
    is_lead = pl.int_range(pl.len()).is_in(_pairs(lead, rows)["ROW_reference"].implode())
    member = pl.lit(None, pl.String)
    if sets is not None:
        site = pl.format("{}:{}", "BP", NAME)
        owners = dict(sets.select(site, "SET").rows())
        member = site.replace_strict(owners, default=None, return_dtype=pl.String)
    return rows.select(
        pl.lit(scan).alias("SCAN"),
        "CHR",
        "BP",
        NAME,
        "LOG10P",
        R2=r2,
        IS_LEAD=is_lead,
        SET=member,
    )
