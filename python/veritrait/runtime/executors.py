"""Tasks on a `concurrent.futures` executor, whose workers may be on other machines."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

from veritrait.runtime.command import refuse_fork

PATH = {"path": True}
"""The metadata of a dataclass's field that may name files."""


def results_of[T](
    executor: Executor,
    tasks: Sequence[Callable[..., T]],
    advance: Callable[[int], None],
    *shared: object,
) -> Generator[T]:
    """In order. An error, or Ctrl-C, cancels the tasks that have not started.

    Every task is called with `shared`, which is sent to a Dask cluster only once.
    """
    arguments = [_scattered(executor, value, len(tasks)) for value in shared]
    # A token of its own stops Dask from answering with the result of an earlier, equal task.
    futures = [executor.submit(_perform, task, os.urandom(8), *arguments) for task in tasks]
    try:
        for future in futures:
            yield future.result()
            advance(1)
    finally:
        for future in futures:
            future.cancel()


def _scattered(executor: Executor, value: object, tasks: int) -> object:
    # Dask's executor has no public way to its client, nor to share data without it.
    if not (client := getattr(executor, "_client", None)):
        return value
    # A cluster that grows on demand has no worker until it has a task.
    executor.submit(os.urandom, 0).result()
    workers = list(client.nthreads())[:tasks]
    return client.scatter([value], workers, broadcast=True, hash=False)[0]


def _perform[T](task: Callable[..., T], token: bytes, *arguments: object) -> T:
    refuse_fork()
    return task(*arguments)


def anchored[T](value: T) -> T:
    """With each path in it absolute, for a worker that has another working folder."""
    if is_dataclass(value) and not isinstance(value, type):
        paths = [field.name for field in fields(value) if "path" in field.metadata]
        return replace(value, **{name: anchored(getattr(value, name)) for name in paths})
    if isinstance(value, str | os.PathLike):
        return os.path.join(Path.cwd(), value)  # type: ignore[return-value]  # noqa: PTH118
    return value
