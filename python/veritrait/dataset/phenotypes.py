"""The one place where traits and covariates are read, and joined to the genotyped people."""

from dataclasses import dataclass, field, replace

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Names, TableLike
from veritrait.dataset.columns import Column, Columns, Kind, check_settings, declared_kind
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.person_table import PersonTable, take
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.executors import PATH
from veritrait.runtime.log import examples
from veritrait.runtime.resources import Resources

MAX_COVARIATES = 1000
LEAST_NAMED = 20
"""A label that fewer people hold may identify them, as a parent's ID does, and is never shown."""
EAGER_COLUMNS = 32
"""So few columns are loaded with the IDs. More wait until it is known how many fit in memory."""
TEXT = (Kind.CATEGORICAL, Kind.DATE)


@dataclass(frozen=True)
class Phenotypes:
    """Where a command's traits and covariates are, and which of them it wants."""

    table: TableLike | None = field(metadata=PATH)
    """None only where a saved model holds the traits."""
    names: Names | None
    """By default, every column that is not a covariate."""
    covar: TableLike | None = field(metadata=PATH)
    covar_name: Names | None
    settings: Columns
    targets: Names | None = None


class Sheet:
    """The wanted columns of the phenotype and covariate tables."""

    def __init__(self, wanted: Phenotypes) -> None:
        if wanted.table is None:
            raise InputError("give --pheno, the table of traits")
        id_column = wanted.settings.id_column
        self.table = PersonTable(wanted.table, "the phenotype table", id_column, "PHENO{}")
        covariates = self.table
        if wanted.covar is not None:
            covariates = PersonTable(wanted.covar, "the covariate table", id_column, "COVAR{}")
        apart = covariates is not self.table
        self.table.require_ids()
        covariates.require_ids()
        self._settings = wanted.settings
        check_settings(wanted.settings, self.table.table.names + covariates.table.names)
        self._covariate_names = covariates.pick(wanted.covar_name, "--covar-name")
        if apart and not wanted.covar_name:
            self._covariate_names = covariates.measures
        # Arrays name their columns alike, so equal names there mean nothing.
        taken = set() if isinstance(wanted.covar, np.ndarray) else set(self._covariate_names)
        self.targets = self.table.pick(wanted.targets, "--target")
        listed = self.table.pick(wanted.names, "--pheno-name")
        self.listed = {*self.targets, *listed}
        if both := taken & self.listed:
            raise InputError(f"{min(both)!r} is both a trait and a covariate; narrow --covar-name")
        self.names = listed or [name for name in self.table.measures if name not in taken]
        eager = self.targets + (self.names if len(self.names) <= EAGER_COLUMNS else [])
        self.cells = self.table.load(eager + ([] if apart else self._covariate_names))
        self._covariates = covariates.load(self._covariate_names) if apart else self.cells

    def rows_of(self, selection: Selection) -> Indices:
        """For each of `selection.people`, its row of the phenotype table, or -1."""
        rows = self.cells.rows_of(selection.people)
        log.drop("samples without a row of phenotypes", (selection.kept & (rows < 0)).sum())
        return rows

    def traits(self, names: list[str], rows: Indices) -> list[Column]:
        """Text is an error in a column that the user named, and is otherwise passed over."""
        cells = self.cells.with_columns(names)
        traits = []
        for name in names:
            column = cells.column(name, self._settings)
            is_binary = declared_kind(cells.table, name, self._settings) == Kind.BINARY
            if name in self.listed or is_binary or column.kind not in TEXT:
                traits.append(replace(as_trait(column), values=take(column.values, rows)))
            else:
                log.note(f"{name} is not scanned, as it holds text.")
        return traits

    def covariates(self, selection: Selection) -> dict[str, Floats]:
        """Numbers as they are, and an indicator for each label but the commonest."""
        if not self._covariate_names:
            return {}
        rows = self._covariates.rows_of(selection.people)
        columns = [self._covariates.column(name, self._settings) for name in self._covariate_names]
        columns = [replace(column, values=take(column.values, rows)) for column in columns]
        complete = analysed(selection, {column.name: column.values for column in columns})
        covariates: dict[str, Floats] = {}
        for column in columns:
            room = MAX_COVARIATES - len(covariates)
            covariates |= _as_covariates(column, selection.kept, complete, room)
        if len(covariates) > MAX_COVARIATES:
            raise InputError(f"{len(covariates):,} covariates; the limit is {MAX_COVARIATES:,}")
        if not complete.any():
            raise InputError("no sample has every covariate; narrow --covar-name")
        log.drop("samples without every covariate", selection.kept.sum() - complete.sum())
        return covariates


def open_inputs(
    genotypes: GenotypesLike, filters: Filters, wanted: Phenotypes, resources: Resources
) -> tuple[Selection, Sheet]:
    # Reading is much of a short scan, so the tables load while the genotypes open.
    with log.thread_pool(1) as pool:
        loading = pool.submit(Sheet, wanted)
        selection = Selection(genotypes, filters, resources)
    return selection, loading.result()


def analysed(selection: Selection, covariates: dict[str, Floats]) -> Flags:
    """The kept people who have every covariate."""
    complete: Flags = selection.kept.copy()
    for values in covariates.values():
        complete &= ~np.isnan(values)
    return complete


def as_trait(column: Column) -> Column:
    name = column.name
    if column.kind == Kind.ZERO_ONE_TWO:
        raise InputError(
            f"{name!r} holds only 0, 1 and 2: pass --binary '{name}' if they are PLINK's "
            f"missing, control and case, or --quantitative '{name}' if they are a count"
        )
    if column.kind == Kind.CATEGORICAL and len(column.levels) == 2:
        raise InputError(
            f"{name!r} holds {examples(column.levels)}; say which is the case, with "
            f"--case-label '{name}=LABEL'"
        )
    if column.kind in TEXT:
        raise InputError(
            f"{name!r} holds {len(column.levels):,} labels, such as {examples(column.levels)}, so "
            "it cannot be scanned; if all but two mean missing, give those to --missing-code"
        )
    return column


def _as_covariates(column: Column, kept: Flags, complete: Flags, room: int) -> dict[str, Floats]:
    name = column.name
    gaps = np.isnan(column.values)
    if not (kept & ~gaps).any():
        raise InputError(f"no sample has the covariate {name!r}; leave it out of --covar-name")
    if column.kind == Kind.DATE:
        raise InputError(f"the covariate {name!r} holds dates; give a number, such as the year")
    if column.kind != Kind.CATEGORICAL:
        return {name: column.values}
    places, counts = np.unique(column.values[kept & ~gaps], return_counts=True)
    if len(places) > room or 2 * len(places) > counts.sum() > 20:
        raise InputError(
            f"the covariate {name!r} has {len(places):,} labels, too many to adjust for; "
            "leave it out of --covar-name"
        )
    log.note(f"The covariate {name} is categorical, with {len(places)} levels.")
    indicators = {}
    for number, place in enumerate(np.delete(places, counts.argmax()), 1):
        holds = column.values == place
        is_rare = (holds & complete).sum() < LEAST_NAMED
        label = f"(rare {number})" if is_rare else column.levels[int(place)]
        indicators[f"{name}={label}"] = np.where(gaps, np.nan, holds)
    return indicators
