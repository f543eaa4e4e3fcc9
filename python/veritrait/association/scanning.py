"""`scan`: every trait against every variant."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import polars as pl

from veritrait.association.batches import batches
from veritrait.association.design import Design, analysed, normalised, read_design
from veritrait.association.formats import Format, TableWriter, check_format
from veritrait.io.columns import Columns, Kind
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import Outputs, file_names
from veritrait.io.record import Record
from veritrait.io.selection import Filters, Selection
from veritrait.io.types import FilePath, Names, Progress, TableLike


def scan(
    genotypes: GenotypesLike,
    pheno: TableLike,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    rank_normalise: bool = False,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    format: Format = "tsv",
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Tests each variant against each trait, in one pass over the genotypes.

    Quantitative traits get the least-squares Wald test. Binary ones get the maximum-likelihood
    logistic Wald test, with Firth's penalty where there is no maximum. Each test uses exactly
    the people who have that trait, that genotype and every covariate.

    Args:
        genotypes: A path, `GenotypeFiles`, open `Genotypes`, or an array of samples by variants.
        pheno: A table with an ID column, or an array in the order of the genotypes.
        pheno_name: The traits to scan; by default every numeric or binary column.
        covar: A table of covariates.
        covar_name: The covariates to use, from `covar` or else from `pheno`.
        rank_normalise: Replace each quantitative trait by its normal scores.
        out: If given, results stream to `OUT.TRAIT.tsv` (or `format`), with a record in
            `OUT.scan.json`, and are not held in memory.

    Returns:
        TRAIT, CHR, BP, SNP, A1 (the counted allele, ALT), A2, EAF, N, BETA, SE, P, LOG10P
        (-log10 P), STATUS, and INFO for dosages. With `out`: TRAIT, MODEL, N and FILE.
    """
    record = Record("scan", locals())
    check_format(format)
    selection = Selection(genotypes, filters, record)
    design = read_design(selection, pheno, pheno_name, covar, covar_name, columns)
    design = normalised(selection, design) if rank_normalise else design
    if out is not None:
        return _write(selection, design, out, format)
    by_trait = zip(*_tables(selection, design), strict=True)
    return pl.concat(list[pl.DataFrame](itertools.chain.from_iterable(by_trait)))


def scan_batches(
    genotypes: GenotypesLike,
    pheno: TableLike,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    rank_normalise: bool = False,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows of `scan`, in frames of about 500,000: every trait, for some variants."""
    selection = Selection(genotypes, filters, Record("scan", locals()))
    design = read_design(selection, pheno, pheno_name, covar, covar_name, columns)
    design = normalised(selection, design) if rank_normalise else design
    return map(pl.concat, _tables(selection, design))


def _tables(selection: Selection, design: Design) -> Iterator[list[pl.DataFrame]]:
    for batch in batches(selection, design):
        yield [
            batch.table(at).insert_column(0, pl.lit(trait.name).alias("TRAIT"))
            for at, trait in enumerate(design.traits)
        ]


def _write(selection: Selection, design: Design, out: FilePath, format: Format) -> pl.DataFrame:
    names = [trait.name for trait in design.traits]
    binary = [trait.kind == Kind.BINARY for trait in design.traits]
    complete = analysed(selection, design.covariates)
    with Outputs(selection.record, f"{out}.scan.json") as outputs, ExitStack() as stack:
        stems = (f"{out}.{name}" for name in file_names(names))
        writers = [
            TableWriter(outputs, stem, format, flag)
            for stem, flag in zip(stems, binary, strict=True)
        ]
        for writer in writers:
            stack.callback(writer.close)
        # One trait's batch is too small for polars to share out, so the traits are shared out.
        pool = stack.enter_context(ThreadPoolExecutor(selection.record.threads))
        for batch in batches(selection, design):
            list(pool.map(TableWriter.append, writers, map(batch.table, range(len(writers)))))
        for writer in writers:
            writer.finish()
        summary = pl.DataFrame(
            {
                "TRAIT": names,
                "MODEL": ["logistic" if flag else "linear" for flag in binary],
                "N": [int((complete & ~np.isnan(trait.values)).sum()) for trait in design.traits],
                "FILE": [str(writer.path) for writer in writers],
            }
        )
        selection.record.results["traits"] = summary.to_dicts()
    return summary
