"""From a user's tables to a target, its cross-fitted proxy and the covariates."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.association.design import (
    analysed,
    as_trait,
    open_tables,
    rank_normal,
    read_covariates,
)
from veritrait.io.columns import Column, Columns, Kind
from veritrait.io.people import WITHDRAWN
from veritrait.io.phenotypes import Loaded, take
from veritrait.io.selection import Selection
from veritrait.io.types import Flags, Floats, Indices, Names, TableLike
from veritrait.study.inputs import Inputs, candidates, choose_inputs

LEAST_LABELLED = 100
LEAST_UNLABELLED = 20


@dataclass(frozen=True)
class Prepared:
    """The target and the inputs have a value for each row of the phenotype table."""

    target: Column
    inputs: Inputs
    scanned: Flags
    """The table's rows that have genotypes and covariates."""
    rows: Indices
    """For each of `Selection.people`, its row of the table, or -1 if it is not scanned."""
    covariates: dict[str, Floats]
    """For each of `Selection.people`."""

    def predictors(self) -> list[Column]:
        """The inputs, and the covariates that are not among them."""
        people = np.full(len(self.scanned), -1)
        people[self.rows[self.rows >= 0]] = np.flatnonzero(self.rows >= 0)
        names = {column.name for column in self.inputs.used}
        return self.inputs.used + [
            Column(name, Kind.QUANTITATIVE, take(values, people))
            for name, values in self.covariates.items()
            if name not in names and name.partition("=")[0] not in names
        ]


def prepare(
    selection: Selection,
    pheno: TableLike,
    target: str,
    covar: TableLike | None,
    covar_name: Names | None,
    inputs: Names | None,
    exclude_inputs: Names | None,
    rank_normalise: bool,
    settings: Columns,
) -> Prepared:
    record = selection.record
    table, covariate_table, covariate_names = open_tables(
        pheno, covar, covar_name, settings, record
    )
    targets = table.pick(target, "--target")
    if len(targets) != 1:
        raise InputError(f"--target picks {len(targets)} columns; name exactly one")
    if targets[0] in covariate_names and not isinstance(covar, np.ndarray):
        raise InputError(f"{targets[0]!r} is both the target and a covariate; narrow --covar-name")
    names = candidates(table, targets[0], inputs, exclude_inputs)
    loaded = table.load([*targets, *names, *(covariate_names if covar is None else [])])
    rows = loaded.rows_of(selection.people)
    record.drop("samples without a row of phenotypes", (selection.kept & (rows < 0)).sum())
    source = loaded if covar is None else covariate_table.load(covariate_names)
    covariates = read_covariates(selection, source, covariate_names, settings) or _sex(selection)
    loaded, rows = _without_excluded(selection, loaded, rows)
    rows = np.where(analysed(selection, covariates), rows, -1)
    scanned = np.isin(np.arange(len(loaded.cells)), rows)

    column = as_trait(loaded.column(targets[0], settings))
    if column.kind == Kind.BINARY:
        raise InputError(
            f"{column.name!r} is binary; `run` takes a quantitative target, and `scan` either kind"
        )
    unlabelled = scanned & np.isnan(column.values)
    _check_groups(column, scanned, unlabelled)
    if rank_normalise:
        column = replace(column, values=rank_normal(column.values))
        record.note(f"{column.name} is rank-normalised among the people who have it.")
    chosen = choose_inputs(loaded, names, bool(inputs), column, unlabelled, settings, record)
    if extra := int((~scanned).sum()):
        record.note(
            f"{extra:,} people without genotypes or covariates help train the proxy, but are not "
            "scanned."
        )
    return Prepared(column, chosen, scanned, rows, covariates)


def _without_excluded(
    selection: Selection, loaded: Loaded, rows: Indices
) -> tuple[Loaded, Indices]:
    """Whoever is removed or has withdrawn must not even train the proxy."""
    excluded = np.zeros(len(loaded.cells), bool)
    if loaded.people.width:
        withdrawn = loaded.people.select(WITHDRAWN).to_series().to_numpy()
        excluded = selection.excluded(loaded.people, "rows of phenotypes") | withdrawn
    excluded[rows[(rows >= 0) & ~selection.kept]] = True
    renumbered = np.append(np.where(excluded, -1, (~excluded).cumsum() - 1), -1)
    return loaded.without(excluded), renumbered[rows]


def _sex(selection: Selection) -> dict[str, Floats]:
    sex = (
        selection.people.select(pl.col("SEX").replace(0, None).cast(pl.Float64))
        .to_series()
        .to_numpy()
    )
    unknown = np.isnan(sex[selection.kept])
    if unknown.all() or len(np.unique(sex[selection.kept])) < 2:
        selection.record.note("No covariates were given, so the scans are not adjusted.")
        return {}
    selection.record.note(
        "No covariates were given, so the scans adjust for the sex in the genotype file."
    )
    # People of unknown sex form a group of their own rather than being lost.
    return {"sex": np.nan_to_num(sex)} | (
        {"sex=unknown": np.isnan(sex).astype(float)} if unknown.any() else {}
    )


def _check_groups(target: Column, scanned: Flags, unlabelled: Flags) -> None:
    known = target.values[scanned & ~unlabelled]
    if len(known) < LEAST_LABELLED:
        raise InputError(
            f"only {len(known)} genotyped people have {target.name!r}; "
            f"learning a proxy needs at least {LEAST_LABELLED}"
        )
    if not np.ptp(known):
        raise InputError(f"{target.name!r} has the same value in everyone")
    if unlabelled.sum() < LEAST_UNLABELLED:
        raise InputError(
            f"only {unlabelled.sum()} genotyped people lack {target.name!r}, so there is nothing "
            "to gain by imputing it; use `scan`"
        )
