"""`scan`: every trait against every variant."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import polars as pl

from veritrait.association.batches import batches
from veritrait.association.formats import Format, check_format
from veritrait.association.groups import TraitGroups
from veritrait.association.reading import open_inputs
from veritrait.association.writing import merge_scan, write_scan
from veritrait.forking import fork_safe
from veritrait.io.columns import Columns
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.record import Record
from veritrait.io.shards import Shard, ShardLike, Shards
from veritrait.io.spreading import anchored, each, plan_shards
from veritrait.io.types import FilePath, Names, Progress, TableLike

PATHS = {"genotypes", "pheno", "covar", "model_genotypes", "pred", "filters", "out"}
"""The arguments of `scan` that may name files."""


@fork_safe
def scan(
    genotypes: GenotypesLike,
    pheno: TableLike,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    rank_normalise: bool = False,
    mixed: bool = False,
    model_genotypes: GenotypesLike | None = None,
    pred: FilePath | None = None,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    format: Format = "tsv",
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    memory: float | None = None,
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
        mixed: Allow for relatives and ancestry with a leave-one-chromosome-out mixed model.
        model_genotypes: Fit that model on these, such as array calls, in place of `genotypes`.
        pred: Or offset each trait by the predictions that regenie's `_pred.list` names.
        out: If given, results stream to `OUT.TRAIT.tsv` (or `format`), with a record in
            `OUT.scan.json`, and are not held in memory. The same call resumes a killed one.
        shard: Scan only this share of the variants, as in "3/10", for `merge`.
        executor: Scan as `shards` shards on its workers, which must see the same files.
        memory: The MiB to stay within, by scanning the traits in groups; by default, half of
            what the machine or the job has.

    Returns:
        TRAIT, CHR, BP, SNP, A1 (the counted allele, ALT), A2, EAF, N, BETA, SE, P, LOG10P
        (-log10 P), STATUS, and INFO for dosages. With `out`: TRAIT, MODEL, N and FILE.
    """
    given = dict(locals())
    record = Record("scan", given)
    check_format(format)
    planned = plan_shards(shard, executor, shards)
    if executor:
        return _spread(given, executor, planned, record)
    groups = _open(record, given)
    if out is not None:
        return write_scan(groups, out, format, None if shard is None else planned[0])
    tables: list[pl.DataFrame] = []
    for at in range(len(groups.names)):
        tables += itertools.chain(*zip(*_tables(groups, at, planned[0]), strict=True))
    return pl.concat(tables)


def scan_batches(
    genotypes: GenotypesLike,
    pheno: TableLike,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    rank_normalise: bool = False,
    mixed: bool = False,
    model_genotypes: GenotypesLike | None = None,
    pred: FilePath | None = None,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    memory: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows of `scan`, in frames of up to 500,000: a group of traits, for some variants."""
    given = dict(locals())
    groups = _open(Record("scan", given), given)
    tables = (_tables(groups, at, Shard()) for at in range(len(groups.names)))
    return map(pl.concat, itertools.chain.from_iterable(tables))


def _open(record: Record, given: dict[str, Any]) -> TraitGroups:
    inputs = ["genotypes", "filters", "pheno", "pheno_name", "covar", "covar_name", "columns"]
    selection, tables = open_inputs(**{name: given[name] for name in inputs}, record=record)
    options = ["rank_normalise", "mixed", "model_genotypes", "pred", "memory"]
    return TraitGroups(
        selection, tables, given["columns"], **{name: given[name] for name in options}
    )


def _tables(groups: TraitGroups, group: int, shard: Shard) -> Iterator[list[pl.DataFrame]]:
    selection, design = groups.selection, groups.design(group)
    for batch in batches(selection, design, shard.span(len(selection)), counted=group == 0):
        yield [
            batch.table(at).insert_column(0, pl.lit(trait.name).alias("TRAIT"))
            for at, trait in enumerate(design.traits)
        ]


def _spread(
    given: dict[str, Any], executor: Executor, planned: list[Shard], record: Record
) -> pl.DataFrame:
    remote = {name: anchored(x) if name in PATHS else x for name, x in given.items()}
    remote |= dict.fromkeys(["executor", "shards", "progress"])
    del remote["shard"]
    tasks = (partial(scan, **remote, shard=(own.index, own.count)) for own in planned)
    advance, tables = record.stage("Shards", len(planned)), []
    for table in each(executor, tasks):
        tables.append(table)
        advance(1)
    if given["out"] is None:
        whole = pl.concat(tables)
        return pl.concat(whole.partition_by("TRAIT") or [whole])
    finished = Shards(given["out"], planned[0].count)
    for note in finished.record.notes:
        record.note(note)
    for warning in finished.record.warnings:
        record.warn(warning)
    summary = merge_scan(finished)
    finished.remove()
    return summary
