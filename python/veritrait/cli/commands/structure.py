"""Commands about relatives and ancestry."""

from typing import Annotated

import veritrait
from veritrait import Filters, GenotypeFiles
from veritrait.aliases import Progress
from veritrait.cli import options as opt


def pca(
    genotypes: GenotypeFiles,
    filters: Filters,
    progress: Progress | None,
    out: opt.File,
    components: Annotated[int, "How many to find."] = 10,
    prune: Annotated[bool, "First prune to common variants in little LD (the default)."] = True,
    seed: opt.Seed = 0,
    threads: opt.Threads = None,
) -> str:
    """Find principal components of ancestry, to use as covariates."""
    return f"{components} components of {len(veritrait.pca(**locals())):,} people written to {out}"


def kinship(
    genotypes: GenotypeFiles,
    filters: Filters,
    progress: Progress | None,
    out: opt.Prefix,
    king_table_filter: Annotated[float, "The least kinship of a pair that is listed."] = 0.0442,
    king_cutoff: Annotated[float, "People are related if their kinship is above this."] = 0.0884,
    shard: opt.Shard = None,
    scheduler: opt.Scheduler = None,
    shards: opt.Shards = None,
    threads: opt.Threads = None,
) -> str:
    """Find pairs of relatives (KING-robust), and a set of people without any."""
    found = veritrait.kinship(**opt.passed_on(locals()))
    unrelated = "" if shard else f" and {len(found.unrelated):,} unrelated people"
    return f"{len(found.pairs):,} pairs{unrelated} {opt.written(out, shard)}"
