"""What a command shows: notes, a progress bar, tables and plain errors."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Progress
from veritrait.runtime.log import InputWarning, logger


class _Stderr(logging.Handler):
    """Looks the stream up each time, as the progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def terminal(quiet: bool) -> Iterator[Progress | None]:
    logger.handlers, logger.propagate = [_Stderr()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    # A scheduler's SIGTERM should remove partial outputs, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with warnings.catch_warnings(), _bar(not quiet and sys.stderr.isatty()) as progress:
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = lambda message, *_, **__: logger.warning("Warning: %s", message)
        yield progress


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}"
        )
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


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


def as_pairs(values: Mapping[str, object]) -> str:
    width = max(map(len, values))
    return "\n".join(f"{name:{width}}  {_cell(value)}" for name, value in values.items())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2e}" if 0 < abs(value) < 1e-3 else f"{value:.3f}"
    return "NA" if value is None else str(value)


def as_text(table: pl.DataFrame, rows: int = 30) -> str:
    """The first rows, in aligned columns."""
    cells = [table.columns, *([_cell(value) for value in row] for row in table.head(rows).rows())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.ljust if kind == pl.String else str.rjust for kind in table.dtypes]
    lines = [
        "  ".join(
            align(cell, width) for cell, width, align in zip(row, widths, aligns, strict=True)
        ).rstrip()
        for row in cells
    ]
    return "\n".join(lines + ([f"... and {len(table) - rows:,} more"] if len(table) > rows else []))
