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
    executor: Executor, tasks: Sequence[Callable[[], T]], advance: Callable[[int], None]
) -> Generator[T]:
    """In order. An error, or Ctrl-C, cancels the tasks that have not started."""
    # A token of its own stops Dask from answering with the result of an earlier, equal task.
    futures = [executor.submit(_perform, task, os.urandom(8)) for task in tasks]
    try:
        for future in futures:
            yield future.result()
            advance(1)
    finally:
        for future in futures:
            future.cancel()


def _perform[T](task: Callable[[], T], token: bytes) -> T:
    refuse_fork()
    return task()


def anchored[T](value: T) -> T:
    """With each path in it absolute, for a worker that has another working folder."""
    if is_dataclass(value) and not isinstance(value, type):
        paths = [field.name for field in fields(value) if "path" in field.metadata]
        return replace(value, **{name: anchored(getattr(value, name)) for name in paths})
    if isinstance(value, str | os.PathLike):
        return os.path.join(Path.cwd(), value)  # type: ignore[return-value]  # noqa: PTH118
    return value
