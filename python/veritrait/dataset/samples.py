"""Joins tables of people on their IDs."""

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Indices
from veritrait.runtime.log import examples


def locate(people: pl.DataFrame, others: pl.DataFrame, label: str) -> Indices:
    """The row of `others` for each of `people`, or -1.

    FID counts only where an IID is repeated: files of one cohort often disagree about it.
    """
    keys = [name for name in ("FID", "IID") if name in people and name in others]
    if all(people[name].equals(others[name]) for name in keys):
        return np.arange(len(people))
    sides = (side["IID"].filter(side["IID"].is_duplicated()) for side in (people, others))
    if (repeated := next(filter(len, sides), None)) is None:
        keys = ["IID"]
    elif "FID" not in keys:
        if ((rows := _locate_pasted(people, others)) >= 0).any():
            return rows
        raise InputError(
            f"{label}: IIDs such as {examples(repeated.unique())} occur "
            "in more than one family, so every file needs both FID and IID"
        )
    numbered = others.select(keys).with_row_index("ROW")
    joined = people.select(keys).join(numbered, on=keys, how="left", maintain_order="left")
    rows = joined["ROW"].cast(pl.Int64).fill_null(-1).to_numpy()
    if (rows < 0).all() and ("FID" in people) != ("FID" in others):
        return _locate_pasted(people, others)
    if (rows < 0).any():
        _check_spelling(people["IID"], others["IID"], rows, label)
    return rows


def _locate_pasted(people: pl.DataFrame, others: pl.DataFrame) -> Indices:
    """PLINK writes FID_IID where a format has room for one ID."""

    def pasted(side: pl.DataFrame) -> pl.Series:
        return side["FID"] + "_" + side["IID"] if "FID" in side else side["IID"]

    rows = dict(zip(pasted(others), range(len(others)), strict=True))
    return np.array([rows.get(name, -1) for name in pasted(people)], np.int64)


def _check_spelling(ids: pl.Series, others: pl.Series, rows: Indices, label: str) -> None:
    """A spreadsheet turns 007 into 7, and pandas 7 into 7.0, which would silently lose people."""
    unmatched = ids.filter(rows < 0)
    spare = others.filter(~others.is_in(ids.implode()))
    alike = spare.filter(_plain(spare).is_in(_plain(unmatched).implode()))
    if len(alike):
        raise InputError(
            f"{label}: {len(alike):,} IDs, such as {examples(alike)}, match only if leading zeros, "
            "capitals or a final .0 are ignored; save IDs as text, exactly as in the other files"
        )


def _plain(ids: pl.Series) -> pl.Series:
    return ids.str.strip_suffix(".0").str.strip_chars_start("0").str.to_lowercase()
