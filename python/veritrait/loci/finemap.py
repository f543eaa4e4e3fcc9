"""`finemap`: which variants could be the causal ones."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, Indices, Names, Progress, TableLike
from veritrait.dataset.columns import Columns
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import LEAST_OVERLAP, Filters
from veritrait.dataset.panel import Panel
from veritrait.dataset.phenotypes import Phenotypes, Sheet, analysed
from veritrait.dataset.selection import Selection
from veritrait.io.sumstats import open_studies
from veritrait.io.writers import write_result
from veritrait.loci.aligned import Aligned
from veritrait.loci.clump import Clumping, find_leads, log10_threshold
from veritrait.loci.correlations import Reference
from veritrait.loci.credible import (
    COVERAGE,
    MOST_SIGNALS,
    SCHEMA,
    numbered,
)
from veritrait.loci.mapped import WITH_SCHEMA, Settings, map_locus, report_loci
from veritrait.loci.nearest import genes_of, with_nearest
from veritrait.loci.windows import NOTABLE_Z, find_windows, rows_in
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.pages import drops_summed
from veritrait.runtime.resources import Resources
from veritrait.statistics.regression import basis

LEAST_PEOPLE = 20


@command
def finemap(
    genotypes: GenotypesLike,
    stats: TableLike,
    *,
    with_: TableLike | None = None,
    error_correlation: float = 0.0,
    genes: TableLike | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    clumping: Clumping = Clumping(),
    max_signals: int = MOST_SIGNALS,
    coverage: float = COVERAGE,
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Finds SuSiE's credible sets at each significant locus.

    A locus reaches `clumping.kb` beyond its clumps' index variants, and further where their LD
    does. If `filters` has both `from_bp` and `to_bp`, that range is the one locus.

    Args:
        genotypes: The LD panel; at best, the people who were scanned.
        stats: Summary statistics in any dialect that `read_sumstats` takes.
        with_: A second trait's statistics, to colocalise with each set.
        error_correlation: Between the two scans: the traits' correlation, if in the same people.
        genes: A GTF, GFF3 or BED file, to name each variant's nearest gene.
        covar: The scan's covariates, which the LD is then adjusted for.
        max_signals: The most causal variants in one locus.
        coverage: The chance that a set holds a causal variant.
        min_overlap: Stop if a smaller share of the variants match.
        out: A TSV file to write, with a record in `OUT.json`.

    Returns:
        A row for each member of a set: its LOCUS, SET, CHR, BP, SNP, PIP (the chance that it is
        causal), BETA, LOG10P, A1 and A2; the set's SIZE and PURITY (the least |r| within it); and
        the locus's START, END and STATUS. `with_` adds that trait's WITH_BETA and WITH_LOG10P,
        the lead WITH_SNP of its set that is likeliest to be shared, and coloc's PP_H0 to PP_H4.
        `genes` adds GENE and GENE_DISTANCE.
    """
    settings = Settings(max_signals, coverage, error_correlation)
    selection = Selection(genotypes, filters, Resources.of(threads, progress))
    reference = _reference(selection, covar, covar_name, columns)
    if genes is not None:
        genes = genes_of(genes, selection)
    studies = open_studies([stats] if with_ is None else [stats, with_], fields, selection.chr_set)
    panel = Panel(selection)
    first, *others = (Aligned(study, panel, min_overlap) for study in studies)
    absent = first.unmatched(pl.col("LOG10P") >= log10_threshold(clumping.p1))
    windows = list(_windows(reference, panel, first, clumping))
    advance = selection.resources.stage("Fine-mapping", len(windows))
    loci = []
    with drops_summed():
        for rows in windows:
            if len(variants := _with_variants(first.at(rows), panel)):
                loci.append(map_locus(reference, variants, others, absent, settings))
            advance(1)
    report_loci([record for record, _ in loci])
    table = numbered([x for _, sets in loci for x in sets], WITH_SCHEMA if others else SCHEMA)
    return write_result(table if genes is None else with_nearest(table, genes), out)


def _reference(
    selection: Selection, covar: TableLike | None, names: Names | None, columns: Columns
) -> Reference:
    covariates: dict[str, Floats] = {}
    if covar is not None:
        covariates = Sheet(Phenotypes(covar, None, covar, names, columns)).covariates(selection)
    elif names:
        raise InputError("--covar-name needs --covar, the table that holds those columns")
    among = analysed(selection, covariates)
    if among.sum() < LEAST_PEOPLE:
        raise InputError(f"LD needs at least {LEAST_PEOPLE} samples, and there are {among.sum()}")
    return Reference.of(selection, np.flatnonzero(among), basis(covariates.values(), among))


def _with_variants(found: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    return panel.take(found["ROW"].to_numpy()).hstack(found)


def _windows(
    reference: Reference, panel: Panel, stats: Aligned, clumping: Clumping
) -> Iterator[Indices]:
    """Each one's rows of the panel, in order of position."""
    filters = reference.selection.filters
    if filters.from_bp is not None and filters.to_bp is not None:
        for chromosome in panel.chromosomes():
            yield from rows_in(chromosome, [(filters.from_bp, filters.to_bp)])
        return
    is_significant = pl.col("LOG10P") >= log10_threshold(clumping.p1)
    is_notable = is_significant | (pl.col("Z").abs() >= NOTABLE_Z)
    with log.quietly():
        notable = _with_variants(stats.at(stats.rows_where(is_notable)), panel)
        rows, log10p = notable.filter(is_significant).select("ROW", "LOG10P")
        significant = pl.DataFrame(
            {"PLACE": panel.places[rows], "LOG10P": log10p, "P": 10**-log10p}
        )
        leads = rows[find_leads(panel, significant, clumping)]
    notable = notable.with_columns(LEAD=pl.col("ROW").is_in(leads.implode()))
    yield from find_windows(lambda _: reference, panel, notable, clumping.kb)
