"""Keeps the commands working in a forked child, such as a `multiprocessing` worker.

polars and torch leave their threads behind in the parent, and would wait for them for ever. So a
child hands each call to a new interpreter.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from veritrait._core import InputError

P = ParamSpec("P")
R = TypeVar("R")

_threads_lost = False


def _note_fork() -> None:
    global _threads_lost
    _threads_lost = "polars" in sys.modules


os.register_at_fork(after_in_child=_note_fork)


def fork_safe(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        if not _threads_lost:
            return function(*arguments, **options)
        options.pop("progress", None)
        result: R = _call_afresh(call, arguments, options)
        return result

    return call


def _call_afresh(*call: Any) -> Any:
    import io
    import pickle
    import subprocess

    import polars as pl

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            # polars would pickle a frame on its threads.
            if isinstance(value, pl.DataFrame):
                return pl.DataFrame, ({x.name: x.to_list() for x in value}, value.schema)
            return NotImplemented

    request = io.BytesIO()
    pickle.dump(sys.path, request)
    try:
        Pickler(request).dump(call)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"after fork, the arguments must be picklable ({error}); start workers with 'spawn'"
        ) from None
    code = "import pickle, sys; sys.path = pickle.load(sys.stdin.buffer)\n"
    code += f"from {__name__} import _serve; _serve()"
    done = subprocess.run(
        [sys.executable, "-c", code], input=request.getvalue(), stdout=subprocess.PIPE, check=True
    )
    result, failure = pickle.loads(done.stdout)
    if failure:
        raise failure
    return result


def _serve() -> None:
    import pickle

    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        function, arguments, options = pickle.load(sys.stdin.buffer)
        outcome: tuple[Any, Exception | None] = function(*arguments, **options), None
    except Exception as error:
        outcome = None, error
    pickle.dump(outcome, answer)
