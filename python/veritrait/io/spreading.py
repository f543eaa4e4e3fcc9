"""Runs a command whole, as one shard, or as shards on an executor."""

import os
import pickle
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from veritrait._core import InputError
from veritrait.forking import fork_safe
from veritrait.io.digests import digest
from veritrait.io.outputs import Outputs
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.shards import Shard, ShardLike, Shards
from veritrait.io.types import FilePath

T = TypeVar("T")
SHARDS = 22
"""The default number on an executor: one for each human autosome."""


def each(executor: Executor, tasks: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """The tasks' results in order. An error, or Ctrl-C, cancels those that have not started."""
    # A token of its own stops Dask from answering with the result of an earlier, equal task.
    futures = [executor.submit(_pickled, task, os.urandom(8)) for task in tasks]
    try:
        for future in futures:
            yield pickle.loads(future.result())
    finally:
        for future in futures:
            future.cancel()


@fork_safe
def _pickled(task: Callable[[], object], token: bytes) -> bytes:
    """A forked worker could not pickle a frame itself."""
    return pickle.dumps(task())


def anchored(value: T) -> T:
    """With each path in it absolute, for a worker that has another working folder."""
    if is_dataclass(value) and not isinstance(value, type):
        paths = [field.name for field in fields(value) if "path" in field.metadata]
        return replace(value, **{name: anchored(getattr(value, name)) for name in paths})
    if isinstance(value, str | os.PathLike):
        return os.path.join(Path.cwd(), value)  # type: ignore[return-value]  # noqa: PTH118
    return value


def plan_shards(
    shard: ShardLike | None, executor: Executor | None, shards: int | None
) -> list[Shard]:
    """Those that this call must work on."""
    if executor is None:
        if shards is not None:
            raise InputError("--shards needs --scheduler; --shard I/N runs one shard here")
        return [Shard() if shard is None else Shard.parse(shard)]
    if shard is not None:
        raise InputError("give either --shard or --scheduler, which makes shards of its own")
    count = Shard.parse((1, SHARDS if shards is None else shards)).count
    return [Shard(at + 1, count) for at in range(count)]


@dataclass(frozen=True)
class Share:
    """What one shard found."""

    tables: dict[str, pl.DataFrame]
    selection: Selection
    inputs: object = None
    """Whatever else the result depends on."""


@dataclass(frozen=True)
class Divisible(Generic[T]):
    """A command whose shards' tables fit in memory."""

    work: Callable[..., Share]
    """Takes a shard, a record, and the command's own arguments."""
    finish: Callable[[list[dict[str, pl.DataFrame]], FilePath | None, Record], T]
    """Makes the result from the shards' tables, and writes it if there is a name to write to."""

    def run(
        self,
        arguments: dict[str, Any],
        paths: dict[str, Any],
        record: Record,
        out: FilePath | None,
        shard: ShardLike | None,
        executor: Executor | None,
        shards: int | None,
    ) -> T:
        """`paths` are the arguments that may name files."""
        planned = plan_shards(shard, executor, shards)
        if executor:
            moved = arguments | {name: anchored(value) for name, value in paths.items()}
            settings = record.arguments | {"out": None}
            tasks = (partial(self._remote, own, record.command, settings, moved) for own in planned)
            advance, tables, contents = record.stage("Shards", len(planned)), [], []
            for own, content in each(executor, tasks):
                tables.append(own)
                contents.append(content)
                advance(1)
            return self.finish(tables, out, Record.combined(contents))
        share = self.work(planned[0], record, **arguments, **paths)
        if shard is None or out is None:
            return self.finish([share.tables], out, record)
        prefix = planned[0].prefix(out)
        with Outputs(record, f"{prefix}.json") as outputs:
            for name, table in share.tables.items():
                table.write_parquet(outputs.stage(f"{prefix}.{name}.parquet", private=True))
            fingerprint = digest(
                record.command, arguments, share.selection.fingerprint(), share.inputs
            )
            planned[0].sign(out, outputs, record, fingerprint)
        return self.finish([share.tables], None, record)

    def _remote(
        self, shard: Shard, command: str, settings: dict[str, Any], arguments: dict[str, Any]
    ) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
        record = Record(command, settings, silent=True)
        record.shard = {"index": shard.index}
        return self.work(shard, record, **arguments).tables, record.content()

    def merge(self, shards: Shards) -> None:
        names = [name.removesuffix(".parquet") for name in shards.names]
        files = zip(*map(shards.files, shards.names), strict=True)
        tables = [
            {name: pl.read_parquet(path, glob=False) for name, path in zip(names, own, strict=True)}
            for own in files
        ]
        self.finish(tables, shards.out, shards.record)
