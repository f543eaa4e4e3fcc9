"""h2 and its standard error from a ridge fit: one scoring step of the restricted likelihood."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Floats, Singles
from veritrait.archive import storable
from veritrait.whole_genome.reml import dots


@storable
@dataclass(frozen=True)
class Heritability:
    """The share of a trait's variance, after covariates, that the markers account for."""

    estimate: float
    se: float


def moments(sides: Singles, residuals: Singles) -> Floats:
    """By column: the products of a ridge's fitted values and residuals, in three rows."""
    fitted = sides - residuals
    return np.array([dots(fitted, fitted), dots(fitted, residuals), dots(residuals, residuals)])


def from_ridge(of_trait: Floats, of_signs: Floats, h2: float, freedom: int) -> Heritability:
    """From the `moments` at the given `h2`. Those of the random signs are for a length of 1.

    With G = K h2 / (1 - h2), a residual is A y for A = (I + G)^-1, and A G = I - A. If y has the
    covariance g G + e I, the means of y'A G A y and y'A A y are linear in g and e, through traces
    that the random signs measure.
    """
    genetic, both, residual = of_signs.mean(axis=1) * freedom
    inverse = np.linalg.pinv([[genetic, both], [both, residual]])
    parts = inverse @ of_trait[1:]
    ratio = h2 / (1 - h2)
    total = parts @ [ratio, 1]
    if not total > 0:
        return Heritability(0.0, 1.0)
    slopes = ratio * np.array([parts[1], -parts[0]]) / total**2
    # The signs are as many more traits, whose error adds to the trait's own.
    scale = 2 * (of_trait[1:].sum() / (both + residual)) ** 2 * (1 + 1 / of_signs.shape[1])
    estimate = float(np.clip(ratio * parts[0] / total, 0, 1))
    return Heritability(estimate, float(np.sqrt(scale * slopes @ inverse @ slopes)))
