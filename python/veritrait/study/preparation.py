"""From a user's tables to each target: the one place where a study's people are aligned.

Past it, every array has a value for each scanned person. Only `Training` knows the table's rows.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Names
from veritrait.correction.choice import Target
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.person_table import Loaded, take
from veritrait.dataset.phenotypes import TEXT, Phenotypes, Sheet, analysed, as_trait
from veritrait.dataset.selection import Selection
from veritrait.io.ids import WITHDRAWN
from veritrait.io.names import as_list
from veritrait.runtime import log
from veritrait.statistics.regression import rank_normal
from veritrait.study.inputs import choose_inputs

UPSTREAM = "upstream"
"""In place of a list of inputs."""
LEAST_LABELLED = 100
LEAST_UNLABELLED = 20
LEAST_CASES = 20


@dataclass(frozen=True)
class Training:
    """What the proxy learns from: every row of the phenotype table, genotyped or not."""

    target: Column
    inputs: dict[str, Column]
    covariates: list[Column]
    scanned: Indices
    """Each scanned person's row."""

    def rows_of(self, people: Flags) -> Flags:
        rows = np.zeros(len(self.target.values), bool)
        rows[self.scanned] = people
        return rows

    def predictors(self, names: list[str]) -> list[Column]:
        """These inputs, and the covariates that are not among them."""
        others = [x for x in self.covariates if not {x.name, x.name.partition("=")[0]} & {*names}]
        return [self.inputs[name] for name in names] + others


@dataclass(frozen=True)
class Prepared:
    target: Target
    among: Flags
    """Which of `Selection.people` are scanned."""
    training: Training
    candidates: pl.DataFrame
    """`Inputs.table`."""
    upstream_only: bool


@dataclass(frozen=True)
class Predictors:
    """The columns that the user wants the proxy to be, or to be built from."""

    proxies: Names | None
    inputs: Names | None
    exclude_inputs: Names | None


class Targets:
    """Every target of a run. All are checked at once, before any is studied."""

    def __init__(self, selection: Selection, phenotypes: Phenotypes, wanted: Predictors) -> None:
        sheet = Sheet(phenotypes)
        table = sheet.table
        self.names = sheet.targets
        self._upstream = as_list(wanted.inputs) == [UPSTREAM]
        self._listed = bool(wanted.inputs) and not self._upstream
        if self._upstream and UPSTREAM in table.names:
            raise InputError(
                f"--inputs {UPSTREAM} could mean the column of that name or the inputs that "
                "cause the target; rename the column"
            )
        outside = table.pick(wanted.proxies, "--proxy")
        inputs = table.pick(wanted.inputs, "--inputs") if self._listed else table.names
        unwanted = {*outside, *table.pick(wanted.exclude_inputs, "--exclude-inputs")}
        self._inputs = [name for name in inputs if name not in unwanted]
        if not self.names:
            raise InputError("--target names no column")
        if outside and (len(outside) != len(self.names) or set(outside) & set(self.names)):
            raise InputError("--proxy needs one other column for each target, in the same order")
        if outside and self._upstream:
            raise InputError("--inputs upstream builds a proxy, so it cannot go with --proxy")
        rows = sheet.rows_of(selection)
        self.covariates = sheet.covariates(selection) or _sex(selection)
        loaded, rows = _without_excluded(selection, sheet.cells, rows)
        loaded = loaded.with_columns(self._inputs + outside)
        self._column = cache(lambda name: loaded.column(name, phenotypes.settings))
        self._rows = np.where(analysed(selection, self.covariates), rows, -1)
        self._outside = dict(zip(self.names, map(self._column, outside), strict=False))
        for name in self.names:
            self._scanned_rows(name)

    def scanned_target(self, name: str) -> Column:
        rows = self._scanned_rows(name)
        return replace(self._column(name), values=self._column(name).values[rows[rows >= 0]])

    def _scanned_rows(self, name: str) -> Indices:
        """For each of `Selection.people`, its row of the table, or -1 if it is not scanned."""
        target = as_trait(self._column(name))
        rows = self._rows
        if proxy := self._outside.get(name):
            predicted = ~np.isnan(take(proxy.values, rows))
            if proxy.kind in TEXT or len(np.unique(proxy.values[rows[predicted]])) < 2:
                raise InputError(f"--proxy: {proxy.name!r} must hold numbers that vary")
            labelled = ~np.isnan(take(target.values, rows))
            if (both := (predicted & labelled).sum()) < LEAST_LABELLED:
                raise InputError(
                    f"only {both} genotyped people have both {name!r} and {proxy.name!r}; "
                    f"judging a proxy needs at least {LEAST_LABELLED}"
                )
            rows = np.where(predicted | labelled, rows, -1)
        _check_groups(target, target.values[rows[rows >= 0]])
        return rows

    def prepare(self, name: str, rank_normalise: bool) -> Prepared:
        rows = self._scanned_rows(name)
        if neither := int((rows != self._rows).sum()):
            log.note(f"{neither:,} people have neither {name} nor its proxy, and are not scanned.")
        among = rows >= 0
        column = self._column(name)
        if rank_normalised := rank_normalise and column.kind != Kind.BINARY:
            column = replace(column, values=rank_normal(column.values))
            log.note(f"{name} is rank-normalised among the people who have it.")
        person = np.full(len(column.values), -1)
        person[rows[among]] = np.flatnonzero(among)
        unlabelled = (person >= 0) & np.isnan(column.values)
        others = [other for other in self._inputs if other != name]
        inputs = choose_inputs(self._column, others, self._listed, column, unlabelled)
        outside = self._outside.get(name)
        if outside is None:
            inputs.require_some(name)
            if extra := int((person < 0).sum()):
                log.note(
                    f"{extra:,} people without genotypes or covariates help train the proxy, but "
                    "are not scanned."
                )
        covariates = [
            Column(covariate, Kind.QUANTITATIVE, take(values, person))
            for covariate, values in self.covariates.items()
        ]
        training = Training(column, {x.name: x for x in inputs.used}, covariates, rows[among])

        def aligned(column: Column) -> Column:
            return replace(column, values=take(column.values, training.scanned))

        used = list(map(aligned, inputs.used))
        target = Target(aligned(column), rank_normalised, used, outside and aligned(outside))
        return Prepared(target, among, training, inputs.table, self._upstream)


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
    sex = selection.people["SEX"].replace(0, None).cast(pl.Float64).to_numpy()
    unknown = np.isnan(sex[selection.kept])
    if unknown.all() or len(np.unique(sex[selection.kept])) < 2:
        log.note("No covariates were given, so the scans are not adjusted.")
        return {}
    log.note("No covariates were given, so the scans adjust for the sex in the genotype file.")
    # People of unknown sex form a group of their own rather than being lost.
    unknowns = {"sex=unknown": np.isnan(sex).astype(float)} if unknown.any() else {}
    return {"sex": np.nan_to_num(sex)} | unknowns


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
