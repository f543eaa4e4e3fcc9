"""Sample IDs: finding them in a table, and joining tables on them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.io.outputs import examples
from veritrait.io.record import Record
from veritrait.io.text import read_utf8
from veritrait.io.types import FilePath, Indices

ID_NAMES = ["iid", "id_2", "participant.eid", "eid", "f.eid", "id", "id_1", "sample_id"]
"""In order of preference."""
FAMILY_NAMES = ["fid"]
WITHDRAWN = pl.col("IID").str.contains(r"^-\d+$")
"""UK Biobank replaces the ID of someone who withdraws with a negative number."""


def id_columns(header: Sequence[str]) -> dict[str, str]:
    """The header's names for IID and FID, where it has them."""
    folded = {name.lstrip("#").strip().lower(): name for name in reversed(header)}
    families = FAMILY_NAMES + (["id_1"] if "id_2" in folded else [])
    found = {
        role: next((folded[name] for name in names if name in folded), None)
        for role, names in [("FID", families), ("IID", ID_NAMES)]
    }
    return {role: name for role, name in found.items() if name} if found["IID"] else {}


def has_ids(header: Sequence[str]) -> bool:
    return bool(id_columns(header))


def check_unique(people: pl.DataFrame, label: str) -> None:
    if people["IID"].n_unique() < len(people):
        ids = people.select(name for name in ("FID", "IID") if name in people.columns)
        repeated = ids.filter(ids.is_duplicated())["IID"].unique(maintain_order=True)
        if len(repeated):
            raise InputError(
                f"{label}: {len(repeated):,} IDs appear more than once, such as "
                f"{examples(repeated)}; keep one row for each person"
            )


def locate(people: pl.DataFrame, others: pl.DataFrame, label: str) -> Indices:
    """The row of `others` for each of `people`, or -1.

    FID counts only where an IID is repeated: files of one cohort often disagree about it.
    """
    if all(
        people[name].equals(others[name])
        for name in ("FID", "IID")
        if name in people.columns and name in others.columns
    ):
        return np.arange(len(people))
    keys = ["IID"]
    if repeated := [side for side in (people, others) if side["IID"].is_duplicated().any()]:
        if "FID" not in people.columns or "FID" not in others.columns:
            if ((rows := _locate_pasted(people, others)) >= 0).any():
                return rows
            ids = repeated[0]["IID"]
            raise InputError(
                f"{label}: IIDs such as {examples(ids.filter(ids.is_duplicated()).unique())} occur "
                "in more than one family, so every file needs both FID and IID"
            )
        keys = ["FID", "IID"]
    numbered = others.select(keys).with_row_index("ROW")
    joined = people.select(keys).join(numbered, on=keys, how="left", maintain_order="left")
    rows = joined["ROW"].cast(pl.Int64).fill_null(-1).to_numpy()
    if (rows < 0).all() and ("FID" in people.columns) != ("FID" in others.columns):
        return _locate_pasted(people, others)
    _check_leading_zeros(people["IID"].filter(rows < 0), others["IID"], people["IID"], label)
    return rows


def _locate_pasted(people: pl.DataFrame, others: pl.DataFrame) -> Indices:
    """PLINK writes FID_IID where a format has room for one ID."""

    def pasted(side: pl.DataFrame) -> pl.Series:
        return side["FID"] + "_" + side["IID"] if "FID" in side.columns else side["IID"]

    rows = dict(zip(pasted(others), range(len(others)), strict=True))
    return np.array([rows.get(name, -1) for name in pasted(people)], np.int64)


def _check_leading_zeros(
    unmatched: pl.Series, others: pl.Series, every: pl.Series, label: str
) -> None:
    """A spreadsheet turns 007 into 7, which would silently lose some people and keep the rest."""
    if unmatched.is_empty():
        return
    spare = others.filter(~others.is_in(every.implode()))
    bare = spare.str.strip_chars_start("0")
    alike = spare.filter(bare.is_in(unmatched.str.strip_chars_start("0").implode()))
    if len(alike):
        raise InputError(
            f"{label}: {len(alike):,} IDs, such as {examples(alike)}, match only if leading zeros "
            "are ignored; save the ID column as text, exactly as in the other files"
        )


def read_list(source: FilePath | Sequence[str], record: Record) -> list[list[str]]:
    """The words on each line of a list of IDs."""
    if not isinstance(source, str | os.PathLike):
        return [[str(item)] for item in source]
    lines = read_utf8(Path(source)).decode().replace('"', "").splitlines()
    record.read(Path(source))
    return [words for line in lines if (words := re.findall(r"[^\s,;]+", line))]


def read_people(source: FilePath | Sequence[str], record: Record) -> tuple[pl.DataFrame, str]:
    """A list of IIDs, or of FIDs and IIDs, with or without a header; and what to call it."""
    rows = read_list(source, record)
    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the list of IDs"
    at = next((at for at, row in enumerate(rows[:20]) if has_ids(row)), None)
    if at is not None:
        places = {role: rows[at].index(name) for role, name in id_columns(rows[at]).items()}
        rows = rows[at + 1 :]
    else:
        places = {"FID": 0, "IID": 1} if rows and len(rows[-1]) > 1 else {"IID": 0}
    for row in rows:
        if len(row) <= max(places.values()) or (at is None and len(places) == 1 < len(row)):
            raise InputError(
                f"{label}: the line {' '.join(row)!r} is unlike the others; "
                "give every line an IID, or every line an FID and an IID"
            )
    ids = {
        role: pl.Series([row[place] for row in rows], dtype=pl.String)
        for role, place in places.items()
    }
    return pl.DataFrame(ids).unique(), label
