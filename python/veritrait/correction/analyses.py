"""Every scan of a study, in one pass over the genotypes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats
from veritrait.association.design import Adjusted, Adjuster, Design
from veritrait.association.mixed import Mixed
from veritrait.association.scanner import batches
from veritrait.correction.estimator import Estimator
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.statistics.regression import basis, scatter

ANALYSES = ["observed", "proxy", "filled", "corrected"]
CHECKS = ["contrast", "imbalance"]
NULL_MEDIAN_CHI2 = 0.454936423119572
NAMES = {"observed": "The target", "proxy": "The proxy"}
"""The traits whose fits the user hears about."""


@dataclass(frozen=True)
class Scanned:
    """The people of a study, who are `among` those of the selection."""

    selection: Selection
    among: Flags
    covariates: dict[str, Floats]
    mixed: Callable[[], Mixed] | None = None
    """Fits the mixed model, if it is to be used."""

    @cached_property
    def basis(self) -> Floats:
        return basis(self.covariates.values(), self.among)

    def design(self, traits: list[Column], plain: list[Column] | None = None) -> Design:
        """Columns cover the study's people only. The `plain` ones never take the mixed model."""
        traits, plain = (
            [replace(x, values=scatter(x.values, self.among)) for x in some]
            for some in (traits, plain or [])
        )
        if self.mixed is None:
            return Design(traits + plain, self.covariates)
        fitted = self.mixed().design(traits)
        adjusters: list[Adjuster] = [
            *(fitted.adjusters or []),
            *(partial(Adjusted.plain, x) for x in plain),
        ]
        return Design(traits + plain, self.covariates, adjusters)


def scan_study(
    scanned: Scanned,
    target: Column,
    proxy: Floats,
    filled: Floats,
    imbalance: Floats,
    estimator: Estimator,
) -> pl.DataFrame:
    """The variants and their PLACE, a struct for each of `ANALYSES`, and the z of `CHECKS`."""
    traits = {"observed": target.values, "proxy": proxy, "filled": filled, "imbalance": imbalance}
    traits |= estimator.traits
    columns, gauges = (
        [
            Column(NAMES.get(name, ""), target.kind if name == "observed" else Kind.QUANTITATIVE, x)
            for name, x in some.items()
        ]
        for some in (traits, estimator.gauges)
    )
    pieces = []
    for batch in batches(scanned.selection, scanned.design(columns, gauges)):
        fits = dict(zip([*traits, *estimator.gauges], batch.fits, strict=True))
        fits["corrected"] = estimator.combine(fits, batch.chromosome)
        results = {
            name: batch.table(fits[name]).drop(VARIANT_SCHEMA).to_struct() for name in ANALYSES
        }
        checks = {name: fits[name]["BETA"] / fits[name]["SE"] for name in CHECKS}
        pieces.append(
            batch.variants.with_columns(batch.places, **results).hstack(
                pl.DataFrame(checks).fill_nan(0)
            )
        )
    return pl.concat(pieces, rechunk=True)


def table_of(scans: pl.DataFrame, analysis: str) -> pl.DataFrame:
    """One association table of `scan_study`, with PLACE."""
    return scans.select(*VARIANT_SCHEMA, analysis, "PLACE").unnest(analysis)


def z_of(table: pl.DataFrame) -> Floats:
    return np.asarray((table["BETA"] / table["SE"]).to_numpy())


def inflation(table: pl.DataFrame) -> float:
    """The genomic-control lambda: the median chi2 over its null value."""
    median = ((table["BETA"] / table["SE"]) ** 2).median()
    return median / NULL_MEDIAN_CHI2 if isinstance(median, float) else float("nan")
