"""`kinship`: pairs of relatives, and a maximal set of people without any."""

import heapq
from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, Progress
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.matrix import hold
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.io.writers import write_tsv
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.executors import PATH
from veritrait.runtime.jobs import Job, Share, Tables
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, ShardLike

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


@command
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
    if not (king_table_filter <= 0.5 and 0 <= king_cutoff <= 0.5):
        raise InputError("a kinship is at most 0.5, and --king-cutoff cannot be negative")
    job = KinshipJob(genotypes, filters, king_table_filter, king_cutoff)
    return job.run(out, shard, executor, shards, Resources.of(threads, progress))


@dataclass(frozen=True)
class KinshipJob(Job[Kinship]):
    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    least_listed: float
    cutoff: float

    def work(self, shard: Shard, resources: Resources) -> Share:
        selection = Selection(self.genotypes, self.filters, resources)
        variants = Panel(selection).variants.filter(AUTOSOMAL)
        if variants.is_empty():
            raise InputError("kinship needs autosomal variants")
        log.counts(variants_used=len(variants))
        people = np.flatnonzero(selection.kept)
        # Each person is paired with the earlier ones, so equal shares of work end at square roots.
        start = round(len(people) * ((shard.index - 1) / shard.count) ** 0.5)
        stop = round(len(people) * (shard.index / shard.count) ** 0.5)
        matrix = hold(selection, variants, people, fill=False).matrix
        advance = resources.stage("Comparing", sum(range(start, stop)))
        thresholds = [self.least_listed, self.cutoff]
        counts, kinships = matrix.relatives(start, stop, min(thresholds), advance)
        pairs = pl.DataFrame(counts, ["FIRST", "SECOND", "NSNP", "HETHET", "IBS0"], orient="row")
        pairs = pairs.with_columns(
            KINSHIP=kinships, LISTED=kinships >= self.least_listed, RELATED=kinships > self.cutoff
        )
        tables = {"pairs": pairs, "people": selection.ids.filter(selection.kept)}
        return Share(tables, lambda: [selection.fingerprint(), thresholds])

    @staticmethod
    def finish(shares: list[Tables], out: FilePath | None) -> Kinship:
        people = shares[0]["people"]
        pairs = pl.concat(share["pairs"] for share in shares)
        related = pairs.filter("RELATED").select("FIRST", "SECOND").rows()
        listed = pairs.filter("LISTED")
        columns = [
            people[listed["FIRST"]].select(pl.all().name.suffix("1")),
            people[listed["SECOND"]].select(pl.all().name.suffix("2")),
            listed.select("NSNP", pl.col("HETHET", "IBS0") / pl.col("NSNP"), "KINSHIP"),
        ]
        unrelated = people.filter(independent_set(len(people), related))
        result = Kinship(pl.concat(columns, how="horizontal"), unrelated)
        log.results(pairs=len(listed), unrelated=len(unrelated))
        if out is not None:
            with Outputs(out) as outputs:
                rounded = result.pairs.with_columns(pl.selectors.float().round_sig_figs(6))
                write_tsv(rounded, outputs.stage(f"{out}.kinship.tsv", private=True))
                write_tsv(unrelated, outputs.stage(f"{out}.unrelated.tsv", private=True))
        return result


def independent_set(count: int, pairs: list[tuple[int, int]]) -> Flags:
    """Keeps whoever has the fewest relatives left, drops those relatives, and repeats."""
    relatives = defaultdict(set)
    for first, second in pairs:
        relatives[first].add(second)
        relatives[second].add(first)
    kept = np.ones(count, bool)
    queue = sorted((len(family), person) for person, family in relatives.items())
    while queue:
        _, person = heapq.heappop(queue)
        touched = set()
        for dropped in relatives.pop(person, ()):
            kept[dropped] = False
            for other in relatives.pop(dropped) & relatives.keys():
                relatives[other].discard(dropped)
                touched.add(other)
        for other in touched & relatives.keys():
            heapq.heappush(queue, (len(relatives[other]), other))
    return kept
