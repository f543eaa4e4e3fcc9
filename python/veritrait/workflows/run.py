"""`run`: impute partly measured traits, scan them, and judge their loci."""

from concurrent.futures import Executor
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.association.formats import Format, check_format
from veritrait.association.genes.located import locate_sets
from veritrait.dataset.columns import Columns, Kind
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.phenotypes import Phenotypes
from veritrait.dataset.selection import Selection
from veritrait.imputation.proxy import ImputerLike
from veritrait.io.gene_sets import GeneSets
from veritrait.loci.clump import Clumping
from veritrait.loci.nearest import genes_of
from veritrait.report.folder import Folder
from veritrait.report.page import render
from veritrait.runtime import log
from veritrait.runtime.checkpoints import Resumable
from veritrait.runtime.command import command
from veritrait.runtime.destinations import STAGES
from veritrait.runtime.digests import digest
from veritrait.runtime.jobs import shard_count
from veritrait.runtime.outputs import check_outputs
from veritrait.runtime.record import Record
from veritrait.runtime.resources import Resources
from veritrait.runtime.scratch import Scratch
from veritrait.runtime.shards import Shard, ShardLike
from veritrait.runtime.stages import Stages
from veritrait.study import budget
from veritrait.study.account import Account, require_survivor
from veritrait.study.conclude import Concluder
from veritrait.study.fit import fit
from veritrait.study.fitted import CONTENTS, FittedStudy
from veritrait.study.overview import Studies
from veritrait.study.preparation import Predictors, Prepared
from veritrait.study.result import Study
from veritrait.study.scan import RemoteScan, finished_shards, remove_other_shards, scan
from veritrait.study.settings import Settings

Stage = Literal["fit", "scan", "conclude"]


