"""From a user's tables to each target, its inputs and the people to scan."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Names, TableLike
from veritrait.dataset.columns import Column, Columns, Kind
from veritrait.dataset.person_table import Loaded, take
from veritrait.dataset.phenotypes import Phenotypes, analysed, as_trait
from veritrait.dataset.phenotypes import Sheet as Read
from veritrait.dataset.selection import Selection
from veritrait.io.ids import WITHDRAWN
from veritrait.io.names import as_list
from veritrait.runtime import log
from veritrait.statistics.regression import rank_normal
from veritrait.study.inputs import Inputs, choose_inputs

UPSTREAM = "upstream"
"""In place of a list of inputs."""
LEAST_LABELLED = 100
LEAST_UNLABELLED = 20
LEAST_CASES = 20


@dataclass(frozen=True)
class Prepared:
    """The columns have a value for each row of the phenotype table."""

    target: Column
    rank_normalised: bool
    outside: Column | None
    """A proxy made elsewhere."""
    inputs: Inputs
    upstream_only: bool
    rows: Indices
    """For each of `Selection.people`, its row of the table, or -1 if it is not scanned."""
    covariates: dict[str, Floats]
    """For each of `Selection.people`."""

    @property
    def scanned(self) -> Indices:
        """The table's rows, in the order of the scanned people."""
        return self.rows[self.rows >= 0]

    def among_scanned(self, column: Column) -> Column:
        return replace(column, values=column.values[self.scanned])

    def in_table(self, flags: Flags) -> Flags:
        """From a flag for each scanned person to one for each row."""
        spread = np.zeros(len(self.target.values), bool)
        spread[self.scanned] = flags
        return spread

    def predictors(self, inputs: list[Column]) -> list[Column]:
        """With the covariates that are not among them."""
        people = np.full(len(self.target.values), -1)
        people[self.scanned] = np.flatnonzero(self.rows >= 0)
        names = {column.name for column in inputs}
        return inputs + [
            Column(name, Kind.QUANTITATIVE, take(values, people))
            for name, values in self.covariates.items()
            if name not in names and name.partition("=")[0] not in names
        ]


class Sheet:
    """The tables of a run. Every target is checked at once, before any is studied."""

    def __init__(
        self,
        selection: Selection,
        pheno: TableLike,
        targets: Names,
        proxies: Names | None,
        covar: TableLike | None,
        covar_name: Names | None,
        inputs: Names | None,
        exclude_inputs: Names | None,
        settings: Columns,
    ) -> None:
        self._upstream = as_list(inputs) == [UPSTREAM]
        self._named = bool(inputs) and not self._upstream
        tables = Read(Phenotypes(pheno, None, covar, covar_name, settings, targets))
        table = tables.table
        if self._upstream and UPSTREAM in table.names:
            raise InputError(
                f"--inputs {UPSTREAM} could mean the column of that name or the inputs that "
                "cause the target; rename the column"
            )
        outside = table.pick(proxies, "--proxy")
        names = table.pick(inputs, "--inputs") if self._named else table.names
        unwanted = {*outside, *table.pick(exclude_inputs, "--exclude-inputs")}
        self.targets, self._names = tables.targets, [x for x in names if x not in unwanted]
        if not self.targets:
            raise InputError("--target names no column")
        if outside and (len(outside) != len(self.targets) or set(outside) & set(self.targets)):
            raise InputError("--proxy needs one other column for each target, in the same order")
        if outside and self._upstream:
            raise InputError("--inputs upstream builds a proxy, so it cannot go with --proxy")
        rows = tables.rows_of(selection)
        self._covariates = tables.covariates(selection) or _sex(selection)
        loaded, rows = _without_excluded(selection, tables.cells, rows)
        loaded = loaded.with_columns(self._names + outside)
        self._column = cache(lambda name: loaded.column(name, settings))
        self._rows = np.where(analysed(selection, self._covariates), rows, -1)
        self._outside = dict(zip(self.targets, outside, strict=False))
        for name in self.targets:
            self._scanned_rows(name)

    def _scanned_rows(self, name: str) -> Indices:
        target, rows = as_trait(self._column(name)), self._rows
        if name in self._outside:
            proxy = self._column(self._outside[name])
            known = ~np.isnan(take(proxy.values, rows))
            if (
                proxy.kind in (Kind.CATEGORICAL, Kind.DATE)
                or len(np.unique(proxy.values[rows[known]])) < 2
            ):
                raise InputError(f"--proxy: {proxy.name!r} must hold numbers that vary")
            labelled = ~np.isnan(take(target.values, rows))
            if (known & labelled).sum() < LEAST_LABELLED:
                raise InputError(
                    f"only {(known & labelled).sum()} genotyped people have both {name!r} and "
                    f"{proxy.name!r}; judging a proxy needs at least {LEAST_LABELLED}"
                )
            rows = np.where(known | labelled, rows, -1)
        _check_groups(target, target.values[rows[rows >= 0]])
        return rows

    def prepare(self, name: str, rank_normalise: bool) -> Prepared:
        rows, target = self._scanned_rows(name), self._column(name)
        if neither := int((rows != self._rows).sum()):
            log.note(f"{neither:,} people have neither {name} nor its proxy, and are not scanned.")
        scanned = np.zeros(len(target.values), bool)
        scanned[rows[rows >= 0]] = True
        if rank_normalised := rank_normalise and target.kind != Kind.BINARY:
            target = replace(target, values=rank_normal(target.values))
            log.note(f"{name} is rank-normalised among the people who have it.")
        names, unlabelled = [x for x in self._names if x != name], scanned & np.isnan(target.values)
        inputs = choose_inputs(self._column, names, self._named, target, unlabelled)
        outside = self._column(self._outside[name]) if self._outside else None
        if outside is None:
            inputs.require_some(name)
            if extra := int((~scanned).sum()):
                log.note(
                    f"{extra:,} people without genotypes or covariates help train the proxy, but "
                    "are not scanned."
                )
        return Prepared(
            target, rank_normalised, outside, inputs, self._upstream, rows, self._covariates
        )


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
        log.note("No covariates were given, so the scans are not adjusted.")
        return {}
    log.note("No covariates were given, so the scans adjust for the sex in the genotype file.")
    # People of unknown sex form a group of their own rather than being lost.
    return {"sex": np.nan_to_num(sex)} | (
        {"sex=unknown": np.isnan(sex).astype(float)} if unknown.any() else {}
    )


def _check_groups(target: Column, values: Floats) -> None:
    known = values[~np.isnan(values)]
    if len(known) < LEAST_LABELLED:
        raise InputError(
            f"only {len(known)} genotyped people have {target.name!r}; "
            f"learning a proxy needs at least {LEAST_LABELLED}"
        )
    if not np.ptp(known):
        raise InputError(f"{target.name!r} has the same value in everyone")
    if target.kind == Kind.BINARY and (fewer := min(known.sum(), (1 - known).sum())) < LEAST_CASES:
        raise InputError(
            f"{target.name!r} has only {fewer:.0f} genotyped people in its smaller class; "
            f"at least {LEAST_CASES} are needed"
        )
    if (unlabelled := len(values) - len(known)) < LEAST_UNLABELLED:
        raise InputError(
            f"only {unlabelled} genotyped people lack {target.name!r}, so there is nothing "
            "to gain by imputing it; use `scan`"
        )
