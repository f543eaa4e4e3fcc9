"""What a command says as it works, for the `veritrait` logger and the command's record."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, SupportsInt

from veritrait.runtime.record import Record, Section, no_tallies

logger = logging.getLogger("veritrait")


class InputWarning(UserWarning):
    """The input was used, but something in it deserves a look."""


@dataclass(frozen=True)
class _Scope:
    record: Record
    level: int
    logged: set[str]


_scope = ContextVar[_Scope]("scope")
_adding = threading.Lock()


def _current() -> _Scope:
    return _scope.get(None) or _Scope(Record(), logging.INFO, set())


def record() -> Record:
    """Of the command that is running."""
    return _current().record


@contextmanager
def recording(kept: Record, level: int = logging.INFO) -> Iterator[Record]:
    kept.inputs |= record().inputs
    with _scope.set(_Scope(kept, level, set())):
        yield kept


@contextmanager
def apart(kept: Record) -> Iterator[Record]:
    """Notes and counts go to `kept`. What has been logged already is not logged again."""
    for shared in ("command", "arguments", "inputs", "warnings", "results"):
        setattr(kept, shared, getattr(record(), shared))
    with _scope.set(replace(_current(), record=kept)):
        yield kept


def quietly() -> AbstractContextManager[Record]:
    """For work whose notes and counts would only repeat or confuse the command's."""
    return recording(Record(inputs=record().inputs, warnings=record().warnings), logging.DEBUG)


@contextmanager
def section() -> Iterator[dict[str, Any]]:
    """Collects the notes and tallies of some work, so that they can be stored and `replay`ed."""
    inner = replace(record(), notes=[], tallies=no_tallies())
    said = {"notes": inner.notes, "tallies": inner.tallies}
    with _scope.set(replace(_current(), record=inner)):
        yield said
    replay(said)


def replay(said: dict[str, Any]) -> None:
    """Tallies replace earlier ones, as they come from another pass over the same variants."""
    kept = record()
    kept.notes += [message for message in said["notes"] if message not in kept.notes]
    if any(said["tallies"].values()):
        kept.tallies |= said["tallies"]


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Its threads write to this command's record."""
    return ThreadPoolExecutor(threads, initializer=_scope.set, initargs=(_current(),))


@contextmanager
def side_by_side[T, R](
    work: Callable[[T], R], items: Sequence[T], threads: int
) -> Iterator[Iterator[R]]:
    """As `map`, with up to `threads` items under way."""
    if min(threads, len(items)) < 2:
        # Only the main thread hears Ctrl-C at once.
        yield map(work, items)
        return
    pool = thread_pool(threads)
    try:
        yield pool.map(work, items, buffersize=threads)
    finally:
        pool.shutdown(cancel_futures=True)


def info(message: str) -> None:
    """For the log alone."""
    logger.log(_current().level, message)


def note(message: str) -> None:
    scope = _current()
    if message not in scope.record.notes:
        scope.record.notes.append(message)
    if message not in scope.logged:
        scope.logged.add(message)
        info(message)


def warn(message: str) -> None:
    if message not in record().warnings:
        record().warnings.append(message)
        warnings.warn(message, InputWarning, stacklevel=2)


def read(*paths: Path) -> None:
    record().inputs |= {path: path.stat().st_size for path in paths}


def counts(**values: int) -> None:
    record().counts |= values


def results(**values: object) -> None:
    record().results |= values


def drop(reason: str, count: SupportsInt) -> None:
    if count := int(count):
        _add(record().dropped, reason, count)
        info(f"Dropped {count:,} {reason}.")


def tally(kind: Section, name: str, count: SupportsInt) -> None:
    """Adds to a count that is summed over batches, resumed attempts and shards."""
    if count := int(count):
        _add(record().tallies[kind], name, count)


def _add(totals: dict[str, int], name: str, count: int) -> None:
    with _adding:
        totals[name] = totals.get(name, 0) + count


def examples(values: Iterable[object], count: int = 3) -> str:
    """The first few values, quoted, for a message."""
    return ", ".join(repr(value) for value in islice(values, count))
