"""`genes`: every trait against every gene."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, Names, Progress, TableLike
from veritrait.association.calibration import calibrated
from veritrait.association.condition import conditioning_ids
from veritrait.association.design import Design
from veritrait.association.genes.located import Located, locate_sets
from veritrait.association.genes.nulls import Analysis
from veritrait.association.genes.tails import rare_tails
from veritrait.association.genes.tester import GeneTester
from veritrait.association.groups import Adjustments
from veritrait.association.opening import open_groups
from veritrait.association.scanner import batches
from veritrait.dataset.columns import Columns, Kind
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.phenotypes import Phenotypes, analysed
from veritrait.dataset.selection import Selection
from veritrait.io.gene_sets import GeneSets
from veritrait.io.writers import file_names, with_p, write_tsv
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike


@command
def genes(
    genotypes: GenotypesLike,
    pheno: TableLike | None,
    sets: GeneSets,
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
    out: FilePath | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    memory: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Tests each gene's rare variants together, by burden, SKAT, SKAT-O and ACAT-V.

    The arguments that are not described here are those of `scan`.

    Args:
        pheno: None only with a saved `model`, which holds its own traits.
        sets: The genes, their variants' annotations, the masks and the frequency bins.
        out: A prefix for `OUT.TRAIT.genes.tsv`, for `OUT.absent.tsv`, which lists the variants
            that could not be used, and for the record in `OUT.genes.json`.
        shard: Test only this share of the genes, as in "3/10", for `merge`.

    Returns:
        TRAIT, CHR, BP, GENE, MASK, AAF, TEST, VARIANTS, CARRIERS, N, BETA, SE, P, LOG10P and
        STATUS. Each mask and bin has a row for each test and one "combined". A gene's last row,
        "overall", combines them all. Only a burden has BETA and SE.
    """
    if not sets.are_given:
        raise InputError("give --anno-file, --set-list and --mask-def, or else --group-file")
    tables = Phenotypes(pheno, pheno_name, covar, covar_name, columns)
    given = conditioning_ids(condition, condition_list)
    adjustments = Adjustments(rank_normalise, mixed, model_genotypes, pred, given, model)
    job = GenesJob(genotypes, filters, tables, sets, adjustments, memory)
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@dataclass(frozen=True)
class GenesJob(Job[pl.DataFrame]):
    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    tables: Phenotypes = field(metadata=PATH)
    sets: GeneSets = field(metadata=PATH)
    adjustments: Adjustments = field(metadata=PATH)
    memory: float | None

    def work(self, shard: Shard, resources: Resources) -> Share:
        inputs = self.genotypes, self.filters, self.tables
        groups = open_groups(*inputs, self.adjustments, self.memory, resources)
        selection = groups.selection
        located = locate_sets(self.sets, selection)
        span = shard.span(len(located.genes))
        tables = []
        for group, names in enumerate(groups.names):
            tester = _tester(selection, groups.design(group), groups.measured, located)
            results = tester.test(located, span, counted=group == 0)
            for name, table in zip(names, results, strict=True):
                tables.append(table.select(pl.lit(name).alias("TRAIT"), pl.all()))
        absent = located.absent if shard.index == 1 else located.absent.clear()
        share = {"genes": pl.concat(tables), "absent": absent}
        if shard.count == 1:
            _check_some(share["genes"])
        return Share(share, lambda: [groups.fingerprint(), located])

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> pl.DataFrame:
        whole = pl.concat(share["genes"] for share in shares)
        tables = whole.partition_by("TRAIT", as_dict=True)
        if out is not None:
            _check_some(whole)
            with Outputs(out) as outputs:
                stems = file_names([name for (name,) in tables])
                for stem, table in zip(stems, tables.values(), strict=True):
                    write_tsv(with_p(table.drop("TRAIT")), outputs.stage(f"{out}.{stem}.genes.tsv"))
                write_tsv(shares[0]["absent"], outputs.stage(f"{out}.absent.tsv"))
        return pl.concat(tables.values() or [whole])


def _check_some(table: pl.DataFrame) -> None:
    if table.is_empty():
        raise InputError(
            "no variant of any mask has carriers, passes the filters and is rare enough for "
            "--aaf-bins; raise those, and check that ALT is the annotated allele"
        )


def _tester(selection: Selection, design: Design, measured: Flags, located: Located) -> GeneTester:
    among = analysed(selection, design.covariates) & measured
    tails = rare_tails(design, among, located)
    for trait, tail in zip(design.traits, tails, strict=True):
        if tail:
            log.note(f"{trait.name} is not normal, so its P values come from a saddlepoint.")
    analyses = [
        Analysis(trait, trait.kind == Kind.BINARY or tail is not None, design.tests is None)
        for trait, tail in zip(design.traits, tails, strict=True)
    ]

    def scan(columns: Selection) -> Iterator[list[pl.DataFrame]]:
        for batch in batches(columns, design, counted=False):
            pairs = zip(batch.fits, tails, strict=True)
            yield [batch.table(calibrated(fit, tail, batch.chromosome)) for fit, tail in pairs]

    return GeneTester(selection, design.covariates, among, analyses, scan)
