"""Finds the separator and the header of a text table, and parses it."""

import copy
import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from veritrait._core import InputError, measure_rows
from veritrait.io.text import chunks

MISSING = ["", ".", "NA", "na", "N/A", "n/a", "#N/A", "#NA", "nan", "NaN", "NAN", "NULL", "null"]
SEPARATORS = "\t;, "
"""In order of preference. A space stands for any run of spaces and tabs."""
SPACES = b" \t\v\f"
PADDING = [b"\t", b"  ", b"\n ", b" \n"]
HEAD_LINES = 60
MAX_COLUMNS = 200_000

type IsHeader = Callable[[Sequence[str]], bool]
type Naming = Callable[[list[list[str]], int], tuple[list[str], int]]
"""From the first rows and the likely header's place: the names, and the first row of values."""


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A cell is over the module's limit.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def trimmed(text: pl.Expr) -> pl.Expr:
    """Without the spaces round it, and null if that leaves nothing."""
    text = text.str.strip_chars()
    return pl.when(text != "").then(text)


def find_header(rows: Sequence[Sequence[str]], is_header: IsHeader | None) -> int | None:
    """The first row that has a header's names (or any names) and is as wide as those below."""
    for at, row in enumerate(rows):
        below = [other for other in rows[at + 1 :] if any(other)]
        fitting = sum(len(other) == len(row) or filled(other) == filled(row) for other in below)
        named = is_header(row) if is_header else 2 * sum(map(bool, row)) > len(row)
        if filled(row) > 1 and named and 2 * fitting >= len(below):
            return at
    return None


def filled(row: Sequence[str]) -> int:
    """The width of a row without its trailing empty cells."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)


def _locate_header(lines: list[str], is_header: IsHeader | None) -> tuple[str, int]:
    """The separator, and the header's place among `lines`."""
    usable = [mark for mark in SEPARATORS if mark == " " or mark in "".join(lines)]
    for test in [is_header, None] if is_header else [None]:
        for separator in usable:
            at = find_header([split(line, separator) for line in lines], test)
            if at is not None:
                return separator, at
        for separator, line in itertools.product(usable, lines):
            if test and len(cells := split(line, separator)) > 1 and test(cells):
                # The rows below do not fit this header, which `_rectangular` will explain.
                return separator, lines.index(line)
    return "\t", 0


@dataclass(frozen=True)
class Rows:
    """A chunk of a file in which every row is whole, as polars would pad a short one."""

    data: bytes
    skipped: int
    """Lines of `data` that are not rows."""
    first_line: int
    """How many lines of the file come before its rows."""
    lines: int
    bare: bool = False
    """Whether it is known that no cell has spaces round it."""


