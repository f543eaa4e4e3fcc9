"""A multivariate normal of one target and its best inputs.

Its conditional mean is a linear regression on whichever of those inputs a row has.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats, Indices, Singles
from veritrait.statistics.spacing import thinned

MOST_INPUTS = 32
"""A row costs the cube of this."""
EM_STEPS = 2
EM_ROWS = 8000
LEAST_EIGENVALUE = 1e-3
"""Keeps a Cholesky factor sound in float32."""
PAIRWISE_ERROR = 0.02
"""The variance added to covariances from pairs of cells, which need not agree with each other."""
RIDGES = np.geomspace(10, 1e-3, 25)
DEGREES_PER_INPUT = 2.5
"""More than 1, because the inputs were picked for fitting these same rows."""


def pairwise_covariance(first: Singles, second: Singles) -> tuple[Floats, Floats]:
    """Of variables by rows, with NaN for gaps. Also gives the rows that each pair shares."""
    has_first, has_second = ((~np.isnan(part)).astype(np.float32) for part in (first, second))
    first, second = (np.where(np.isnan(part), np.float32(0), part) for part in (first, second))
    counts = (has_first @ has_second.T).astype(float)
    shared = counts.clip(1)
    means = (first @ has_second.T / shared) * (has_first @ second.T / shared)
    # A covariance from a handful of rows is mostly noise.
    return (first @ second.T / shared - means) * counts / (counts + 10), counts


def positive(covariance: Floats, least: float = LEAST_EIGENVALUE) -> Floats:
    """The nearest matrix with no eigenvalue below `least`."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * values.clip(least) @ vectors.T)


def choose_inputs(covariance: Floats, with_target: Floats, presence: Floats) -> Indices:
    """Forward selection. An input that a share `presence` of rows have counts as that noisy."""
    usable = presence > 0
    variances = np.diag(covariance) / np.where(usable, presence, 1) + PAIRWISE_ERROR
    chosen = np.empty(min(MOST_INPUTS, int(usable.sum())), np.int64)
    factor = np.zeros((len(chosen), len(presence)))
    for step in range(len(chosen)):
        best = chosen[step] = np.where(usable, with_target**2 / variances, -1).argmax()
        usable[best] = False
        sd = np.sqrt(variances[best])
        factor[step] = (covariance[best] - np.einsum("i,ij", factor[:, best], factor)) / sd
        with_target = with_target - factor[step] * with_target[best] / sd
        variances = (variances - factor[step] ** 2).clip(PAIRWISE_ERROR)
    return chosen


@dataclass(frozen=True)
class Gaussian:
    """The target is the last variable, and has a variance near 1."""

    mean: Floats
    covariance: Floats

    @classmethod
    def guess(cls, covariance: Floats, with_target: Floats) -> Self:
        """From pairwise covariances."""
        joint = np.block([[covariance, with_target[:, None]], [with_target, 1]])
        return cls(np.zeros(len(joint)), positive(joint, PAIRWISE_ERROR))

    def refined(self, rows: Singles) -> Self:
        """After steps of the EM algorithm, on rows by variables."""
        rows = thinned(rows, EM_ROWS)
        mean = self.mean
        covariance = self.covariance
        for _ in range(EM_STEPS):
            centred = rows - mean.astype(np.float32)
            sums = _core.likelihood_gradient(covariance.astype(np.float32), centred)
            gradient = sums.reshape(-1, len(mean)) / len(rows)
            shift = covariance @ gradient[-1]
            mean = mean + shift
            change = covariance @ gradient[:-1] @ covariance - np.outer(shift, shift)
            covariance = positive(covariance + change)
        return type(self)(mean, covariance)

    def shrunk(self, rows: int) -> Self:
        """With the ridge that generalised cross-validation picks for a fit to this many rows."""
        values, vectors = np.linalg.eigh(self.covariance[:-1, :-1])
        loadings = (self.covariance[-1, :-1] @ vectors) ** 2
        ridged = values + RIDGES[:, None]
        explained = (loadings * (ridged + RIDGES[:, None]) / ridged**2).sum(axis=1)
        degrees = DEGREES_PER_INPUT * (values / ridged).sum(axis=1)
        with np.errstate(divide="ignore"):
            errors = (self.covariance[-1, -1] - explained) / (1 - degrees / rows).clip(0) ** 2
        # With very few rows every error is infinite, and the first of them wins.
        ridge = np.append(np.full(len(values), RIDGES[errors.argmin()]), 0)
        return type(self)(self.mean, self.covariance + np.diag(ridge))

    def predict(self, rows: Singles) -> Singles:
        """The target's expected value. Whatever the rows hold for the target is not used."""
        mean = self.mean.astype(np.float32)
        centred = _core.conditional_mean(self.covariance.astype(np.float32), rows - mean)
        return np.asarray(centred + mean[-1])
