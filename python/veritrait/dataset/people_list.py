"""Whom a list for `--keep` or `--remove` names."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags
from veritrait.dataset.columns import DATE
from veritrait.dataset.samples import locate
from veritrait.io.delimited import HEAD_LINES, SEPARATORS, split
from veritrait.io.ids import has_ids, id_columns, read_lines
from veritrait.io.tables import PARQUET, SHEETS, Table
from veritrait.runtime import log
from veritrait.runtime.log import examples

WORD = re.compile(r"""[^\s,;|"'\[\]]+""")
PAIR = r"^(?<FID>\w+)\s(?<IID>\w+)$"
PADDING = '\t;, "'
PLINK_CODES = {"0", "1", "2", "-9", "NA"}


class PeopleList:
    """A header says which words are IDs. Without one, the IDs of the cohort must settle it."""

    def __init__(self, source: FilePath | Sequence[str]) -> None:
        self.label = "the list of IDs"
        self._lines: list[str] = []
        """Those under no header."""
        self._ids = _frame(IID=[])
        if not isinstance(source, str | os.PathLike):
            self._ids = _frame(IID=[str(item) for item in source])
            return
        self.label = os.fspath(source)
        if Path(source).suffix.lower() in PARQUET | SHEETS:
            self._ids = _from_table(Table(source, is_header=has_ids))
            return
        lines = [line for line in read_lines(source) if line.strip(PADDING)]
        for at, line in enumerate(lines[:HEAD_LINES]):
            if separator := _separator_of_header(line):
                header = split(line, separator)
                below = _without_comments(lines[at + 1 :])
                lines = lines[:at]
                if len(header) > 1 and any(len(split(x, separator)) > 1 for x in below):
                    self._ids = self._under(header, below, separator)
                else:
                    lines += below
                break
        self._lines = _without_comments(lines)

    def _under(self, header: list[str], lines: list[str], separator: str) -> pl.DataFrame:
        places = {role: header.index(name) for role, name in id_columns(header).items()}
        last = max(places.values())
        # Between spaces, a date or a reason that follows the IDs may run to several words.
        may_run_on = separator == " " and last + 1 == len(places) < len(header)
        ids: dict[str, list[str]] = {role: [] for role in places}
        for line in lines:
            row = split(line, separator)
            is_long = any(row[len(header) :]) and not may_run_on
            if is_long or len(row) <= last or not row[places["IID"]]:
                raise InputError(
                    f"{self.label}: the line {line!r} does not fit the header "
                    f"{examples(header, 8)}; give each person a line with those fields"
                )
            # A cell may be one ID with a space in it, or several.
            for name in dict.fromkeys([cell := row[places["IID"]], *WORD.findall(cell)]):
                ids["IID"].append(name)
                if "FID" in ids:
                    ids["FID"].append(row[places["FID"]])
        return _frame(**ids)

    def holds(self, people: pl.DataFrame, genotyped: pl.DataFrame) -> Flags:
        """Which of `people` it names. They may include some who are not `genotyped`."""
        named = np.zeros(len(people), bool)
        for ids in [self._ids, self._settle(_Cohort([people, genotyped]))]:
            if len(ids):
                named |= locate(people, ids, self.label) >= 0
        return named

    def check_absent(self, people: pl.DataFrame) -> None:
        """A list may rightly name none of `people`, but not if its IDs are of another form."""
        words = [*self._ids["IID"], *WORD.findall("\n".join(self._lines))]
        if words and not any(map(_Cohort([people]).resembles, words)):
            raise InputError(
                f"{self.label}: no IDs matched the genotypes, so nobody would be removed. It has "
                f"{examples(words)}; they have {examples(people['IID'])}. Use their form of ID"
            )
        log.warn(f"--remove names none of the samples; is {self.label} the right list?")

    def _settle(self, cohort: _Cohort) -> pl.DataFrame:
        # A biobank's list is long, and nearly always has each ID twice.
        twice = pl.Series(self._lines, dtype=pl.String).str.extract_groups(PAIR).struct.unnest()
        if (twice["FID"] == twice["IID"]).fill_null(False).all():
            return twice.unique()
        rows = [cohort.words(line) for line in self._lines]
        every_word = _frame(IID=[word for row in rows for word in row])
        if all(len(row) <= 1 for row in rows):
            return every_word
        naming = [row for row in rows if not cohort.ids.isdisjoint(row) or cohort.is_pair(row)]
        if any(map(cohort.is_pair, naming)) and all(cohort.is_one(x, len(rows)) for x in naming):
            pairs = [row for row in rows if len(row) > 1]
            return _frame(FID=[row[0] for row in pairs], IID=[row[1] for row in pairs])
        crowded = [row for row in naming if len(cohort.ids.intersection(row)) > 1]
        if not crowded or cohort.are_all_ids(naming):
            return every_word
        raise InputError(
            f"{self.label}: the line {' '.join(crowded[0])!r} may name one person or several; "
            "write one IID on each line, or add a header such as 'FID IID'"
        )