class Delimited:
    """A text table. With `names`, the file has no header and those are its columns.

    Only its first chunk is held; each `read` after the first goes through the rest again.
    """

    def __init__(
        self,
        path: Path,
        is_header: IsHeader | None = None,
        names: Sequence[str] | Naming | None = None,
    ) -> None:
        self.path = path
        pieces = chunks(path)
        data = next(pieces, b"")
        # A pipe cannot be read twice, so all of it is held.
        held = list(itertools.islice(pieces, 1) if path.is_file() else pieces)
        self._held = None if path.is_file() and held else held
        self._unread: Iterator[bytes] | None = itertools.chain(iter(held), pieces)
        numbered = (
            (at, line.decode().rstrip("\n"))
            for at, line in enumerate(io.BytesIO(data))
            if line.strip(b" \t,;\n") and not line.startswith(b"##")
        )
        if not (head := dict(itertools.islice(numbered, HEAD_LINES))):
            raise InputError(f"{path}: the file is empty")
        lines = list(head.values())
        if names is None or callable(names):
            self.separator, at = _locate_header(lines, is_header)
            rows = [split(line, self.separator) for line in lines]
            self.header, first = names(rows, at) if names else (rows[at], at + 1)
            self.head = rows[first:]
            self._skipped = list(head)[first - 1] + 1 if first else min(head)
        else:
            self.separator = "\t" if lines[0].count("\t") == len(names) - 1 else " "
            self.header = list(names)
            self.head = [split(line, self.separator) for line in lines]
            self._skipped = min(head)
        if len(self.header) > MAX_COLUMNS:
            raise InputError(f"{path}: {len(self.header):,} columns; the limit is {MAX_COLUMNS:,}")
        self.preamble = b"".join(itertools.islice(io.BytesIO(data), self._skipped)).decode()
        """The text down to the header."""
        self._first = self._rectangular(data, self._skipped, 0)

    def _rows(self) -> Iterator[Rows]:
        yield (rows := self._first)
        later = self._unread or itertools.islice(chunks(self.path), 1, None)
        self._unread = None
        for data in later if self._held is None else self._held:
            yield (rows := self._rectangular(data, 0, rows.first_line + rows.lines))

    def pieces(self) -> Iterator[Self]:
        """Each chunk, as a table of its own."""
        for rows in self._rows():
            piece = copy.copy(self)
            piece._first = rows
            piece._held = []
            piece._unread = None
            yield piece

    def _rectangular(self, data: bytes, skipped: int, before: int) -> Rows:
        first_line = before + skipped
        start = 0
        for _ in range(skipped):
            start = data.find(b"\n", start) + 1 or len(data)
        separator = self.separator.encode()
        padding = (data.find(odd, max(start - 1, 0)) >= 0 for odd in PADDING)
        if separator == b" " and (data.startswith(b" ") or any(padding)):
            data = b"\n".join(map(b" ".join, map(bytes.split, data[start:].split(b"\n"))))
            start = skipped = 0
        if start == len(data):
            return Rows(b"", 0, first_line, 0)
        lines, is_rectangular = measure_rows(data, start, separator[0], len(self.header))
        if is_rectangular and data.find(b'"', start) < 0:
            spaces = SPACES.replace(separator, b"")
            bare = data.isascii() and all(data.find(space, start) < 0 for space in spaces)
            return Rows(data, skipped, first_line, lines, bare)
        return Rows(self._row_by_row(data[start:], first_line), 0, first_line, lines)

    def _row_by_row(self, body: bytes, first_line: int) -> bytes:
        width = len(self.header)
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self.separator, lineterminator="\n")
        text = io.StringIO(body.decode())
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if len(row) != width and (not any(row) or row[0].startswith("#")):
                    continue
                if not filled(self.header) <= len(row) or filled(row) > width:
                    raise csv.Error(
                        f"{len(row)} fields where {width} are expected; write NA for a missing "
                        "value, quote text that holds the separator, and remove any footer"
                    )
                writer.writerow(row[:width] + [""] * (width - len(row)))
        except csv.Error as error:
            place = f"{self.path}, line {first_line + reader.line_num}"
            way_out = "; close its quote, or save as Parquet" if "limit" in str(error) else ""
            raise InputError(f"{place}: {error}{way_out}") from None
        return out.getvalue().encode()

    def cells(self, at: int) -> list[str]:
        """A column's first few values."""
        return [row[at] for row in self.head if at < len(row) and row[at] not in MISSING]

    def has_decimal_commas(self) -> bool:
        cells = "\n".join(itertools.chain.from_iterable(self.head))
        # Outside a semicolon table, 1,234 may as well be a thousand.
        thousands = "" if self.separator == ";" else r"(?![1-9]\d{0,2},\d{3}$)"
        commas = re.search(rf"(?m)^-?{thousands}\d+,\d+([eE][-+]?\d+)?$", cells)
        return bool(commas) and not re.search(r"(?m)^-?(?![1-9]\d{0,2}\.\d{3}$)\d+\.\d+$", cells)

    def batches(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[pl.DataFrame]:
        """Columns as trimmed text, but for those of `numeric` in a chunk where all are numbers."""
        for rows in self._rows():
            frame = self._parse(rows, columns, set(numeric))[[str(at) for at in columns]]
            yield frame if rows.bare else frame.with_columns(trimmed(pl.col(pl.String)))

    def _parse(self, rows: Rows, columns: Sequence[int], numeric: set[int]) -> pl.DataFrame:
        width = len(self.header)
        schema = {str(at): pl.Float64() if at in numeric else pl.String() for at in range(width)}
        # Each spelling of a gap slows the parser, so NA is tried alone. An ID may look like a gap.
        spellings = [["NA"], MISSING] if numeric.issuperset(columns) else [["NA"]]
        for gaps in spellings:
            try:
                return pl.read_csv(
                    rows.data,
                    has_header=False,
                    skip_lines=rows.skipped,
                    separator=self.separator,
                    schema=schema,
                    columns=sorted(columns),
                    null_values=gaps if numeric else None,
                    raise_if_empty=False,
                )
            except pl.exceptions.PolarsError as error:
                if not numeric:
                    self._row_by_row(rows.data.split(b"\n", rows.skipped)[-1], rows.first_line)
                    raise InputError(f"{self.path}: {str(error).splitlines()[0]}") from None
        return self._parse(rows, columns, set())

    def read(self, columns: Sequence[int], numeric: Collection[int]) -> pl.DataFrame:
        frames = []
        for frame in self.batches(columns, numeric):
            frames.append(frame)
            if frame.dtypes != frames[0].dtypes:
                return self.read(columns, [])
        return pl.concat(frames)

    def line_of(self, value: str) -> int | None:
        """The first line with a cell that holds `value`, counting from 1."""
        pieces = chunks(self.path) if self.path.is_file() else []
        lines = (line for piece in pieces for line in io.StringIO(piece.decode()))
        for at, line in enumerate(lines, 1):
            if at > self._skipped and value in line and value in split(line, self.separator):
                return at
        return None
