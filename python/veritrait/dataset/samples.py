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
