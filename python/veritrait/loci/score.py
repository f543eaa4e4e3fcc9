"""`score`: polygenic scores, from weights or by clumping and thresholding."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, Names, Progress, TableLike
from veritrait.dataset.alleles import KEYS, paired, signs
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.panel import Panel, by_chromosome
from veritrait.dataset.selection import Selection
from veritrait.io.sumstats import load_sumstats, load_weights
from veritrait.io.writers import write_result
from veritrait.loci.clump import Clumping, find_clumps, log10_threshold
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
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
        out: A TSV file to write. It holds individuals' data.
        shard: Work on only this share of the chromosomes, as in "3/22", for `merge`.
        executor: Work as `shards` shards on its workers, which must see the same files.

    Returns:
        FID (if the genotypes have it), IID, and a column for each score.
    """
    if (weights is None) == (stats is None):
        raise InputError("give either --weights or --stats")
    levels = thresholds or [clumping.p1]
    job = ScoreJob(genotypes, filters, weights, stats, score_name, levels, clumping, fields or {})
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@dataclass(frozen=True)
class ScoreJob(Job[pl.DataFrame]):
    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    weights: TableLike | None = field(metadata=PATH)
    stats: TableLike | None = field(metadata=PATH)
    score_name: Names | None
    thresholds: Sequence[float]
    clumping: Clumping
    fields: Mapping[str, str]

    def work(self, shard: Shard, resources: Resources) -> Share:
        selection = Selection(self.genotypes, self.filters, resources)
        panel = Panel(selection)
        if self.stats is not None:
            stats = load_sumstats(self.stats, self.fields)
            weights = clump_and_threshold(panel, stats, self.thresholds, self.clumping)
        else:
            assert self.weights is not None
            weights = load_weights(self.weights, self.score_name, self.fields)
        names = [name for name in weights.columns if name not in (*KEYS, "EAF")]
        # Each chromosome's sums are kept apart, so that every sharding adds them in one order.
        parts = weighted_sums(panel, weights, names, len(selection.people), shard)
        kept = [sums[:, selection.kept] for sums in parts]
        columns = dict(zip(names, np.hstack([np.empty((len(names), 0)), *kept]), strict=True))
        tables = {"sums": pl.DataFrame(columns), "people": selection.ids.filter(selection.kept)}
        return Share(tables, lambda: [selection.fingerprint(), weights])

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
    panel: Panel, stats: pl.DataFrame, thresholds: Sequence[float], clumping: Clumping
) -> pl.DataFrame:
    if stats["BETA"].is_null().all():
        raise InputError(
            "the summary statistics have no BETA to weight by; pass --field BETA=COLUMN"
        )
    settings = replace(clumping, p1=max(thresholds))
    usable = stats.drop_nulls("BETA")
    leads = usable[find_clumps(panel, usable, settings)["ROW"]]
    if leads.is_empty():
        raise InputError(f"no variant has P of {settings.p1:g} or less; raise --thresholds")
    passing = {
        f"P_{p:g}": pl.col("BETA") * (pl.col("LOG10P") >= log10_threshold(p)) for p in thresholds
    }
    return leads.select(*KEYS, "EAF", **passing)


def weighted_sums(
    panel: Panel, weights: pl.DataFrame, names: list[str], people: int, shard: Shard = Shard()
) -> Iterator[Floats]:
    """Each chromosome's scores by `Selection.people`; NaN for someone who is not in its file."""
    resources = panel.resources
    joined = paired(weights, panel.variants)
    joined = joined.with_columns(signs(joined, infer_strand=True)).drop_nulls("SIGN")
    places = panel.variants.select("SEGMENT", "CHR", "SOURCE_ROW")
    joined = joined.with_columns(places[joined["ROW"]])
    if joined.is_empty():
        raise InputError("no variant of the weights has the alleles that the genotypes have")
    log.counts(variants_scored=len(joined))
    advance = resources.stage("Scoring", len(joined))
    for at, group in by_chromosome(joined, shard):
        segment = panel.segments[at]
        sign = group["SIGN"].to_numpy()
        matrix = np.nan_to_num(group.select(pl.selectors.by_name(*names)).to_numpy())
        # Blocks code one copy of Y or MT as 2.
        matrix = matrix / 2 if segment.inheritance in ("Y", "MT") else matrix
        rows = group["SOURCE_ROW"].to_numpy()
        signed = matrix * sign[:, None]
        sums = segment.part.source.score(rows, signed, False, resources.threads, advance)[0]
        # Where the effect allele is REF, its count is 2 less the count of ALT.
        sums += 2 * matrix[sign < 0].sum(axis=0)[:, None]
        spread = np.full((len(names), people), np.nan)
        spread[:, segment.people] = sums * (segment.kept if segment.inheritance == "Y" else 1)
        yield spread
