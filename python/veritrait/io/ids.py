"""IDs: finding them in a table of people, and lists of them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.io.delimited import MISSING, IsHeader, filled, is_number
from veritrait.io.text import read_utf8
from veritrait.runtime.log import examples

PLAIN_NAMES = ["iid", "id_2", "participant.eid", "eid", "f.eid", "id", "id_1", "sample_id"]
NOUNS = ["sample", "individual", "ind", "participant", "person", "subject", "subj", "patient"]
ID_NAMES = PLAIN_NAMES + [f"{noun}{gap}id" for noun in NOUNS for gap in ["", *"_. -"]]
"""In order of preference."""
ID_WORD = re.compile(rf"(?i:#?({'|'.join(NOUNS)})s?(.?name)?|.*[_. -]id)|.*[a-z]I[Dd]")
"""A name that marks the IDs only if it is the first column's."""
WITHDRAWN = pl.col("IID").str.contains(r"^-\d+$")
"""UK Biobank replaces the ID of someone who withdraws with a negative number."""


def id_candidates(header: Sequence[str]) -> list[str]:
    """The columns that are named like a person's ID, the likeliest first."""
    names = _folded(header)
    return [names[name] for name in dict.fromkeys(ID_NAMES) if name in names]


def _folded(header: Sequence[str]) -> dict[str, str]:
    return {name.lstrip("#").strip().lower(): name for name in reversed(header)}


def id_columns(header: Sequence[str], chosen: Sequence[str] = ()) -> dict[str, str]:
    """The header's names for IID, which is the first of `chosen` if any, and FID."""
    names = _folded(header)
    family = names.get("fid") or ("id_2" in names and names.get("id_1"))
    if not (people := chosen or id_candidates(header)):
        return {}
    return (
        {"FID": family, "IID": people[0]} if family and family != people[0] else {"IID": people[0]}
    )


def has_ids(header: Sequence[str]) -> bool:
    return bool(id_columns(header))


def name_columns(
    unnamed: str, is_header: IsHeader, rows: list[list[str]], at: int
) -> tuple[list[str], int]:
    """A `Naming` for tables of people. With no header, values are named by the pattern `unnamed`.

    R writes row names with no heading above them. They are the IDs if no other column is.
    """
    header, *below = rows[at:]
    if is_header(header):
        starts = [row[0] for row in below if len(row) == len(header) + 1 and row[-1]]
        numbered = 2 * len(set(filter(str.isdecimal, starts))) > len(below) > 2
        return ["", *header] if numbered else header, at + 1
    if not _holds_values(header, below):
        is_named = not header[0] and not any(is_number(row[0]) for row in below)
        return ["IID", *header[1:]] if is_named else header, at + 1
    # A person with many gaps may have been passed over as a title.
    first = next((n for n in range(at) if len(rows[n]) == len(header) and any(rows[n][1:])), at)
    if first and len(rows[first - 1]) == len(header) - 1 and not is_number(header[0]):
        return ["IID", *rows[first - 1]], first
    ids = ["FID", "IID"] if _starts_with_family(rows[first:]) else ["IID"]
    width = min(max(map(filled, rows[first:])), len(header))
    names = ids + [unnamed.format(n + 1) for n in range(width - len(ids))]
    return names + [""] * (len(header) - width), first


def _holds_values(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row in a header's place is a person's: no cell is a name, and some are values."""
    columns = zip(*(other for other in below if len(other) == len(row)), strict=True)
    found = len(row) > 2 and row[0] == row[1]
    for cell, column in zip(row, columns, strict=False):
        values = [value for value in column if value not in MISSING]
        if is_number(cell) or cell in values or (cell and cell in MISSING):
            found = True
        elif cell and values and all(map(is_number, values)):
            return False
    return found


def _starts_with_family(rows: list[list[str]]) -> bool:
    """As in PLINK and GCTA, unless only the first column can be the people's IDs."""
    if max(map(filled, rows)) < 3:
        return False
    firsts = {row[0] for row in rows}
    seconds = {row[1] for row in rows if len(row) > 1}
    if any(is_number(cell) and not cell.removeprefix("-").isdecimal() for cell in seconds - firsts):
        return False
    return len(firsts) < len(rows) or len(seconds) in (1, len(rows))


def check_unique(people: pl.DataFrame, label: str) -> None:
    if people["IID"].n_unique() < len(people):
        ids = people.select(name for name in ("FID", "IID") if name in people.columns)
        repeated = ids.filter(ids.is_duplicated())["IID"].unique(maintain_order=True)
        if len(repeated):
            raise InputError(
                f"{label}: {len(repeated):,} IDs appear more than once, such as "
                f"{examples(repeated)}; keep one row for each person"
            )


def read_lines(source: FilePath) -> list[str]:
    return read_utf8(Path(source)).decode().splitlines()


def read_list(source: FilePath | Sequence[str]) -> list[list[str]]:
    """The words on each line of a list of variants. One with commas counts whole and in parts."""
    if not isinstance(source, str | os.PathLike):
        return [[str(item)] for item in source]
    lines = (line.replace('"', "") for line in read_lines(source))
    return [
        line.split() + (re.findall(r"[^\s,;]+", line) if "," in line or ";" in line else [])
        for line in lines
    ]
