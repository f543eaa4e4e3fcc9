"""Reads a scan's traits and covariates, and joins them to the genotyped people."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from veritrait._core import InputError
from veritrait.association.design import Design, analysed
from veritrait.io.columns import Column, Columns, Kind, check_settings
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.phenotypes import Loaded, PersonTable, take
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.types import Floats, Indices, Names, TableLike

MAX_COVARIATES = 1000
EAGER_COLUMNS = 32
TEXT = (Kind.CATEGORICAL, Kind.DATE)


@dataclass(frozen=True)
class Tables:
    """The wanted columns of the phenotype and covariate tables, not yet joined to anyone."""

    traits: Loaded
    targets: list[str]
    names: list[str]
    """The other columns of `traits` that were asked for. If they are many, they are not loaded."""
    covariates: Loaded
    covariate_names: list[str]
    named: bool = False
    """Whether the user listed `names`."""

    def rows_of(self, selection: Selection) -> Indices:
        rows = self.traits.rows_of(selection.people)
        absent = (selection.kept & (rows < 0)).sum()
        selection.record.drop("samples without a row of phenotypes", absent)
        return rows


def load_tables(
    pheno: TableLike,
    targets: Names | None,
    choose: Callable[[PersonTable, list[str]], list[str]],
    covar: TableLike | None,
    covar_name: Names | None,
    settings: Columns,
    record: Record,
) -> Tables:
    """`choose` picks the other columns, given the table and the names that are covariates."""
    table = PersonTable(pheno, record, "the phenotype table")
    other = table if covar is None else PersonTable(covar, record, "the covariate table")
    table.require_ids()
    other.require_ids()
    check_settings(settings, table.names + other.names)
    every = covar is not None and not covar_name
    covariates = other.names if every else other.pick(covar_name, "--covar-name")
    # Arrays name their columns alike, so equal names there mean nothing.
    taken = [] if isinstance(covar, np.ndarray) else covariates
    picked, names = table.pick(targets, "--target"), choose(table, taken)
    refuse_covariates(picked, taken)
    few = names if len(names) <= EAGER_COLUMNS else []
    loaded = table.load(picked + few + (covariates if covar is None else []))
    source = loaded if covar is None else other.load(covariates)
    return Tables(loaded, picked, names, source, covariates)


def refuse_covariates(traits: list[str], covariates: list[str]) -> None:
    if both := set(traits) & set(covariates):
        raise InputError(f"{min(both)!r} is both a trait and a covariate; narrow --covar-name")


def open_inputs(
    genotypes: GenotypesLike,
    filters: Filters,
    pheno: TableLike,
    pheno_name: Names | None,
    covar: TableLike | None,
    covar_name: Names | None,
    columns: Columns,
    record: Record,
    target: str | None = None,
) -> tuple[Selection, Tables]:
    def choose(table: PersonTable, taken: list[str]) -> list[str]:
        named = table.pick(pheno_name, "--pheno-name")
        refuse_covariates(named, taken)
        return named or [name for name in table.names if name not in taken]

    # Reading is much of a short scan, so the tables load while the genotypes open.
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(
            load_tables, pheno, target, choose, covar, covar_name, columns, record
        )
        selection = Selection(genotypes, filters, record)
    return selection, replace(loading.result(), named=bool(pheno_name))


def read_traits(tables: Tables, names: list[str], rows: Indices, settings: Columns) -> list[Column]:
    """Text is an error in a column that the user named, and is otherwise passed over."""
    loaded, traits = tables.traits.with_columns(names), []
    for name in names:
        column = loaded.column(name, settings)
        if tables.named or name in tables.targets or column.kind not in TEXT:
            traits.append(replace(as_trait(column), values=take(column.values, rows)))
        else:
            loaded.record.note(f"{name} is not scanned, as it holds text.")
    return traits


def read_design(selection: Selection, tables: Tables, settings: Columns) -> Design:
    """The target comes before the other traits."""
    if len(tables.targets) != 1:
        raise InputError(f"--target picks {len(tables.targets)} columns; name exactly one")
    names = list(dict.fromkeys(tables.targets + tables.names))
    traits = read_traits(tables, names, tables.rows_of(selection), settings)
    return Design(traits, read_covariates(selection, tables, settings))


def as_trait(column: Column) -> Column:
    name = column.name
    if column.kind == Kind.ZERO_ONE_TWO:
        raise InputError(
            f"{name!r} holds only 0, 1 and 2: pass --binary '{name}' if they are PLINK's "
            f"missing, control and case, or --quantitative '{name}' if they are a count"
        )
    if column.kind in TEXT:
        raise InputError(
            f"{name!r} holds {len(column.levels):,} labels, not numbers, so it cannot be scanned; "
            f"if there are two, pass --binary '{name}'"
        )
    return column


def read_covariates(selection: Selection, tables: Tables, settings: Columns) -> dict[str, Floats]:
    """Numbers as they are, and an indicator for each label but the commonest."""
    loaded, names = tables.covariates, tables.covariate_names
    if not names:
        return {}
    record, rows = selection.record, loaded.rows_of(selection.people)
    covariates: dict[str, Floats] = {}
    for name in names:
        column = loaded.column(name, settings)
        values = take(column.values, rows)
        if not (selection.kept & ~np.isnan(values)).any():
            raise InputError(f"no sample has the covariate {name!r}; leave it out of --covar-name")
        if column.kind == Kind.DATE:
            raise InputError(f"the covariate {name!r} holds dates; give a number, such as the year")
        if column.kind != Kind.CATEGORICAL:
            covariates[name] = values
            continue
        places, counts = np.unique(values[selection.kept & ~np.isnan(values)], return_counts=True)
        if len(covariates) + len(places) > MAX_COVARIATES or 2 * len(places) > counts.sum() > 20:
            raise InputError(
                f"the covariate {name!r} has {len(places):,} labels, too many to adjust for; "
                "leave it out of --covar-name"
            )
        record.note(f"The covariate {name} is categorical, with {len(places)} levels.")
        for place in np.delete(places, counts.argmax()):
            indicator = np.where(np.isnan(values), np.nan, values == place)
            covariates[f"{name}={column.levels[int(place)]}"] = indicator
    if len(covariates) > MAX_COVARIATES:
        raise InputError(f"{len(covariates):,} covariates; the limit is {MAX_COVARIATES:,}")
    complete = analysed(selection, covariates)
    if not complete.any():
        raise InputError("no sample has every covariate; narrow --covar-name")
    record.drop("samples without every covariate", selection.kept.sum() - complete.sum())
    return covariates
