"""What happens around every public function."""

import inspect
import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import cache, wraps

import polars as pl

from veritrait.runtime import IMPORTED_BY, log
from veritrait.runtime.record import Record, describe

PATIENCE = 10
"""Seconds that polars may take over a thousand numbers."""


class ForkError(RuntimeError):
    """The process was forked, and cannot work."""


def command[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Gives each call a record of its own, which starts with the arguments."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        refuse_fork()
        given = inspect.signature(function).bind(*arguments, **options)
        given.apply_defaults()
        given.arguments.pop("progress", None)
        with log.recording(Record(function.__name__, describe(given.arguments))):
            return function(*arguments, **options)

    return call


def refuse_fork() -> None:
    """A forked child lacks the threads of polars and torch, and would wait for them for ever."""
    if _lacks_threads(os.getpid()):
        raise ForkError(
            "Veritrait cannot work in a process that was forked from one at work. Start workers "
            "with 'forkserver' (the default) or 'spawn', from under `if __name__ == '__main__':`"
        )


@cache
def _lacks_threads(process: int) -> bool:
    is_worker = multiprocessing.parent_process() is not None
    method = multiprocessing.get_start_method(allow_none=True) if is_worker else None
    if method != "forkserver":
        return method == "fork" or process != IMPORTED_BY
    # The server imports the user's script before it forks, which may have put polars to work.
    numbers = pl.DataFrame({"number": range(1000)})
    probe = threading.Thread(target=numbers.group_by("number").len, daemon=True)
    probe.start()
    probe.join(PATIENCE)
    return probe.is_alive()
