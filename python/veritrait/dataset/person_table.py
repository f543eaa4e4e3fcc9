"""Tables with a row for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Names, TableLike
from veritrait.dataset.columns import Column, Columns, interpret
from veritrait.dataset.samples import locate
from veritrait.io.ids import check_unique, has_ids, id_columns
from veritrait.io.names import require
from veritrait.io.tables import Table
from veritrait.runtime import log
from veritrait.runtime.log import examples


class PersonTable:
    """A table of traits or covariates. An array has no IDs: its rows follow the genotypes'."""

    def __init__(self, source: TableLike, label: str) -> None:
        self.table = Table(source, label=label, is_header=has_ids)
        self.label = self.table.label
        self.id_names = id_columns(self.table.names)
        self.names = [name for name in self.table.names if name not in self.id_names.values()]
        self._aligned = isinstance(source, np.ndarray)

    def pick(self, patterns: Names | None, flag: str) -> list[str]:
        return require(patterns, self.names, flag, self.label)

    def require_ids(self) -> None:
        if not self.id_names and not self._aligned:
            raise InputError(
                f"{self.label}: no ID column; name one IID, ID or eid "
                f"(the header starts {examples(self.table.names)})"
            )

    def load(self, names: Sequence[str]) -> Loaded:
        ids = list(self.id_names.values())
        cells = self.table.read([*ids, *names] or self.names[:1], text=ids)
        present = np.ones(len(cells), bool)
        if ids and cells[self.id_names["IID"]].has_nulls():
            present = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
            cells = cells.filter(present)
            if nameless := cells[self.id_names["IID"]].null_count():
                raise InputError(f"{self.label}: {nameless:,} rows have values but no ID")
        people = cells.select(
            pl.col(name).fill_null("0").alias(role) for role, name in self.id_names.items()
        )
        if ids:
            check_unique(people, self.label)
        return Loaded(self.table, cells, people, present)


@dataclass(frozen=True)
class Loaded:
    """Some columns of a `PersonTable`."""

    table: Table
    cells: pl.DataFrame
    people: pl.DataFrame
    """IID, and FID if the table has it; no columns if the table has no IDs."""
    present: Flags
    """Which rows of `table` these are."""

    def column(self, name: str, settings: Columns) -> Column:
        return interpret(self.table, self.cells[name], settings)

    def with_columns(self, names: Sequence[str]) -> Loaded:
        """Also holds `names`, for the same people."""
        if not (absent := [name for name in names if name not in self.cells]):
            return self
        more = self.table.read(absent)
        more = more if self.present.all() else more.filter(self.present)
        return replace(self, cells=self.cells.hstack(more) if self.cells.width else more)

    def without(self, excluded: Flags) -> Loaded:
        people = self.people.filter(~excluded) if self.people.width else self.people
        present = self.present.copy()
        present[present] = ~excluded
        return replace(self, cells=self.cells.filter(~excluded), people=people, present=present)

    def rows_of(self, people: pl.DataFrame) -> Indices:
        """The row for each genotyped person, or -1."""
        label = self.table.label
        if not self.people.width:
            if len(self.cells) != len(people):
                raise InputError(
                    f"{label} has {len(self.cells):,} rows and no IDs, "
                    f"but the genotypes have {len(people):,} samples"
                )
            return np.arange(len(people))
        rows = locate(people, self.people, label)
        matched = int((rows >= 0).sum())
        if not matched:
            raise InputError(
                f"{label}: no IDs matched the genotypes. It has "
                f"{examples(self.people['IID']) or 'no rows'}; they have {examples(people['IID'])}"
            )
        log.note(
            f"{label}: {matched:,} of its {len(self.people):,} people matched "
            f"the {len(people):,} with genotypes."
        )
        return rows


def take(values: Floats, rows: Indices) -> Floats:
    """The values at `rows`, with NaN for -1."""
    if len(rows) == len(values) and np.array_equal(rows, np.arange(len(rows))):
        return values
    taken = values.take(rows)
    taken[rows < 0] = np.nan
    return taken
