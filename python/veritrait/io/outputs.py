"""Output files that appear under their names only when all of them are whole."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import IO, Literal, Self

import polars as pl

from veritrait._core import InputError
from veritrait.io.record import Record
from veritrait.io.types import FilePath

DIGITS = 10
"""Significant digits of the statistics in text files."""
SMALLEST_LOG10P = 300
"""Beyond this, P is written from its logarithm."""


class Outputs:
    """Stages files beside their destinations; a failure leaves what was there before."""

    def __init__(self, record: Record, record_path: FilePath | None) -> None:
        self._record = record
        self.staged: dict[Path, Path] = {}
        self._new_folders: list[Path] = []
        self._record_path = record_path

    def __enter__(self) -> Self:
        try:
            self._record_file = None if self._record_path is None else self.stage(self._record_path)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def stage(self, destination: FilePath, *, private: bool = False) -> Path:
        """A file that will become `destination`; only its owner may read a private one."""
        path = Path(destination)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device; the output needs a file name")
        inputs = (source for source in self._record.inputs if source.exists())
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise InputError(f"{path} is one of the inputs; choose another output name")
        if path in self.staged:
            raise InputError(f"two outputs would both be named {path}; choose another name")
        self.make_folder(path.parent)
        self.staged[path] = self._staging_path(path)
        self.staged[path].touch(0o600 if private else 0o666)
        return self.staged[path]

    def make_folder(self, folder: Path) -> None:
        """It is removed again if nothing comes of it."""
        self._new_folders += [
            each for each in [*reversed(folder.parents), folder] if not each.exists()
        ]
        folder.mkdir(parents=True, exist_ok=True)

    def _staging_path(self, path: Path) -> Path:
        return path.with_name(f".{path.name}.{os.getpid()}.partial")

    def _discard(self, error: BaseException | None) -> None:
        for staged in self.staged.values():
            staged.unlink(missing_ok=True)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is None:
                if self._record_file:
                    self._record.write(self._record_file)
                # The record was staged first and moves last, so it marks a finished command.
                for path, staged in reversed(self.staged.items()):
                    staged.replace(path)
        except BaseException as failure:
            error = failure
            raise
        finally:
            self._discard(error)
            for folder in reversed(self._new_folders):
                with suppress(OSError):
                    folder.rmdir()
        # polars reports a full disk as an error of its own, and without the file's name.
        if (
            isinstance(error, OSError | pl.exceptions.PolarsError)
            and self.staged
            and (code := re.search(r"\(os error (\d+)\)", str(error)))
        ):
            folder = next(iter(self.staged)).parent
            raise OSError(int(code[1]), os.strerror(int(code[1])), os.fspath(folder)) from None


def file_names(traits: Sequence[str]) -> list[str]:
    """Trait names as parts of file names, distinct even where case is ignored."""
    names = [re.sub(r"[^\w.+=@()-]", "_", trait)[:120] for trait in traits]
    uses = Counter(name.casefold() for name in names)
    return [
        name if uses[name.casefold()] == 1 else f"{name}.{place}"
        for place, name in enumerate(names, 1)
    ]


def with_p(frame: pl.DataFrame) -> pl.DataFrame:
    """Statistics as they are written: rounded, and with P as text where a float would be zero."""
    log10p = pl.col("LOG10P")
    # Rounding needs an exact power of ten, and would only add noise to a smaller P.
    p = pl.when(pl.col("P") > 1e-12).then(pl.col("P").round_sig_figs(DIGITS)).otherwise("P")
    if (frame["LOG10P"] > SMALLEST_LOG10P).any():
        exponent = log10p.ceil()
        mantissa = (10.0 ** (exponent - log10p)).round(6)
        tiny = pl.format("{}e-{}", mantissa, exponent.cast(pl.Int64, strict=False))
        beyond = (log10p > SMALLEST_LOG10P) & log10p.is_finite()
        p = pl.when(beyond).then(tiny).otherwise(p.cast(pl.String))
    return frame.with_columns(pl.selectors.float().exclude("P").round_sig_figs(DIGITS), P=p)


def write_tsv(
    frame: pl.DataFrame, file: Path | IO[bytes], *, header: bool = True, null: str = "NA"
) -> None:
    frame.write_csv(file, separator="\t", null_value=null, include_header=header)


def write_result(
    table: pl.DataFrame, out: FilePath | None, record: Record, *, private: bool = False
) -> pl.DataFrame:
    """For a command with one table: writes it, if asked, with the record in `OUT.json`."""
    if out is not None:
        with Outputs(record, f"{out}.json") as outputs:
            printed = with_p(table) if {"P", "LOG10P"} <= set(table.columns) else table
            table_writer(out)(printed, outputs.stage(out, private=private))
    return table


def table_writer(name: FilePath) -> Callable[[pl.DataFrame, Path], None]:
    """Writes Parquet, CSV or TSV, plain or compressed, as the suffixes of `name` say."""
    *_, inner, last = ["", "", *Path(os.fspath(name).lower()).suffixes]
    if last in (".parquet", ".pq"):
        return pl.DataFrame.write_parquet
    if last in (".xlsx", ".xls", ".ods"):
        raise InputError(
            f"{name}: spreadsheets cannot be written; name a .tsv, .csv or .parquet file"
        )
    compressions: dict[str, Literal["gzip", "zstd"]] = {".gz": "gzip", ".zst": "zstd"}
    separator = "," if (inner if last in compressions else last) == ".csv" else "\t"
    return lambda frame, path: frame.write_csv(
        path,
        separator=separator,
        null_value="NA",
        compression=compressions.get(last, "uncompressed"),
        compression_level=1 if last in compressions else None,
        check_extension=False,
    )


def examples(values: Iterable[object], count: int = 3) -> str:
    """The first few values, quoted, for a message."""
    return ", ".join(repr(value) for value, _ in zip(values, range(count), strict=False))
