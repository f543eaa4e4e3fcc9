"""What an estimator of a variant's effect on the target must provide.

An estimator is built from the people's target and proxy. It names the traits to scan and the sums
to take, and then combines their results. `two_scans.py` is the shortest example.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veritrait.aliases import Floats
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.statistics.regression import residualise


@dataclass(frozen=True)
class Gain:
    """What the proxy adds, after covariates."""

    labelled: int
    unlabelled: int
    slope: float
    r2: float
    effective_n: float


@dataclass(frozen=True)
class Corrected:
    fit: Fit
    contrast_z: Floats
    """For the difference in a variant's effect on the proxy between the labelled and the rest."""


class Estimator(Protocol):
    """Every array has a value for each scanned person."""

    traits: Mapping[str, Floats]
    """To scan, with the mixed model if there is one. NaN leaves a person out."""
    weights: Weights
    gain: Gain
    influence: Floats
    """Each person's term in the estimate: its z is nearly that of a plain scan of this."""
    contrast: Floats
    """Likewise for `Corrected.contrast_z`."""
    leverage: float
    """The standard errors of bias that the contrast brings, for each unit of its z."""
    implied: float
    """The effect on the target that a unit effect on the proxy implies."""

    def combine(self, fits: Mapping[str, Fit], sums: Sums, chromosome: str) -> Corrected:
        """`fits` has each of `traits`, and also "observed" and "proxy"."""
        ...


def effective_n[T: (float, Floats)](labelled: T, unlabelled: T, r2: float) -> T:
    return labelled / (1 - r2 * unlabelled / (labelled + unlabelled))


def slope(outcome: Floats, predictor: Floats) -> float:
    squares = predictor @ predictor
    return float(outcome @ predictor / squares) if squares > 0 else 0.0


def centred(proxy: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """Exactly zero if the covariates leave only rounding."""
    free = residualise(proxy, design, weights)
    return free if free.std() > 1e-7 * proxy.std() > 0 else np.zeros(len(proxy))