class _Cohort:
    """The IDs against which a list without a header is read."""

    def __init__(self, tables: Sequence[pl.DataFrame]) -> None:
        self._tables = tables

    @cached_property
    def ids(self) -> set[str]:
        return {name for table in self._tables for name in table["IID"].to_list()}

    @cached_property
    def _pairs(self) -> set[tuple[str, ...]]:
        return {x for table in self._tables if "FID" in table for x in table["FID", "IID"].rows()}

    @cached_property
    def _shapes(self) -> set[str]:
        return set(map(_shape, self.ids))

    def resembles(self, word: str) -> bool:
        return _shape(word) in self._shapes

    def words(self, line: str) -> list[str]:
        """Without dates. An ID may itself hold a space or a comma."""
        if (whole := line.strip(PADDING)) in self.ids:
            return [whole]
        cells = (cell.strip(' "') for cell in re.split(r"[\t,;]", line))
        words = (x for cell in cells for x in ([cell] if cell in self.ids else WORD.findall(cell)))
        return [word for word in words if word in self.ids or not re.match(DATE, word)]

    def is_pair(self, row: list[str]) -> bool:
        """Whether a line surely starts with an FID and an IID."""
        return len(row) > 1 and (
            row[0] in (row[1], "0")
            or (row[0], row[1]) in self._pairs
            or f"{row[0]}_{row[1]}" in self.ids
            or _is_fam(row)
        )

    def is_one(self, row: list[str], lines: int) -> bool:
        """Whether a line that is read as an FID and an IID names nobody else."""
        if len(row) < 2:
            return False
        is_stranger = row[1] not in self.ids and self.resembles(row[1])
        if row[0] in self.ids and not (self.is_pair(row) or is_stranger):
            return False
        further = set(row[2:]) - (PLINK_CODES if lines > 1 else set())
        return _is_fam(row) or self.ids.isdisjoint(further)

    def are_all_ids(self, rows: list[list[str]]) -> bool:
        """Whether the lines are a run of IDs, and not the columns of a table."""
        words = [word for row in rows for word in row]
        is_table = len({len(row) for row in rows}) == 1 and (len(rows) > 1 or len(words) == 2)
        return not is_table and len(set(words)) == len(words) and all(map(self.resembles, words))


def _separator_of_header(line: str) -> str | None:
    """None if the line is no header. Only a title, such as 'Withdrawn by ID', has its ID late."""
    for separator in SEPARATORS:
        cells = split(line, separator)
        if has_ids(cells[:2] if separator == " " else cells):
            return separator
    return None


def _without_comments(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.lstrip(PADDING).startswith("#")]


def _is_fam(row: list[str]) -> bool:
    return len(row) == 6 and PLINK_CODES.issuperset(row[4:])


def _shape(word: str) -> str:
    return re.sub(r"\d+", "9", word)


def _frame(**columns: list[str]) -> pl.DataFrame:
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).unique(maintain_order=True)


def _from_table(table: Table) -> pl.DataFrame:
    if not (roles := id_columns(table.names)):
        raise InputError(f"{table.label}: no ID column; put the heading IID above the IDs")
    cells = table.read(list(roles.values()), text=roles.values())
    return cells.select(**roles).drop_nulls("IID").fill_null("0").unique()
