"""Writes tables, and names their files."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.io.tables import PARQUET, SHEETS
from veritrait.runtime.outputs import Outputs

DIGITS = 10
"""Significant digits of the statistics in text files."""
SMALLEST_LOG10P = 300
"""Beyond this, P is written from its logarithm."""
IDS = {"FID", "IID", "FID1", "IID1", "FID2", "IID2"}
HARMLESS = r"^[+-]([+?-]*|[ACGTN]+|\d*\.?\d+([eE][+-]?\d+)?)$"
"""Signs alone, the alleles of an indel, and numbers."""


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


def defused(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before text that a spreadsheet would take for a formula.

    People's IDs stay as they are, as they must match those in other files.
    """
    for column in frame:
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        if is_text and column.name not in IDS and _may_hold_formulas(column.cast(pl.String)):
            frame = frame.with_columns(_defused(column.cast(pl.String)))
    if min(frame.columns, default="A") < "A":
        frame = frame.rename(
            dict(zip(frame.columns, _defused(pl.Series(frame.columns)), strict=True))
        )
    return frame


def _may_hold_formulas(text: pl.Series) -> bool:
    """Far quicker than a pattern: the signs sort before digits, or between them and letters."""
    first = str(text.min())
    return first < "." or (first < "A" and str(text.max()) >= "=")


def _defused(text: pl.Series) -> pl.Series:
    is_formula = text.str.contains(r"^\s*[=+@-]") & ~text.str.contains(HARMLESS)
    return ("'" + text).zip_with(is_formula, text).alias(text.name)


def write_tsv(
    frame: pl.DataFrame,
    file: Path | IO[bytes],
    *,
    header: bool = True,
    null: str = "NA",
    verbatim: bool = False,
) -> None:
    """`verbatim` is for data that other programs will read, as opposed to results."""
    frame = frame if verbatim else defused(frame)
    frame.write_csv(file, separator="\t", null_value=null, include_header=header)


def write_result(
    table: pl.DataFrame, out: FilePath | None, *, private: bool = False
) -> pl.DataFrame:
    """For a command with one table: writes it, if asked, with the record in `OUT.json`."""
    if out is not None:
        with Outputs(out) as outputs:
            printed = with_p(table) if {"P", "LOG10P"} <= set(table.columns) else table
            table_writer(out)(printed, outputs.stage(out, private=private))
    return table


def write_pages(pages: Iterable[pl.DataFrame], out: FilePath) -> None:
    """As `write_result`, for an association table that is too long to hold."""
    options = _text_options(out)
    with Outputs(out) as outputs, outputs.stage(out).open("wb") as file:
        if options is not None:
            # Compressed pieces that follow each other are one valid stream.
            for at, page in enumerate(pages):
                defused(with_p(page)).write_csv(file, include_header=not at, **options)
            return
        with TemporaryDirectory() as folder:
            paths = []
            for at, page in enumerate(pages):
                paths.append(Path(folder, str(at)))
                page.write_parquet(paths[-1], compression="lz4")
            pl.scan_parquet(paths, glob=False).sink_parquet(file)


def table_writer(name: FilePath, *, verbatim: bool = False) -> Callable[[pl.DataFrame, Path], None]:
    """Writes Parquet, CSV or TSV, plain or compressed, as the suffixes of `name` say."""
    if (options := _text_options(name)) is None:
        return pl.DataFrame.write_parquet
    # The compressed bytes depend on how a frame is chunked, as after shards are joined.
    return lambda frame, path: (
        (frame if verbatim else defused(frame)).rechunk().write_csv(path, **options)
    )


def _text_options(name: FilePath) -> dict[str, Any] | None:
    """For `write_csv`, or None if the name is of a Parquet file."""
    file = Path(os.fspath(name).lower())
    last = file.suffix
    if last in PARQUET:
        return None
    if last in (".bz2", ".xz", ".bgz", ".zip"):
        raise InputError(f"{name}: {last} cannot be written; end the name in .gz or .zst")
    if last in SHEETS:
        raise InputError(
            f"{name}: spreadsheets cannot be written; name a .tsv, .csv or .parquet file"
        )
    compressions = {".gz": "gzip", ".zst": "zstd"}
    plain = file.with_suffix("") if last in compressions else file
    return {
        "separator": "," if plain.suffix == ".csv" else "\t",
        "null_value": "NA",
        "compression": compressions.get(last, "uncompressed"),
        "compression_level": 1 if last in compressions else None,
        "check_extension": False,
    }