@command
def run(
    genotypes: GenotypesLike,
    pheno: TableLike,
    target: Names,
    *,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    inputs: Names | None = None,
    exclude_inputs: Names | None = None,
    proxy: Names | None = None,
    imputer: ImputerLike | None = None,
    rank_normalise: bool = True,
    mixed: bool | None = None,
    model_genotypes: GenotypesLike | None = None,
    clumping: Clumping = Clumping(),
    fdr: float = 0.05,
    genes: TableLike | None = None,
    validate: bool = False,
    sets: GeneSets = GeneSets(),
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    format: Format = "tsv",
    stage: Stage | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    memory: float | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Runs a machine-learning-assisted GWAS of quantitative or binary traits.

    Args:
        pheno: A table with the target and the columns that may predict it.
        target: The partly measured trait, or several.
        covar: A table of covariates. With none, the genotype file's sex is used.
        covar_name: The covariates to use, from `covar` or else from `pheno`.
        inputs: The columns that build the proxy; by default every usable one. "upstream" uses
            those that Mendelian randomisation shows to cause the target.
        proxy: Columns that hold predictions made elsewhere: one for each target, or any number
            for a single target. Those of one target are combined, and if `inputs` are named,
            so is a proxy learnt from them.
        imputer: Builds the proxy in place of our models. Its table has the target first.
        mixed: Whether to use the whole-genome model. By default it is used for relatives or
            mixed ancestry, and for power in over 2,000 people with variants across the genome.
        model_genotypes: Fit that model on these, such as array calls.
        fdr: The false discovery rate of the verdicts.
        genes: A GTF, GFF3 or BED file, to name each locus's nearest gene.
        validate: Also rerun with half of the labelled hidden, to see what each scan recovers.
        sets: Also test these genes' rare variants, as in `genes`, and give each gene a verdict.
            The `maf` and `mac` filters do not apply to them.
        filters: `maf`, `hwe` and, for dosages, `min_info` default to 0.01, 1e-10 and 0.8. Inbred
            lines, crosses and mixed populations get no default `hwe`.
        out: A folder for the report and the tables. Only its `individual` subfolder holds
            anyone's data, and the finished stages that a rerun reuses.
        format: Of the four association tables, as in `scan`.
        stage: Do only "fit", "scan" or "conclude". Give each the same other arguments.
        shard: With the "scan" stage, do only this share of the variants, as in "3/10".
        executor: Scan as `shards` shards on its workers, which must see the same files.
        memory: The MiB to stay within, by working on the targets in groups; by default, half of
            what the machine or the job has.

    Returns:
        A `Study`. If `target` is a list or picks several columns, `Studies`, which is a dict of
        them by name; a target that fails is then left out, with a warning. The "fit" and "scan"
        stages return None.
    """
    _check_options(fdr, out, stage, shard)
    count = shard_count(shard, executor, shards)
    settings = Settings(
        phenotypes=Phenotypes(pheno, None, covar, covar_name, columns, target),
        predictors=Predictors(proxy, inputs, exclude_inputs),
        imputer=imputer,
        rank_normalise=rank_normalise,
        mixed=True if mixed is None and model_genotypes is not None else mixed,
        validate=validate,
        device=device,
        seed=seed,
    )
    scratch = Scratch() if out is None else None
    work = scratch.path if scratch else Path(out or "")
    study = FittedStudy.open(work) if stage in ("scan", "conclude") else None
    if study:
        study.check_arguments(settings.shared(), settings.tables())
    resources = Resources.of(threads, progress)
    selection = Selection(genotypes, filters, resources)
    check_format(format, selection.chr_set)
    if study:
        study.screened(selection)
    # Read now, so that a wrong file is refused before the work and not after it.
    spans = None if genes is None or stage == "scan" else genes_of(genes, selection)
    located = locate_sets(sets, selection) if sets.are_given else None
    genome = cache(partial(selection.whole_genome, model_genotypes))

    if not study:
        check_names = partial(_check_names, out, format)
        study = fit(selection, genome(), settings, work, memory, check_names)
    if stage in (None, "scan"):
        if executor and count:
            RemoteScan(genotypes, filters, sets, work, memory).spread(executor, count, resources)
        else:
            scan(study, selection, located, work, Shard.parse(shard or "1/1"), memory)
    if stage in ("fit", "scan"):
        return None
    is_scanned_here = stage is None and not count
    finished = finished_shards(
        study, located, work, 1 if is_scanned_here else count, fresh=is_scanned_here
    )
    concluder = Concluder(
        study=study,
        shards=finished,
        located=located,
        out=work,
        owner=scratch,
        selection=selection,
        genome=genome(),
        clumping=clumping,
        fdr=fdr,
        gene_spans=spans,
        has_report=out is not None,
    )
    studies = _conclude(concluder, out, format, memory)
    if scratch:
        # The results may need the scans for a while yet, but nobody's data.
        Stages(work / STAGES).remove_unused()
    is_single = isinstance(target, str) and len(study.failures) == 1
    return studies[study.targets[0]] if is_single else studies


def _check_options(
    fdr: float, out: FilePath | None, stage: Stage | None, shard: ShardLike | None
) -> None:
    if not 0 < fdr < 1:
        raise InputError(f"--fdr is {fdr}; it must be between 0 and 1, such as 0.05")
    if stage not in (None, *get_args(Stage)):
        raise InputError(f"--stage {stage!r} is not one of {', '.join(get_args(Stage))}")
    if stage and out is None:
        raise InputError("--stage needs --out, the folder through which the stages meet")
    if shard is not None and stage != "scan":
        raise InputError("--shard goes with --stage scan, after --stage fit has been run once")


def _check_names(
    out: FilePath | None, format: Format, usable: list[Prepared], names: list[str]
) -> None:
    if out is not None:
        folder = Folder(out, names, format)
        files = [folder.paths(x.name, x.target.column.kind == Kind.BINARY) for x in usable]
        check_outputs(out, [path for paths in files for path in paths.values()])


def _conclude(
    concluder: Concluder, out: FilePath | None, format: Format, memory: float | None
) -> Studies:
    """Concludes a few targets at a time, and writes them in their order."""
    study = concluder.study
    resources = concluder.selection.resources
    record = log.record()
    record.absorb(concluder.shards.record.content())
    opening = Record()
    opening.absorb(record.content())
    record.absorb(study.said)
    folder = Folder(out or "", [*study.failures], format)
    failures = dict(study.failures)
    found = {}
    advance = resources.stage("Concluding", len(study.targets))
    attempt = partial(digest, concluder.shards.checksums, format)
    accounts = [Account(name, len(failures) == 1) for name in study.targets]
    largest = max(entry.cost for entry in study.entries.values())
    threads = budget.concluded_at_once(largest, concluder.selection, study.covariates, memory)
    threads_each = resources.threads // min(threads, len(accounts))

    def conclude(account: Account) -> tuple[Study, str] | None:
        with account.opened():
            concluded = concluder.conclude(account.name, opening)
            return concluded, "" if out is None else render(concluded, threads_each)
        return None

    with (
        nullcontext() if out is None else Resumable(out, None, attempt) as outputs,
        log.side_by_side(conclude, accounts, threads) as results,
    ):
        for account, result in zip(accounts, results, strict=True):
            if result:
                found[account.name], page = result
                if outputs:
                    folder.write(found[account.name], page, outputs, resources.threads)
            failures[account.name] = account.failure
            record.absorb(account.record.content())
            advance(1)
        require_survivor(failures)
        studies = Studies(found, failures)
        log.results(targets={name: x.results() for name, x in found.items()})
        log.results(failures=studies.failures)
        if outputs:
            folder.write_index(studies, outputs)
            log.results(
                stages=sorted([CONTENTS, *study.files, *remove_other_shards(concluder.shards)])
            )
    return studies
