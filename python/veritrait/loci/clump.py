"""`clump`: from significant variants to independent loci."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Progress, TableLike
from veritrait.dataset.alleles import LEAST_OVERLAP, match, require_overlap
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.panel import Panel, by_chromosome
from veritrait.dataset.selection import Selection
from veritrait.io.sumstats import load_sumstats
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike

COLUMNS = ["CHR", "BP", "SNP", "P", "LOG10P", "TOTAL", "START", "END", "MEMBERS"]
SLACK = 1e-12


@dataclass(frozen=True, kw_only=True)
class Clumping:
    """PLINK's clumping settings, with the defaults of Mukherjee, McCaw et al."""

    p1: float = field(default=5e-8, metadata={"help": "The largest P of an index variant."})
    p2: float = field(default=0.01, metadata={"help": "Listed members have a P below this."})
    r2: float = field(default=0.1, metadata={"help": "Members have a higher r2 with the index."})
    kb: float = field(default=250, metadata={"help": "Members are nearer than this to the index."})

    def __post_init__(self) -> None:
        for name, most in {"p1": 1, "p2": 1, "r2": 1, "kb": 10**9}.items():
            if not 0 <= (value := getattr(self, name)) <= most:
                raise InputError(f"--clump-{name} is {value}; it must be between 0 and {most}")


INSTRUMENTS = Clumping(r2=0.001, kb=10_000)
"""The stricter settings of Mendelian randomisation, which needs independent variants."""


def log10_threshold(p: float) -> float:
    """The least -log10 P that passes `p`, with slack for a P printed as exactly `p`."""
    return -math.log10(p) - SLACK if p else math.inf


def find_clumps(
    panel: Panel, stats: pl.DataFrame, settings: Clumping, shard: Shard = Shard(), least: float = 0
) -> pl.DataFrame:
    """`COLUMNS`, RANK, ROW (the index variant's in `stats`) and VARIANTS (rows of the panel).

    Stops if a share of the variants below `least` match.
    """
    if "PLACE" in stats.columns:
        pairs = stats.select(ROW_reference="PLACE").with_row_index("ROW")
    else:
        pairs = match(stats, panel.variants)
        what = "the summary statistics and the genotypes"
        require_overlap(len(pairs), [stats, panel.variants], what, least)
    sites = panel.variants[pairs["ROW_reference"]].hstack(stats.select("P", "LOG10P")[pairs["ROW"]])
    sites = sites.hstack(pairs).drop_nulls("LOG10P")
    log.drop("variants without a P value", len(pairs) - len(sites))
    sites = sites.with_columns(RANK=pl.col("LOG10P").neg().rank("ordinal") - 1)
    candidates = int((sites["LOG10P"] >= log10_threshold(settings.p1)).sum())
    advance = panel.resources.stage("Clumping", len(sites))
    claimed = [sites.clear().with_columns(OWNER=pl.col("RANK"))]
    for at, group in by_chromosome(sites, shard):
        group = group.sort("BP", maintain_order=True)
        segment = panel.segments[at]
        founders = segment.kept & segment.founders
        founders = founders if founders.any() else segment.kept
        owners = _core.clump(
            segment.part.source,
            group["SOURCE_ROW"].to_numpy(),
            group["BP"].to_numpy(),
            group["RANK"].to_numpy(),
            candidates,
            round(settings.kb * 1000),
            settings.r2,
            founders & ~segment.haploid,
            founders & segment.haploid,
            panel.resources.threads,
            advance,
        )
        owner_ranks = group["RANK"].gather(np.maximum(owners, 0))
        claimed.append(group.with_columns(OWNER=owner_ranks).filter(owners >= 0))
    return _summarise(pl.concat(claimed), settings)


def _summarise(claimed: pl.DataFrame, settings: Clumping) -> pl.DataFrame:
    is_index = pl.col("RANK") == pl.col("OWNER")
    totals = claimed.group_by("OWNER").agg(TOTAL=pl.len() - 1)
    passes = pl.col("LOG10P") > log10_threshold(settings.p2) + 2 * SLACK
    listed = claimed.filter(is_index | passes)
    spans = listed.group_by("OWNER").agg(
        START=pl.col("BP").min(), END=pl.col("BP").max(), VARIANTS="ROW_reference"
    )
    # A member without an ID is named by its position and alleles.
    name = pl.when(pl.col("SNP") == ".").then(pl.concat_str("CHR", "BP", "A2", "A1", separator=":"))
    members = listed.filter(~is_index).group_by("OWNER").agg(MEMBERS=name.otherwise("SNP"))
    clumps = claimed.filter(is_index).join(totals, "OWNER").join(spans, "OWNER")
    clumps = clumps.join(members, "OWNER", how="left").sort("OWNER")
    clumps = clumps.with_columns(pl.col("MEMBERS").list.join(",").fill_null("."))
    return clumps.select(*COLUMNS, "RANK", "ROW", "VARIANTS")


@command
def clump(
    genotypes: GenotypesLike,
    stats: TableLike,
    *,
    clumping: Clumping = Clumping(),
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Groups variants into loci, as PLINK 1.9's `--clump` does.

    Args:
        genotypes: The LD reference; its founders are used.
        stats: Summary statistics in any dialect that `read_sumstats` takes.
        min_overlap: Stop if a smaller share of the variants match.
        fields: Column names for `read_sumstats`.
        out: A TSV file to write, with a record in `OUT.json`.
        shard: Work on only this share of the chromosomes, as in "3/22", for `merge`.
        executor: Work as `shards` shards on its workers, which must see the same files.

    Returns:
        A row for each clump, best first: CHR, BP, SNP, P and LOG10P of its index variant; TOTAL,
        the number of other variants in it; MEMBERS, those of them with P below `p2`; and START
        and END, the span of the index and the members.
    """
    job = ClumpJob(genotypes, stats, filters, clumping, min_overlap, dict(fields or {}))
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@dataclass(frozen=True)
class ClumpJob(Job[pl.DataFrame]):
    genotypes: GenotypesLike = field(metadata=PATH)
    stats: TableLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    clumping: Clumping
    min_overlap: float
    fields: Mapping[str, str]

    def work(self, shard: Shard, resources: Resources) -> Share:
        selection = Selection(self.genotypes, self.filters, resources)
        stats = load_sumstats(self.stats, self.fields, selection.chr_set)
        clumps = find_clumps(Panel(selection), stats, self.clumping, shard, self.min_overlap)
        clumps = clumps.select(*COLUMNS, "RANK")
        return Share({"clumps": clumps}, lambda: [selection.fingerprint(), stats, self.clumping])

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> pl.DataFrame:
        clumps = pl.concat(share["clumps"] for share in shares).sort("RANK").select(COLUMNS)
        log.results(clumps=len(clumps))
        return write_result(clumps, out)
