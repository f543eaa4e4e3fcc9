"""The traits and covariates of a scan, joined to the genotyped people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.io.columns import Column, Columns, Kind, check_settings
from veritrait.io.phenotypes import Loaded, PersonTable, take
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.types import Flags, Floats, Names, TableLike

MAX_COVARIATES = 1000


@dataclass(frozen=True)
class Design:
    """Every column has a value for each of `Selection.people`."""

    traits: list[Column]
    covariates: dict[str, Floats]


def analysed(selection: Selection, covariates: dict[str, Floats]) -> Flags:
    """The kept people who have every covariate."""
    complete: Flags = selection.kept.copy()
    for values in covariates.values():
        complete &= ~np.isnan(values)
    return complete


def open_tables(
    pheno: TableLike,
    covar: TableLike | None,
    covar_name: Names | None,
    settings: Columns,
    record: Record,
) -> tuple[PersonTable, PersonTable, list[str]]:
    """The phenotype table, the table that holds the covariates, and the covariates' names."""
    traits = PersonTable(pheno, record, "the phenotype table")
    covariates = traits if covar is None else PersonTable(covar, record, "the covariate table")
    traits.require_ids()
    covariates.require_ids()
    check_settings(settings, traits.names + covariates.names)
    every = covar is not None and not covar_name
    return (
        traits,
        covariates,
        covariates.names if every else covariates.pick(covar_name, "--covar-name"),
    )


def read_design(
    selection: Selection,
    pheno: TableLike,
    pheno_name: Names | None,
    covar: TableLike | None,
    covar_name: Names | None,
    settings: Columns,
    first: str | None = None,
) -> Design:
    """The trait `first`, a target, comes before the others."""
    record = selection.record
    table, covariate_table, covariate_names = open_tables(
        pheno, covar, covar_name, settings, record
    )
    # Arrays name their columns alike, so equal names there mean nothing.
    taken = [] if isinstance(covar, np.ndarray) else covariate_names
    names = (
        table.pick(pheno_name, "--pheno-name")
        if pheno_name
        else [n for n in table.names if n not in taken]
    )
    targets = table.pick([first], "--target") if first else []
    if len(targets) > 1:
        raise InputError(f"--target picks {len(targets)} columns; name exactly one")
    names = list(dict.fromkeys(targets + names))
    if both := set(names) & set(taken):
        raise InputError(f"{both.pop()!r} is both a trait and a covariate; narrow --covar-name")
    loaded = table.load(names + (covariate_names if covar is None else []))
    rows = loaded.rows_of(selection.people)
    record.drop("samples without a row of phenotypes", (selection.kept & (rows < 0)).sum())
    traits = []
    for name in names:
        column = loaded.column(name, settings)
        if not pheno_name and name not in targets and column.kind in (Kind.CATEGORICAL, Kind.DATE):
            record.note(f"{name} is not scanned, as it holds text.")
        else:
            traits.append(replace(as_trait(column), values=take(column.values, rows)))
    if not traits:
        raise InputError(f"{table.label} has no trait to scan")
    source = loaded if covar is None else covariate_table.load(covariate_names)
    return Design(traits, read_covariates(selection, source, covariate_names, settings))


def as_trait(column: Column) -> Column:
    name = column.name
    if column.kind == Kind.ZERO_ONE_TWO:
        raise InputError(
            f"{name!r} holds only 0, 1 and 2: pass --binary '{name}' if they are PLINK's "
            f"missing, control and case, or --quantitative '{name}' if they are a count"
        )
    if column.kind in (Kind.CATEGORICAL, Kind.DATE):
        raise InputError(
            f"{name!r} holds {len(column.levels):,} labels, not numbers, so it cannot be scanned; "
            f"if there are two, pass --binary '{name}'"
        )
    return column


def read_covariates(
    selection: Selection, loaded: Loaded, names: Sequence[str], settings: Columns
) -> dict[str, Floats]:
    """Numbers as they are, and an indicator for each label but the commonest."""
    if not names:
        return {}
    record, rows = selection.record, loaded.rows_of(selection.people)
    covariates: dict[str, Floats] = {}
    for name in names:
        column = loaded.column(name, settings)
        values = take(column.values, rows)
        if np.isnan(values[selection.kept]).all():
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


def rank_normal(values: Floats, among: Flags | None = None) -> Floats:
    """Blom's normal scores, with ties sharing their mean rank; NaN outside `among`."""
    from scipy.special import ndtri

    values = values if among is None else np.where(among, values, np.nan)
    ranks = pl.Series(values, nan_to_null=True).rank()
    return np.asarray(ndtri((ranks.to_numpy() - 3 / 8) / (ranks.count() + 1 / 4)))


def normalised(selection: Selection, design: Design) -> Design:
    among = analysed(selection, design.covariates)
    traits = [
        trait
        if trait.kind == Kind.BINARY
        else replace(trait, values=rank_normal(trait.values, among))
        for trait in design.traits
    ]
    return replace(design, traits=traits)


def residualise(values: Floats, covariates: list[Floats]) -> Floats:
    """The residuals of each column of `values` on an intercept and the covariates."""
    centred = values - values.mean(axis=0)
    spread = [(x - x.mean()) / x.std() for x in covariates if np.ptp(x) > 0]
    if not spread:
        return np.asarray(centred)
    design = np.column_stack(spread)
    return np.asarray(centred - design @ np.linalg.lstsq(design, centred, rcond=1e-8)[0])
