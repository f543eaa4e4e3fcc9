"""`ldscore`: how much variation each variant tags."""

import os
from concurrent.futures import Executor

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.forking import fork_safe
from veritrait.heritability.reference import write_scores
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike, Part
from veritrait.io.genotypes.plink import read_centimorgans
from veritrait.io.outputs import Outputs
from veritrait.io.panel import Panel, by_chromosome
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.shards import Shard, ShardLike
from veritrait.io.spreading import Divisible, Share
from veritrait.io.types import FilePath, Floats, Progress

DEFAULT_KB = 1000.0


@fork_safe
def ldscore(
    genotypes: GenotypesLike,
    *,
    ld_wind_kb: float | None = None,
    ld_wind_cm: float | None = None,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    shard: ShardLike | None = None,
    executor: Executor | None = None,
    shards: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Sums r2 - (1 - r2) / (n - 2) over a window on each side of each autosomal variant.

    Args:
        ld_wind_kb: The window in kb; 1,000 by default.
        ld_wind_cm: The window in centimorgans instead, from a .bim file's third column.
        out: A prefix for LDSC's three files; with `{chr}` in it, three for each chromosome.
        shard: Work on only this share of the chromosomes, as in "3/22", for `merge`.
        executor: Work as `shards` shards on its workers, which must see the same files.

    Returns:
        CHR, SNP, BP, MAF and L2, for the variants that are not monomorphic.
    """
    record = Record("ldscore", locals())
    if (ld_wind_kb and ld_wind_cm) or any(
        size is not None and not size > 0 for size in (ld_wind_kb, ld_wind_cm)
    ):
        raise InputError("give one window above 0: --ld-wind-kb or --ld-wind-cm")
    arguments = {"kb": ld_wind_kb or DEFAULT_KB, "centimorgans": ld_wind_cm}
    paths = {"genotypes": genotypes, "filters": filters}
    return LDSCORE.run(arguments, paths, record, out, shard, executor, shards)


def _score_share(
    shard: Shard,
    record: Record,
    genotypes: GenotypesLike,
    filters: Filters,
    kb: float,
    centimorgans: float | None,
) -> Share:
    panel = Panel(Selection(genotypes, filters, record))
    return Share({"scores": score_panel(panel, kb, centimorgans, shard)}, panel.selection)


def _finish(
    shares: list[dict[str, pl.DataFrame]], out: FilePath | None, record: Record
) -> pl.DataFrame:
    scores = pl.concat(share["scores"] for share in shares)
    if scores.is_empty() and not record.arguments["shard"]:
        raise InputError("every variant is monomorphic in these samples")
    if out is not None:
        with Outputs(record, os.fspath(out).replace("{chr}", "all") + ".ldscore.json") as outputs:
            write_scores(scores, out, outputs)
    return scores


LDSCORE = Divisible(_score_share, _finish)


def score_panel(
    panel: Panel, kb: float = DEFAULT_KB, centimorgans: float | None = None, shard: Shard = Shard()
) -> pl.DataFrame:
    selection, record = panel.selection, panel.selection.record
    autosomal = panel.variants.filter(AUTOSOMAL)
    record.drop("variants that are not autosomal", len(panel.variants) - len(autosomal))
    if selection.kept.sum() < 3 or autosomal.is_empty():
        raise InputError("LD scores need autosomal variants and at least 3 samples")
    advance, tables = (
        record.stage("Scoring LD", len(autosomal)),
        [autosomal.clear().select("CHR", "SNP", "BP", MAF=0.0, L2=0.0)],
    )
    maps: dict[int, Floats] = {}
    for at, group in by_chromosome(autosomal, shard):
        segment = selection.segments[at]
        if centimorgans and at not in maps:
            maps[at] = _genetic_map(segment.part, record)
        coordinate = (
            maps[at][group["SOURCE_ROW"]] if centimorgans else pl.col("BP").cast(pl.Float64)
        )
        group = group.with_columns(AT=coordinate).sort("AT", "BP", maintain_order=True)
        rows, places, window = (
            group["SOURCE_ROW"].to_numpy(),
            group["AT"].to_numpy(),
            centimorgans or 1000 * kb,
        )
        scores, frequencies = _core.ld_scores(
            segment.part.source, rows, places, window, segment.kept, record.threads, advance
        )
        maf = np.minimum(frequencies, 1 - np.array(frequencies))
        tables.append(group.select("CHR", "SNP", "BP").with_columns(MAF=maf, L2=np.array(scores)))
    polymorphic = pl.concat(tables).filter(pl.col("MAF") > 0)
    record.tally("dropped", "monomorphic variants", sum(map(len, tables)) - len(polymorphic))
    return polymorphic


def _genetic_map(part: Part, record: Record) -> Floats:
    maps = [read_centimorgans(path, record) for path in part.paths if path.suffix == ".bim"]
    if not maps or not maps[0].any():
        raise InputError("--ld-wind-cm needs a .bim file with a genetic map; use --ld-wind-kb")
    return maps[0]
