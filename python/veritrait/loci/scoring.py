"""`score`: polygenic scores, from weights or by clumping and thresholding."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.forking import fork_safe
from veritrait.io.alleles import KEYS, beside, signs
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import write_result
from veritrait.io.panel import Panel, by_chromosome
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.shards import Shard, ShardLike
from veritrait.io.spreading import Divisible, Share
from veritrait.io.sumstats import load_sumstats, load_weights
from veritrait.io.types import FilePath, Floats, Names, Progress, TableLike
from veritrait.loci.clumping import Clumping, find_clumps, log10_threshold


@fork_safe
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
    record = Record("score", locals())
    if (weights is None) == (stats is None):
        raise InputError("give either --weights or --stats")
    arguments: dict[str, object] = {
        "score_name": score_name,
        "thresholds": thresholds or [clumping.p1],
    }
    arguments |= {"clumping": clumping, "fields": dict(fields or {})}
    paths = {"genotypes": genotypes, "filters": filters, "weights": weights, "stats": stats}
    return SCORE.run(arguments, paths, record, out, shard, executor, shards)


def _score_share(
    shard: Shard,
    record: Record,
    genotypes: GenotypesLike,
    filters: Filters,
    weights: TableLike | None,
    stats: TableLike | None,
    score_name: Names | None,
    thresholds: Sequence[float],
    clumping: Clumping,
    fields: Mapping[str, str],
) -> Share:
    panel = Panel(selection := Selection(genotypes, filters, record))
    if stats is not None:
        table = clump_and_threshold(
            panel, load_sumstats(stats, fields, record), thresholds, clumping
        )
    else:
        assert weights is not None
        table = load_weights(weights, score_name, fields, record)
    names = [name for name in table.columns if name not in (*KEYS, "EAF")]
    # Each chromosome's sums are kept apart, so that they are added in one order however sharded.
    sums = [own[:, selection.kept] for own in weighted_sums(panel, table, names, shard)]
    frame = pl.DataFrame(
        dict(zip(names, np.hstack([np.empty((len(names), 0)), *sums]), strict=True))
    )
    return Share({"sums": frame, "people": selection.ids.filter(selection.kept)}, selection, table)


def _finish(
    shares: list[dict[str, pl.DataFrame]], out: FilePath | None, record: Record
) -> pl.DataFrame:
    people, sums = shares[0]["people"], pl.concat(share["sums"] for share in shares)
    totals = (
        pl.Series(own.name, own.to_numpy().reshape(-1, len(people)).sum(axis=0), nan_to_null=True)
        for own in sums
    )
    return write_result(people.with_columns(totals), out, record, private=True)


SCORE = Divisible(_score_share, _finish)


def clump_and_threshold(
    panel: Panel, stats: pl.DataFrame, thresholds: Sequence[float], clumping: Clumping
) -> pl.DataFrame:
    if stats["BETA"].is_null().all():
        raise InputError(
            "the summary statistics have no BETA to weight by; pass --field BETA=COLUMN"
        )
    settings = Clumping(**vars(clumping) | {"p1": max(thresholds)})
    usable = stats.drop_nulls("BETA")
    leads = usable[find_clumps(panel, usable, settings)["ROW"]]
    if leads.is_empty():
        raise InputError(f"no variant has P of {settings.p1:g} or less; raise --thresholds")
    passing = {
        f"P_{p:g}": pl.col("BETA") * (pl.col("LOG10P") >= log10_threshold(p)) for p in thresholds
    }
    return leads.select(*KEYS, "EAF", **passing)


def weighted_sums(
    panel: Panel, weights: pl.DataFrame, names: list[str], shard: Shard = Shard()
) -> Iterator[Floats]:
    """Each chromosome's scores by `Selection.people`; NaN for someone who is not in its file."""
    selection, record = panel.selection, panel.selection.record
    joined = beside(weights, panel.variants, record)
    joined = joined.with_columns(signs(joined, record, infer_strand=True)).drop_nulls("SIGN")
    joined = joined.with_columns(
        panel.variants.select("SEGMENT", "CHR", "SOURCE_ROW")[joined["ROW"]]
    )
    if joined.is_empty():
        raise InputError("no variant of the weights has the alleles that the genotypes have")
    record.counts["variants_scored"] = len(joined)
    advance = record.stage("Scoring", len(joined))
    for at, group in by_chromosome(joined, shard):
        segment, sign = selection.segments[at], group["SIGN"].to_numpy()
        matrix = np.nan_to_num(group.select(pl.selectors.by_name(*names)).to_numpy())
        # Blocks code one copy of Y or MT as 2.
        matrix = matrix / 2 if segment.inheritance in ("Y", "MT") else matrix
        own = segment.part.source.score(
            group["SOURCE_ROW"].to_numpy(), matrix * sign[:, None], False, record.threads, advance
        )[0]
        # Where the effect allele is REF, its count is 2 less the count of ALT.
        own += 2 * matrix[sign < 0].sum(axis=0)[:, None]
        spread = np.full((len(names), len(selection.people)), np.nan)
        spread[:, segment.people] = own * (segment.kept if segment.inheritance == "Y" else 1)
        yield spread
