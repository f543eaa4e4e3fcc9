"""`scan`: every trait against every variant."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.association.condition import conditioning_ids
from veritrait.association.formats import Format, check_format
from veritrait.association.groups import Adjustments
from veritrait.association.opening import Groups, open_groups
from veritrait.association.output import merge_scan, write_scan
from veritrait.association.scanner import batches
from veritrait.dataset.columns import Columns
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.phenotypes import Phenotypes
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike, Shards


@command
def scan(
    genotypes: GenotypesLike,
    pheno: TableLike | None = None,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    condition: Names | None = None,
    condition_list: FilePath | None = None,
    rank_normalise: bool = False,
    mixed: bool = False,
    model_genotypes: GenotypesLike | None = None,
    save_model: FilePath | None = None,
    model: FilePath | None = None,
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
    logistic Wald test or, where too few carriers are cases for that to be trusted, Firth's BETA
    and a saddlepoint P. Each test uses exactly the people who have that trait, that genotype and
    every covariate.

    Args:
        genotypes: A path, `GenotypeFiles`, open `Genotypes`, or an array of samples by variants.
        pheno: A table with an ID column, or an array in the order of the genotypes.
        pheno_name: The traits to scan; by default every numeric or binary column.
        covar: A table of covariates.
        covar_name: The covariates to use, from `covar` or else from `pheno`.
        condition: The IDs of variants whose allele counts are further covariates.
        condition_list: Or a file of such IDs.
        rank_normalise: Replace each quantitative trait by its normal scores.
        mixed: Use the whole-genome model, which gains power and allows for relatives and
            ancestry. The record then has each trait's h2 and its standard error.
        model_genotypes: Fit that model on these, such as array calls, in place of `genotypes`.
        save_model: A folder in which to keep that model, each trait's h2, and its weights for
            `score`. It holds individuals' data.
        model: Such a folder, to scan its traits without fitting again. `pheno` and `covar` are
            then not needed.
        pred: Or offset each trait by the predictions that regenie's `_pred.list` names.
        out: If given, results stream to `OUT.TRAIT.tsv` (or `format`), with a record in
            `OUT.scan.json`, and are not held in memory. The same call resumes a killed one.
        shard: Scan only this share of the variants, as in "3/10", for `merge`.
        executor: Scan as `shards` shards on its workers, which must see the same files.
        memory: The MiB to stay within, by scanning the traits in groups; by default, half of
            what the machine or the job has.

    Returns:
        TRAIT, CHR, BP, SNP, A1 (the counted allele, ALT), A2, EAF, N, BETA, SE, P, LOG10P
        (-log10 P), STATUS, INFO for dosages, and for binary traits N_CASES, N_CONTROLS,
        EAF_CASES and EAF_CONTROLS. With `out`: TRAIT, MODEL, N and FILE.
    """
    check_format(format)
    tables = Phenotypes(pheno, pheno_name, covar, covar_name, columns)
    given = conditioning_ids(condition, condition_list)
    adjustments = Adjustments(
        rank_normalise, mixed, model_genotypes, pred, given, model, save_model
    )
    if save_model is not None and (shard is not None or executor):
        raise InputError("--save-model fits once, so run it without shards; give them --model")
    job = ScanJob(genotypes, filters, tables, adjustments, memory, format)
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@command
def scan_batches(
    genotypes: GenotypesLike,
    pheno: TableLike | None = None,
    *,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    condition: Names | None = None,
    condition_list: FilePath | None = None,
    rank_normalise: bool = False,
    mixed: bool = False,
    model_genotypes: GenotypesLike | None = None,
    model: FilePath | None = None,
    pred: FilePath | None = None,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    memory: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows of `scan`, a frame at a time: a group of traits, for some variants."""
    tables = Phenotypes(pheno, pheno_name, covar, covar_name, columns)
    given = conditioning_ids(condition, condition_list)
    adjustments = Adjustments(rank_normalise, mixed, model_genotypes, pred, given, model)
    job = ScanJob(genotypes, filters, tables, adjustments, memory, "tsv")
    pending = _tables(job.open(Resources.of(threads, progress)), Shard())
    # The batches are made after this call has returned, and still belong to its record.
    advance = partial(copy_context().run, next, pending, None)
    return (pl.concat(batch.values(), how="diagonal") for batch in iter(advance, None))


@dataclass(frozen=True)
class ScanJob(Job[pl.DataFrame]):
    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    tables: Phenotypes = field(metadata=PATH)
    adjustments: Adjustments = field(metadata=PATH)
    memory: float | None
    format: Format

    def open(self, resources: Resources) -> Groups:
        inputs = self.genotypes, self.filters, self.tables
        return open_groups(*inputs, self.adjustments, self.memory, resources)

    def work(self, shard: Shard, resources: Resources) -> Share:
        groups = self.open(resources)
        tables = defaultdict(list)
        for batch in _tables(groups, shard):
            for trait, table in batch.items():
                tables[trait].append(table)
        return Share({name: pl.concat(parts) for name, parts in tables.items()}, groups.fingerprint)

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> pl.DataFrame:
        return pl.concat((share[trait] for trait in shares[0] for share in shares), how="diagonal")

    def write(self, shard: Shard | None, out: FilePath, resources: Resources) -> pl.DataFrame:
        return write_scan(self.open(resources), out, self.format, shard)

    @classmethod
    def merge(cls, shards: Shards) -> pl.DataFrame:
        return merge_scan(shards)


def _tables(groups: Groups, shard: Shard) -> Iterator[Tables]:
    """For each batch of each group, a table for each trait."""
    span = shard.span(len(groups.selection))
    for group in range(len(groups.names)):
        design = groups.design(group)
        for batch in batches(groups.selection, design, span, counted=group == 0):
            yield {
                trait.name: batch.table(fit).insert_column(0, pl.lit(trait.name).alias("TRAIT"))
                for trait, fit in zip(design.traits, batch.fits, strict=True)
            }
