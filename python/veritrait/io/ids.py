"""Sample IDs: finding them in a table, and joining tables on them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.io.text import read_utf8
from veritrait.runtime import log
from veritrait.runtime.log import examples

ID_NAMES = ["iid", "id_2", "participant.eid", "eid", "f.eid", "id", "id_1", "sample_id"]
"""In order of preference."""
WITHDRAWN = pl.col("IID").str.contains(r"^-\d+$")
"""UK Biobank replaces the ID of someone who withdraws with a negative number."""


def id_columns(header: Sequence[str]) -> dict[str, str]:
    """The header's names for IID and FID, where it has them."""
    folded = {name.lstrip("#").strip().lower(): name for name in reversed(header)}
    person = next((folded[name] for name in ID_NAMES if name in folded), None)
    family = folded.get("fid") or ("id_2" in folded and folded.get("id_1"))
    if not person:
        return {}
    return {"FID": family, "IID": person} if family else {"IID": person}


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


def read_list(source: FilePath | Sequence[str]) -> list[list[str]]:
    """The words on each line of a list of IDs."""
    if not isinstance(source, str | os.PathLike):
        return [[str(item)] for item in source]
    lines = read_utf8(Path(source)).decode().replace('"', "").splitlines()
    log.read(Path(source))
    return [words for line in lines if (words := re.findall(r"[^\s,;]+", line))]


def read_people(source: FilePath | Sequence[str]) -> tuple[pl.DataFrame, str]:
    """A list of IIDs, or of FIDs and IIDs, with or without a header; and what to call it."""
    rows = read_list(source)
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
    ids = {role: [row[place] for row in rows] for role, place in places.items()}
    return pl.DataFrame(ids, dict.fromkeys(ids, pl.String)).unique(), label
