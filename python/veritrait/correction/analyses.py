"""Every scan of a target, in one pass over the genotypes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from veritrait.aliases import Flags, Floats
from veritrait.association.calibration import calibrated
from veritrait.association.design import Design
from veritrait.association.mixed import Mixed
from veritrait.association.scanner import batches
from veritrait.correction.estimator import Estimator
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.statistics.regression import basis, scatter
from veritrait.statistics.saddlepoint import Saddlepoint

ANALYSES = ["observed", "proxy", "filled", "corrected"]


@dataclass(frozen=True)
class Scanned:
    """The people of a study, who are `among` those of the selection."""

    selection: Selection
    among: Flags
    covariates: dict[str, Floats]
    """For each of `Selection.people`."""
    mixed: Callable[[], Mixed] | None = None
    """Fits the mixed model, if it is to be used."""

    @cached_property
    def basis(self) -> Floats:
        return basis(self.covariates.values(), self.among)

    def design(self, traits: list[Column]) -> Design:
        """From columns that cover the study's people only."""
        traits = [replace(trait, values=scatter(trait.values, self.among)) for trait in traits]
        return self.mixed().design(traits) if self.mixed else Design(traits, self.covariates)


@dataclass(frozen=True)
class Analyses:
    """What to scan. Each array has a value for every scanned person."""

    target: Column
    proxy: Floats
    proxy_tails: Saddlepoint | None
    """If the normal distribution will not do."""
    filled: Floats
    imbalance: Floats
    estimator: Estimator


@dataclass(frozen=True)
class Scans:
    frame: pl.DataFrame
    """The variants and their PLACE, a struct for each of `ANALYSES`, and each check's z."""

    def table(self, analysis: str) -> pl.DataFrame:
        """An association table, with PLACE."""
        return self.frame.select(*VARIANT_SCHEMA, analysis, "PLACE").unnest(analysis)

    def rows(self, rows: pl.Series) -> Scans:
        return Scans(self.frame[rows])

    @property
    def contrast_z(self) -> Floats:
        return self.frame["contrast"].to_numpy()

    @property
    def imbalance_z(self) -> Floats:
        return self.frame["imbalance"].to_numpy()


def scan_analyses(scanned: Scanned, analyses: Analyses) -> Scans:
    estimator = analyses.estimator
    unnamed = {"filled": analyses.filled, "imbalance": analyses.imbalance, **estimator.traits}
    traits = {
        "observed": replace(analyses.target, name="The target"),
        "proxy": Column("The proxy", Kind.QUANTITATIVE, analyses.proxy),
    } | {name: Column("", Kind.QUANTITATIVE, values) for name, values in unnamed.items()}
    weights = estimator.weights.map(partial(scatter, where=scanned.among))
    design = replace(scanned.design(list(traits.values())), weights=weights)
    pieces = []
    for batch in batches(scanned.selection, design):
        fits = dict(zip(traits, batch.fits, strict=True))
        corrected = estimator.combine(fits, batch.sums, batch.chromosome)
        fits["corrected"] = corrected.fit
        if analyses.proxy_tails:
            fits["proxy"] = calibrated(fits["proxy"], analyses.proxy_tails, batch.chromosome)
        results = [pl.DataFrame(fits[x].columns(batch.has_info)).to_struct(x) for x in ANALYSES]
        checks = pl.DataFrame({"contrast": corrected.contrast_z, "imbalance": fits["imbalance"].z})
        pieces.append(batch.variants.hstack([batch.places, *results, *checks.fill_nan(0)]))
    return Scans(pl.concat(pieces, rechunk=True))
