"""`kinship`: pairs of relatives, and a maximal set of people without any."""

import heapq
from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.forking import fork_safe
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import Outputs, write_tsv
from veritrait.io.panel import Panel
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.shards import Shard, ShardLike
from veritrait.io.spreading import Divisible, Share
from veritrait.io.types import FilePath, Flags, Progress
from veritrait.structure.markers import hold

SECOND_DEGREE = 0.0884
THIRD_DEGREE = 0.0442
"""The least kinship of such relatives (Manichaikul et al. 2010)."""


@dataclass(frozen=True)
class Kinship:
    pairs: pl.DataFrame
    """Both people's IDs; NSNP, the variants called in both; the shares of these that are HETHET
    (both heterozygous) and IBS0 (opposite homozygotes); and KINSHIP."""
    unrelated: pl.DataFrame
    """IDs. No two of these people are related, and everyone else is related to one of them."""


@fork_safe
def kinship(
    genotypes: GenotypesLike,
    *,
    king_table_filter: float = THIRD_DEGREE,
    king_cutoff: float = SECOND_DEGREE,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Kinship:
    """Estimates KING-robust kinship from the autosomes, as `plink2 --make-king-table` does.

    Args:
        king_table_filter: The least kinship of a pair that is listed.
        king_cutoff: People are related if their kinship is above this.
        out: A prefix for `.kinship.tsv`, `.unrelated.tsv` (which `keep` takes) and `.kinship.json`.
        shard: Compare only this share of the pairs, as in "3/10", for `merge`.
        executor: Compare them as `shards` shards on its workers, which must see the same files.
    """
    record = Record("kinship", locals())
    if not (king_table_filter <= 0.5 and 0 <= king_cutoff <= 0.5):
        raise InputError("a kinship is at most 0.5, and --king-cutoff cannot be negative")
    arguments = {"thresholds": (king_table_filter, king_cutoff)}
    paths = {"genotypes": genotypes, "filters": filters}
    return KINSHIP.run(arguments, paths, record, out, shard, executor, shards)


def _compare(
    own: Shard,
    record: Record,
    genotypes: GenotypesLike,
    filters: Filters,
    thresholds: tuple[float, float],
) -> Share:
    selection = Selection(genotypes, filters, record)
    variants, people = Panel(selection).variants.filter(AUTOSOMAL), np.flatnonzero(selection.kept)
    if variants.is_empty():
        raise InputError("kinship needs autosomal variants")
    record.counts["variants_used"] = len(variants)
    # Each person is paired with the earlier ones, so equal shares of work end at square roots.
    start, stop = (
        round(len(people) * (at / own.count) ** 0.5) for at in (own.index - 1, own.index)
    )
    counts, kinships = hold(selection, variants, people, fill=False).matrix.relatives(
        start,
        stop,
        min(thresholds),
        record.stage("Comparing", sum(range(start, stop))),
    )
    names = ["FIRST", "SECOND", "NSNP", "HETHET", "IBS0"]
    tables = {
        "pairs": pl.DataFrame(counts, names, orient="row").with_columns(KINSHIP=kinships),
        "people": selection.ids.filter(selection.kept),
    }
    return Share(tables, selection)


def _finish(shares: list[dict[str, pl.DataFrame]], out: FilePath | None, record: Record) -> Kinship:
    pairs, people = pl.concat(share["pairs"] for share in shares), shares[0]["people"]
    related = pairs.filter(pl.col("KINSHIP") > record.arguments["king_cutoff"])
    listed = pairs.filter(pl.col("KINSHIP") >= record.arguments["king_table_filter"])
    first, second = (
        people[listed[side]].select(pl.all().name.suffix(suffix))
        for side, suffix in [("FIRST", "1"), ("SECOND", "2")]
    )
    counts = listed.select("NSNP", pl.col("HETHET", "IBS0") / pl.col("NSNP"), "KINSHIP")
    result = Kinship(
        pl.concat([first, second, counts], how="horizontal"),
        people.filter(independent_set(len(people), related.select("FIRST", "SECOND").rows())),
    )
    record.results |= {"pairs": len(result.pairs), "unrelated": len(result.unrelated)}
    if out is not None:
        with Outputs(record, f"{out}.kinship.json") as outputs:
            rounded = result.pairs.with_columns(pl.selectors.float().round_sig_figs(6))
            write_tsv(rounded, outputs.stage(f"{out}.kinship.tsv", private=True))
            write_tsv(result.unrelated, outputs.stage(f"{out}.unrelated.tsv", private=True))
    return result


KINSHIP = Divisible(_compare, _finish)


def independent_set(count: int, pairs: list[tuple[int, int]]) -> Flags:
    """Keeps whoever has the fewest relatives left, drops those relatives, and repeats."""
    relatives = defaultdict(set)
    for first, second in pairs:
        relatives[first].add(second)
        relatives[second].add(first)
    kept, queue = np.ones(count, bool), sorted((len(own), at) for at, own in relatives.items())
    while queue:
        person, touched = heapq.heappop(queue)[1], set()
        for dropped in relatives.pop(person, ()):
            kept[dropped] = False
            for other in relatives.pop(dropped) & relatives.keys():
                relatives[other].discard(dropped)
                touched.add(other)
        for other in touched & relatives.keys():
            heapq.heappush(queue, (len(relatives[other]), other))
    return kept
