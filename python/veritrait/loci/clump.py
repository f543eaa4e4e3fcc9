"""`clump`: from significant variants to independent loci."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from veritrait.aliases import FilePath, Progress, TableLike
from veritrait.dataset.alleles import partners_of, require_overlap
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import LEAST_OVERLAP, Filters
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.dataset.variant_ids import Partners
from veritrait.io.sumstats import KEYS, open_sumstats
from veritrait.io.writers import write_result
from veritrait.loci.claims import Grades, claims
from veritrait.loci.settings import INSTRUMENTS as INSTRUMENTS
from veritrait.loci.settings import Clumping as Clumping
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.pages import Paged, paged
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike

COLUMNS = ["CHR", "BP", "SNP", "P", "LOG10P", "TOTAL", "START", "END", "MEMBERS"]
SLACK = 1e-12


def log10_threshold(p: float) -> float:
    """The least -log10 P that passes `p`, with slack for a P printed as exactly `p`."""
    return -math.log10(p) - SLACK if p else math.inf


def find_clumps(
    panel: Panel,
    stats: pl.DataFrame | Paged,
    settings: Clumping,
    shard: Shard = Shard(),
    least: float = 0,
) -> pl.DataFrame:
    """`COLUMNS`, RANK, ROW (the index variant's in `stats`) and VARIANTS (rows of the panel).

    Statistics with a PLACE need no matching. Stops if a share of the variants below `least` match.
    """
    stats = paged(stats)
    partners = _partners(panel, stats, least)
    return _summarise(_claimed(panel, stats, partners, settings, shard), panel, stats, partners)


def find_leads(
    panel: Panel, stats: pl.DataFrame | Paged, settings: Clumping, least: float = 0
) -> pl.Series:
    """The ROW of `find_clumps`, without the cost of reading the variants' names."""
    stats = paged(stats)
    partners = _partners(panel, stats, least)
    claimed = _claimed(panel, stats, partners, settings, Shard())
    leads = claimed.filter(pl.col("VARIANT") == pl.col("OWNER")).sort("RANK")["VARIANT"]
    return pl.Series("ROW", partners[leads.to_numpy()], pl.UInt32)


def _claimed(
    panel: Panel, stats: Paged, partners: Partners, settings: Clumping, shard: Shard
) -> pl.DataFrame:
    listed = log10_threshold(settings.p2) + 2 * SLACK
    grades = Grades(stats, partners, log10_threshold(settings.p1), listed)
    chromosomes = [x for x in panel.chromosomes() if grades.of(x.rows).any()]
    ours = chromosomes[shard.span(len(chromosomes))]
    return claims(panel, ours, grades, round(settings.kb * 1000), settings.r2)


def _partners(panel: Panel, stats: Paged, least: float) -> Partners:
    if "PLACE" not in stats.columns:
        partners = partners_of(stats, panel)
        what = "the summary statistics and the genotypes"
        require_overlap(int(np.count_nonzero(partners >= 0)), [stats, panel], what, least)
        return partners
    partners = np.full(len(panel), -1, np.int32)
    for page in stats.numbered(["PLACE"]):
        rows = panel.rows_at(page["PLACE"].to_numpy())
        partners[rows[rows >= 0]] = page["ROW"].to_numpy()[rows >= 0]
    return partners


def _summarise(
    listed: pl.DataFrame, panel: Panel, stats: Paged, partners: Partners
) -> pl.DataFrame:
    listed = listed.hstack(panel.take(listed["VARIANT"].to_numpy(), KEYS))
    is_index = pl.col("VARIANT") == pl.col("OWNER")
    spans = listed.group_by("OWNER").agg(
        START=pl.col("BP").min(), END=pl.col("BP").max(), VARIANTS="VARIANT"
    )
    # A member without an ID is named by its position and alleles.
    name = pl.when(pl.col("SNP") == ".").then(pl.concat_str("CHR", "BP", "A2", "A1", separator=":"))
    members = listed.filter(~is_index).group_by("OWNER").agg(MEMBERS=name.otherwise("SNP"))
    clumps = listed.filter(is_index).join(spans, "OWNER").join(members, "OWNER", how="left")
    clumps = clumps.sort("RANK").with_columns(pl.col("MEMBERS").list.join(",").fill_null("."))
    rows = partners[clumps["VARIANT"].to_numpy()].astype(np.uint32)
    clumps = clumps.hstack(stats.take(rows, ["P", "LOG10P"])).with_columns(ROW=rows)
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
        stats = open_sumstats(self.stats, self.fields, selection.chr_set)
        clumps = find_clumps(Panel(selection), stats, self.clumping, shard, self.min_overlap)
        clumps = clumps.select(*COLUMNS, "RANK")
        return Share(
            {"clumps": clumps},
            lambda: [selection.fingerprint(), stats.fingerprint(), self.clumping],
        )

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> pl.DataFrame:
        clumps = pl.concat(share["clumps"] for share in shares).sort("RANK").select(COLUMNS)
        log.results(clumps=len(clumps))
        return write_result(clumps, out)
