"""`cases`: case definitions from lists of codes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, TableLike
from veritrait.dataset.person_table import PersonTable
from veritrait.io.names import field_of, matching
from veritrait.io.settings import Section, read_toml, validate
from veritrait.io.tables import Table
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command

PRESETS = Path(__file__).with_name("definitions")
COVERED_BY = {"41202": {"41270"}, "41204": {"41270"}, "41270": {"41202", "41204"}}
"""UK Biobank's hospital diagnoses are the main ones and the secondary ones together."""
ENTRY = r"""(?:^|[|;\[]|["'],)[\s\["']*[^\s|;,"'\[\]]+|,[A-Za-z]?\d[\w.]*"""
"""A code, with what leads up to it. Its description may follow, and may hold commas."""


class Codes(Section):
    fields: list[str | int] = Field(min_length=1)
    """Column names, globs, or UK Biobank fields, which take in every instance and array index."""
    codes: list[str | int] = Field(min_length=1)


class Definition(Section):
    any_of: list[Codes] = Field(min_length=1)
    none_of: list[Codes] = Field(default_factory=list)


@command
def cases(
    table: TableLike,
    definitions: FilePath | Mapping[str, Any],
    *,
    skip_absent: bool = False,
    out: FilePath | None = None,
) -> pl.DataFrame:
    """Makes a binary trait from each definition.

    A case has a code of `any_of` and none of `none_of`. A control has no code of `any_of`.
    Someone with codes of both is neither, and is left missing.

    Args:
        table: People by fields. A cell may hold one code, several joined by `|`, or a JSON array.
        definitions: A TOML file with a table for each trait, a dict like it, or the preset `gout`.
        skip_absent: Go on without fields that the table lacks, and so miss the codes in them.

    Returns:
        The IDs, and a column of 1, 0 or null for each definition.
    """
    label = "the definitions"
    if isinstance(definitions, str | os.PathLike):
        definitions, path = read_toml(definitions, PRESETS)
        label = str(path)
    parsed = {
        name: validate(Definition, content, f"{label}, {name}")
        for name, content in definitions.items()
    }
    if not parsed:
        raise InputError(f"{label}: no trait is defined; give each a table with `any_of`")
    people = PersonTable(table, "the table")
    people.require_ids()
    loaded = people.load([])

    def holders(lists: list[Codes]) -> Flags:
        found = np.zeros(len(people.table.read(people.table.names[:1])), bool)
        for codes in lists:
            names = _columns(codes, people, skip_absent)
            for cells in people.table.read(names, text=names):
                _check_unformatted(people.table, cells, codes)
                found |= _has_code(cells, list(map(str, codes.codes)))
        return found[loaded.present]

    traits = []
    for name, definition in parsed.items():
        listed = holders(definition.any_of)
        excluded = holders(definition.none_of)
        traits.append(pl.Series(name, listed, pl.Int8).set(pl.Series(listed & excluded), None))
        log.note(
            f"{name}: {(listed & ~excluded).sum():,} cases, {(~listed).sum():,} controls, "
            f"and {(listed & excluded).sum():,} left missing by an exclusion."
        )
    return write_result(loaded.people.with_columns(traits), out, private=True)


def _columns(codes: Codes, people: PersonTable, skip_absent: bool) -> list[str]:
    found = {
        field: [name for name in people.names if field_of(name) == field]
        or matching([field], people.names)
        for field in map(str, codes.fields)
    }
    held = {field for field, names in found.items() if names}
    absent = ", ".join(x for x in found if x not in held and not COVERED_BY.get(x, {x}) <= held)
    if not held:
        raise InputError(
            f"{people.label} has none of the fields {absent}; remove them from the definition"
        )
    if absent and not skip_absent:
        raise InputError(
            f"{people.label} lacks the fields {absent}, so people whose codes are only there would "
            "be misclassified; add the fields, or pass --skip-absent"
        )
    if absent:
        log.note(
            f"{people.label} lacks the fields {absent}, so codes recorded only there are missed."
        )
    return [name for names in found.values() for name in names]


def _check_unformatted(table: Table, cells: pl.Series, codes: Codes) -> None:
    """A spreadsheet saves 1466 as 1,466 and a long code as 1.14088E+09, which match nothing."""
    numbers = [code for code in map(str, codes.codes) if code.isdecimal() and len(code) > 3]
    grouped = [f"{int(code):,}".replace(",", r"[,'\s]") for code in numbers]
    pattern = "|".join([r"\d\.\d+[eE]\+\d+", *grouped])
    if numbers and len(formatted := cells.filter(cells.str.contains(f"^({pattern})$"))):
        raise InputError(
            f"{table.locate(cells.name, formatted[0])}: {formatted[0]!r} is a code that was "
            "formatted as a number; save the column as text"
        )


def _plain(code: str) -> str:
    """M10.9 is M109 and ICD-9's 274.0 is 2740, but a spreadsheet's 1466.0 is 1466."""
    return re.sub(r"^(\d\d?|\d{4,})\.0$", r"\1", code.upper()).replace(".", "")


def _readings(entry: str) -> set[str]:
    """In a cell, 274.0 may also be a spreadsheet's 274."""
    code = entry.lstrip(" |;,[\"'")
    return {_plain(code), _plain(re.sub(r"^(\d+)\.0$", r"\1", code))}


def _fits(value: str, code: str) -> bool:
    """A code that starts with a letter, or ends in *, is a prefix. A number must match exactly."""
    dashed = re.sub(r"\s*[\N{EN DASH}-]\s*(?=\w)", "-", code.strip())
    low, _, high = map(_plain, dashed.partition("-"))
    if low and high:
        if low.isdecimal() and high.isdecimal():
            return value.isdecimal() and int(low) <= int(value) <= int(high)
        return low <= value[: len(low)] and value[: len(high)] <= high
    code = _plain(code.strip())
    is_prefix = code[:1].isalpha() or code.endswith("*")
    return value.startswith(code.removesuffix("*")) if is_prefix else value == code


def _has_code(cells: pl.Series, codes: list[str]) -> Flags:
    is_bare_list = cells.str.starts_with("[") & ~cells.str.contains('"')
    entries = cells.str.replace_all(",", "|").zip_with(is_bare_list, cells).str.extract_all(ENTRY)
    wanted = [
        entry
        for entry in entries.explode(empty_as_null=False).drop_nulls().unique()
        if any(_fits(value, code) for value in _readings(entry) for code in codes)
    ]
    return entries.list.eval(pl.element().is_in(wanted)).list.any().fill_null(False).to_numpy()
