"""`score`: polygenic scores, from weights or by clumping and thresholding."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.dataset.alleles import check_share
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import LEAST_OVERLAP, Filters
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.io.sumstats import KEYS, open_sumstats
from veritrait.io.sumstats.weights import Weights, open_weights
from veritrait.io.writers import write_result
from veritrait.loci.clump import Clumping, find_leads, log10_threshold
from veritrait.loci.weighted_sums import weighted_sums
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.pages import Paged, paged
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike


@command
def score(
    genotypes: GenotypesLike,
    *,
    weights: TableLike | None = None,
    score_name: Names | None = None,
    stats: TableLike | None = None,
    thresholds: Sequence[float] | None = None,
    min_overlap: float = 0.5,
    clumping: Clumping = Clumping(),
    fields: Mapping[str, str] | None = None,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Sums each person's effect alleles times their weights. A missing call counts as the mean.

    Args:
        weights: A table of variants, effect alleles and one or more columns of weights.
        score_name: Those columns; by default BETA if there is one, or else all the other numbers.
        stats: Or summary statistics, whose index variants are weighted by their BETA.
        thresholds: With `stats`, a score for each of these P values; by default `clumping.p1`.
        min_overlap: Stop if a smaller share of the weights can be used.
        out: A TSV file to write. It holds individuals' data.
        shard: Work on only this share of the chromosomes, as in "3/22", for `merge`.
        executor: Work as `shards` shards on its workers, which must see the same files.

    Returns:
        FID (if the genotypes have it), IID, and a column for each score.
    """
    if (weights is None) == (stats is None):
        raise InputError("give either --weights or --stats")
    if thresholds and stats is None:
        raise InputError("--thresholds goes with --stats; every one of the --weights is used")
    check_share(min_overlap)
    levels = thresholds or [clumping.p1]
    job = ScoreJob(
        genotypes, filters, weights, stats, score_name, levels, min_overlap, clumping, fields or {}
    )
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@dataclass(frozen=True)
class ScoreJob(Job[pl.DataFrame]):
    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    weights: TableLike | None = field(metadata=PATH)
    stats: TableLike | None = field(metadata=PATH)
    score_name: Names | None
    thresholds: Sequence[float]
    min_overlap: float
    clumping: Clumping
    fields: Mapping[str, str]

    def work(self, shard: Shard, resources: Resources) -> Share:
        selection = Selection(self.genotypes, self.filters, resources)
        panel = Panel(selection)
        if self.stats is not None:
            stats = open_sumstats(self.stats, self.fields, panel.chr_set)
            least = min(self.min_overlap, LEAST_OVERLAP)
            weights = clump_and_threshold(panel, stats, self.thresholds, self.clumping, least)
        else:
            assert self.weights is not None
            weights = open_weights(self.weights, self.score_name, self.fields, panel.chr_set)
        if self.filters.chr:
            weights = weights.on({chromosome.name for chromosome in panel.chromosomes()})
        names = weights.names
        # Each chromosome's sums are kept apart, so that every sharding adds them in one order.
        parts = weighted_sums(panel, weights, len(selection.people), shard, self.min_overlap)
        kept = [sums[:, selection.kept] for sums in parts]
        columns = dict(zip(names, np.hstack([np.empty((len(names), 0)), *kept]), strict=True))
        tables = {"sums": pl.DataFrame(columns), "people": selection.ids.filter(selection.kept)}
        return Share(tables, lambda: [selection.fingerprint(), weights.rows.fingerprint()])

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> pl.DataFrame:
        people = shares[0]["people"]
        totals = {
            sums.name: sums.to_numpy().reshape(-1, len(people)).sum(axis=0)
            for sums in pl.concat(share["sums"] for share in shares)
        }
        scores = people.with_columns(pl.DataFrame(totals, nan_to_null=True).get_columns())
        return write_result(scores, out, private=True)


def clump_and_threshold(
    panel: Panel,
    stats: pl.DataFrame | Paged,
    thresholds: Sequence[float],
    clumping: Clumping,
    least: float = 0,
) -> Weights:
    stats = paged(stats)
    if not stats.has("BETA"):
        raise InputError(
            "the summary statistics have no BETA to weight by; pass --field BETA=COLUMN"
        )
    settings = replace(clumping, p1=max(thresholds))
    usable = stats.only(stats.flags(pl.col("BETA").is_not_null()))
    leads = usable.take(find_leads(panel, usable, settings, least).to_numpy())
    if leads.is_empty():
        raise InputError(f"no variant has P of {settings.p1:g} or less; raise --thresholds")
    passing = {
        f"P_{p:g}": pl.col("BETA") * (pl.col("LOG10P") >= log10_threshold(p)) for p in thresholds
    }
    variants = leads.select(pl.selectors.by_name(*KEYS, "EAF", "REF", require_all=False))
    return Weights.of(variants, leads.select(**passing))
