"""What a study's loci do to the proxy's inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from veritrait.aliases import Floats, Indices, Singles
from veritrait.association.design import Design
from veritrait.association.scanner import batches
from veritrait.causality.direction import standard_residual
from veritrait.dataset.selection import Selection
from veritrait.loci.correlations import Correlations, Reference
from veritrait.statistics.regression import least_squares, residualise, standardised

RIDGE = 1e-3
LEAST_PROXY_Z = 3
"""A share of a weaker effect would be mostly noise."""


@dataclass(frozen=True)
class InputScan:
    """Of a few variants only."""

    places: Indices
    z: Singles
    """By input, and then by place."""
    at_leads: dict[str, Floats]
    """BETA, SE and LOG10P, each by locus and then by input."""

    @classmethod
    def of(cls, selection: Selection, design: Design, leads: Indices, others: Indices) -> InputScan:
        """`leads` and `others` are PLACEs."""
        places = np.union1d(leads, others)
        z = np.full((len(design.traits), len(places)), np.nan, np.float32)
        at_leads = np.full((3, len(leads), len(design.traits)), np.nan)
        rows = places.searchsorted(leads)
        for batch in batches(selection.at(places), design, counted=False) if z.size else ():
            scanned = batch.places.to_numpy()
            z[:, scanned] = [fit.z for fit in batch.fits]
            here = np.isin(rows, scanned)
            lines = scanned.searchsorted(rows[here])
            for at, fit in enumerate(batch.fits):
                at_leads[:, here, at] = fit.beta[lines], fit.se[lines], fit.log10p[lines]
        return cls(places, z, dict(zip(["BETA", "SE", "LOG10P"], at_leads, strict=True)))

    def z_at(self, places: Indices) -> Floats:
        return np.asarray(self.z[:, self.places.searchsorted(places)], float)


@dataclass(frozen=True)
class InputValues:
    """Every array has a row for each person of the study's LD `Reference`."""

    inputs: list[Floats]
    proxy: Floats
    corrected: Floats
    """A trait whose plain scan is close to the corrected scan."""
    covariates: Floats

    @cached_property
    def error_correlations(self) -> Floats:
        """Of each input's scan with the corrected one."""
        errors = standard_residual(self.corrected, self.covariates)
        return np.array([errors @ standard_residual(x, self.covariates) for x in self.inputs])

    @cached_property
    def _parts(self) -> Callable[[Reference], Singles]:
        """The proxy, and then what each input adds to a linear fit of it, free of covariates."""
        terms = np.array([*map(standardised, self.inputs)])
        slopes = least_squares(self.proxy, np.vstack([terms, self.covariates.T]).T)
        parts = np.vstack([self.proxy, terms * slopes[: len(self.inputs), None]])
        return lru_cache(1)(lambda reference: reference.free(parts))

    def shares(self, reference: Reference, leads: pl.DataFrame) -> Floats:
        """By lead and input, the part of the lead's effect on the proxy that the input carries.

        The `leads` of one chromosome are fitted together, so that none gets a neighbour's inputs.
        """
        ld = Correlations(reference, leads)
        inverse = np.linalg.inv(ld.among(np.arange(len(leads))) + RIDGE * np.eye(len(leads)))
        effects = inverse @ ld.scores(self._parts(reference))
        on_proxy = effects[:, 0]
        is_clear = np.abs(on_proxy) > LEAST_PROXY_Z * self._spread * np.sqrt(inverse.diagonal())
        return np.asarray(effects[:, 1:] / np.where(is_clear, on_proxy, np.nan)[:, None])

    @cached_property
    def _spread(self) -> float:
        return float(residualise(self.proxy, self.covariates).std())
