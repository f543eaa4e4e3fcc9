"""Every scan of any number of targets, in one pass over the genotypes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from operator import or_

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.archive import storable
from veritrait.association.calibration import calibrated, tails_of
from veritrait.association.design import Design, Weights, joined
from veritrait.association.fits import Fit, Sums
from veritrait.association.mixed import Treatment
from veritrait.association.scanner import Batch, batches
from veritrait.correction.balance import Balance
from veritrait.correction.estimator import Estimator
from veritrait.correction.scanned import Scanned
from veritrait.dataset.columns import Column, Kind, unnamed
from veritrait.dataset.selection import Selection
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.runtime import log
from veritrait.statistics.regression import residualise, scatter
from veritrait.statistics.saddlepoint import Saddlepoint

ANALYSES = ["observed", "proxy", "filled", "corrected"]


@storable
@dataclass(frozen=True)
class Analyses:
    """What to scan. Each array has a value for every scanned person."""

    target: Column
    proxy: Floats
    filled: Floats
    balance: Balance
    estimator: Estimator

    def traits(self) -> dict[str, Column]:
        steps = {"filled": self.filled, **self.balance.traits, **self.estimator.traits}
        proxy = Column(f"The proxy of {self.target.name}", Kind.QUANTITATIVE, self.proxy)
        others = {role: unnamed(values) for role, values in steps.items()}
        return {"observed": self.target, "proxy": proxy} | others

    def treatment(self, role: str) -> Treatment:
        """What one of the `traits` asks of the whole-genome model."""
        if role == "filled":
            return Treatment(proxy=self.proxy, follows_proxy=True)
        return self.estimator.treatments.get(role, Treatment(rough=role in self.balance.traits))


@dataclass(frozen=True)
class Scans:
    frame: pl.DataFrame
    """The variants and their PLACE; columns such as "proxy BETA" for each of `ANALYSES`; each
    check's z; and "strongest", the largest LOG10P among the scans whose loci are checked."""

    def table(self, analysis: str) -> pl.DataFrame:
        """An association table, with PLACE."""
        names = table_columns(self.frame.columns, analysis)
        return pl.DataFrame(self.frame[stored].alias(name) for name, stored in names.items())

    def rows(self, rows: pl.Series) -> Scans:
        return Scans(self.frame[rows])

    @property
    def contrast_z(self) -> Floats:
        return self.frame["contrast"].to_numpy()

    @property
    def imbalance_z(self) -> Floats:
        return self.frame["imbalance"].to_numpy()


def table_columns(columns: Sequence[str], analysis: str) -> dict[str, str]:
    """For each column of an analysis's association table, its name among those of `Scans`."""
    start = f"{analysis} "
    results = {name.removeprefix(start): name for name in columns if name.startswith(start)}
    return {name: name for name in VARIANT_SCHEMA} | results | {"PLACE": "PLACE"}


@storable
@dataclass(frozen=True)
class ScanPlan:
    """The columns to scan for one target and how to combine them. It needs only genotypes."""

    analyses: Analyses
    design: Design
    """Its traits are those of `analyses`, in their order."""
    tails: Mapping[str, Saddlepoint | None]

    def combine(self, batch: Batch, scanned: Sequence[Fit], sums: Sums) -> Scans:
        analyses = self.analyses
        fits = dict(zip(analyses.traits(), scanned, strict=True))
        fits |= {x: calibrated(fits[x], tails, batch.chromosome) for x, tails in self.tails.items()}
        fits["corrected"] = analyses.estimator.combine(fits, sums, batch.chromosome)
        results = [
            column.alias(f"{analysis} {column.name}")
            for analysis in ANALYSES
            for column in fits[analysis].columns(batch.has_info)
        ]
        checks = analyses.balance.z(fits, sums, batch.chromosome)
        checked = [fits[name].log10p for name in ("proxy", "corrected", "drivers") if name in fits]
        checks["strongest"] = np.fmax.reduce(checked)
        columns = [pl.Series(name, np.where(np.isnan(x), 0, x)) for name, x in checks.items()]
        return Scans(batch.variants.hstack([batch.places, *results, *columns]))


def plan_scans(scanned: Scanned, targets: Sequence[Analyses]) -> list[ScanPlan]:
    """Any whole-genome model is fitted to the traits of all the `targets` at once."""
    traits = [analyses.traits() for analyses in targets]
    whole = scanned.design(
        [column for columns in traits for column in columns.values()],
        treatments=[analyses.treatment(role) for analyses in targets for role in analyses.traits()],
    )
    plans = []
    for analyses, columns, places in zip(targets, traits, _ranges(traits), strict=True):
        weights = analyses.estimator.weights | analyses.balance.weights
        weights = weights.map(partial(scatter, where=scanned.among))
        # Ranks do not make a trait normal if it has many ties, so the residuals decide.
        tails = {
            name: tails_of(_residuals(columns[name].values, analyses.treatment(name), scanned))
            for name in ("observed", "proxy", "filled")
            if columns[name].kind != Kind.BINARY
        }
        plans.append(ScanPlan(analyses, replace(whole.only(places), weights=weights), tails))
    return plans


def scan_together(
    selection: Selection, plans: Sequence[ScanPlan], span: slice = slice(None), *, counted: bool
) -> Iterator[tuple[list[Scans], int]]:
    """For each batch, the rows of each plan and the number of variants read.

    The plans have the same covariates. `span` and `counted` are as for `batches`.
    """
    designs = [plan.design for plan in plans]
    weights = reduce(or_, (_numbered(design.weights, at) for at, design in enumerate(designs)))
    places = _ranges([design.traits for design in designs])

    def combine(batch: Batch, at: int) -> Scans:
        wanted = designs[at].weights
        sums = Sums(
            {name: batch.sums.linear[f"{at} {name}"] for name in wanted.linear},
            {name: batch.sums.squared[f"{at} {name}"] for name in wanted.squared},
        )
        return plans[at].combine(batch, [batch.fits[place] for place in places[at]], sums)

    with log.thread_pool(selection.resources.threads) as pool:
        for batch in batches(selection, joined(designs, weights), span, counted=counted):
            yield list(pool.map(partial(combine, batch), range(len(plans)))), batch.read


def _numbered(weights: Weights, number: int) -> Weights:
    """Every target gives its own columns the same names."""
    linear = {f"{number} {name}": column for name, column in weights.linear.items()}
    return Weights(linear, {f"{number} {name}": x for name, x in weights.squared.items()})


def _ranges(groups: Sequence[Sequence[Column] | Mapping[str, Column]]) -> list[range]:
    """Where each group lies when they are put end to end."""
    return [range(*ends) for ends in pairwise(accumulate(map(len, groups), initial=0))]


def _residuals(values: Floats, treatment: Treatment, scanned: Scanned) -> Floats:
    known = ~np.isnan(values)
    left = values - scanned.prediction(values, treatment)
    return residualise(left[known], scanned.basis[known])
