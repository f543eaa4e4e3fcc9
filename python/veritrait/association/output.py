"""A scan's files: written a batch at a time, resumed after a kill, and merged from shards."""

import shutil
from functools import partial
from pathlib import Path

import polars as pl

from veritrait.aliases import FilePath
from veritrait.association.fits import Fit
from veritrait.association.formats import (
    Format,
    TableWriter,
    check_format,
    join_parquet,
    shared_sites,
    suffix_of,
)
from veritrait.association.opening import Groups
from veritrait.association.scanner import Batch, batches
from veritrait.io.writers import file_names
from veritrait.runtime import log
from veritrait.runtime.checkpoints import Resumable
from veritrait.runtime.digests import digest
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.shards import Shard, Shards


def write_scan(groups: Groups, out: FilePath, format: Format, shard: Shard | None) -> pl.DataFrame:
    selection = groups.selection
    check_format(format, selection.chr_set)
    summary = groups.summary
    span = (shard or Shard()).span(len(selection))
    prefix = shard.prefix(out) if shard else out
    binary = dict(zip(summary["TRAIT"], summary["BINARY"], strict=True))
    files = {
        name: f"{prefix}.{stem}.{suffix_of(format, binary[name])}"
        for name, stem in zip(binary, file_names(list(binary)), strict=True)
    }

    def attempt() -> str:
        return digest(groups.fingerprint(stamps=True), groups.names, format, shard)

    # The threads share out the traits or, if there are few, each trait's rows.
    threads = selection.resources.threads
    each = -(-threads // len(files))
    with (
        Resumable(out, shard.prefix(out) if shard else None, attempt) as outputs,
        log.thread_pool(threads) as pool,
    ):
        writers = {
            name: TableWriter(outputs.stage(path), format, binary[name], each)
            for name, path in files.items()
        }
        first, done = outputs.position or (0, 0)
        for at in range(first, len(groups.names)):
            group = [writers[name] for name in groups.names[at]]
            rest = slice(span.start + done, span.stop)
            for batch in batches(selection, groups.design(at), rest, counted=at == 0):
                append = partial(_append, batch, done, shared_sites(batch.variants, format))
                list(pool.map(append, group, batch.fits))
                done += batch.read
                left = span.stop - span.start - done
                # So near the end, a checkpoint would cost about as much as it could save.
                if 2 * left > batch.read or at + 1 < len(groups.names):
                    outputs.checkpoint((at, done) if left else (at + 1, 0))
            done = 0
        list(pool.map(TableWriter.finish, writers.values()))
        listed = summary.select("TRAIT", "MODEL", "N", FILE=pl.Series(list(files.values())))
        log.results(traits=listed.to_dicts())
        if shard:
            shard.sign(out, outputs, digest("scan", groups.fingerprint(), format))
    return listed


def _append(batch: Batch, done: int, sites: bytes | None, writer: TableWriter, fit: Fit) -> None:
    writer.append(batch.table(fit), done, sites)


def merge_scan(shards: Shards) -> pl.DataFrame:
    with Outputs(shards.out) as outputs:
        for trait, name in zip(log.record().results["traits"], shards.names, strict=True):
            trait["FILE"] = f"{shards.out}.{name}"
            join = join_parquet if log.record().arguments["format"] == "parquet" else _join_text
            join(shards.files(name), outputs.stage(trait["FILE"]))
    return pl.DataFrame(log.record().results["traits"])


def _join_text(paths: list[Path], destination: Path) -> None:
    with destination.open("wb") as whole:
        for path in paths:
            with path.open("rb") as part:
                if path != paths[0]:
                    part.readline()
                shutil.copyfileobj(part, whole)
