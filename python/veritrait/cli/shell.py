"""What every subcommand shares: option groups, messages, a progress bar and plain errors."""

import dataclasses
import inspect
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from veritrait._core import InputError
from veritrait.io.columns import Columns
from veritrait.io.genotypes import GenotypeFiles
from veritrait.io.record import InputWarning, logger
from veritrait.io.selection import Filters
from veritrait.io.types import Names, Progress
from veritrait.loci.clumping import Clumping

GROUPS: dict[type, tuple[str, str]] = {
    GenotypeFiles: ("Genotypes", ""),
    Filters: ("Filters", ""),
    Columns: ("Columns", ""),
    Clumping: ("Clumping", "clump_"),
}
"""Each field of these dataclasses becomes an option, under a heading and with a prefix."""


def _option(name: str, kind: Any, default: Any, text: str, panel: str | None) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=panel)
    annotation = Annotated[kind, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _options_of(group: type) -> Iterator[inspect.Parameter]:
    panel, prefix = GROUPS[group]
    for field in dataclasses.fields(group):
        kind: Any = field.type
        if kind == Names:
            kind = list[str] | None
        elif kind not in (bool, float, float | None, int | None):
            kind = str | None
        default = None if field.default == () else field.default
        yield _option(prefix + field.name, kind, default, field.metadata["help"], panel)


def _build(group: type, given: dict[str, Any]) -> Any:
    values = {}
    for field in dataclasses.fields(group):
        value = given.pop(GROUPS[group][1] + field.name)
        values[field.name] = ",".join(value or ()) if field.type == Names else value
    return group(**values)


def subcommand(function: Callable[..., str | None]) -> Callable[..., None]:
    """Wraps a function that returns what to print.

    A parameter typed as one of `GROUPS` is spread into options, and `progress` is supplied.
    """
    parameters = inspect.signature(function).parameters
    groups = {name: p.annotation for name, p in parameters.items() if p.annotation in GROUPS}

    def run(*, quiet: bool, **given: Any) -> None:
        given.pop("unused_seed", None)
        with _terminal(quiet) as progress:
            built = {name: _build(group, given) for name, group in groups.items()}
            summary = function(**given, **built, **({"progress": progress} if "progress" in parameters else {}))
        if summary and not quiet:
            print(summary)

    own = [p.replace(kind=p.KEYWORD_ONLY) for n, p in parameters.items() if n not in {*groups, "progress"}]
    quiet = _option("quiet", bool, False, "Print only warnings and errors.", None)
    if "seed" not in parameters:
        # Pipelines pass one set of common options to every step, random or not.
        unused = Annotated[int, typer.Option("--seed", hidden=True)]
        own.append(quiet.replace(name="unused_seed", default=0, annotation=unused))
    options = [*own, quiet, *(option for group in groups.values() for option in _options_of(group))]
    run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in options}
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    return run


class _Stderr(logging.Handler):
    """Looks the stream up each time, as the progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def _terminal(quiet: bool) -> Iterator[Progress | None]:
    logger.handlers, logger.propagate = [_Stderr()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    # A scheduler's SIGTERM should remove partial outputs, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), _bar(not quiet and sys.stderr.isatty()) as progress:
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = lambda message, *_, **__: logger.warning("Warning: %s", message)
            yield progress
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        logger.error("Error: %s", f"{error.filename}: {error.strerror}" if named else error)  # type: ignore[union-attr]
        raise typer.Exit(1) from None


@contextmanager
def _bar(shown: bool) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)

        def update(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[task].description or done < bar.tasks[task].completed:
                bar.reset(task, description=stage, total=total)
            bar.update(task, completed=done)

        yield update
