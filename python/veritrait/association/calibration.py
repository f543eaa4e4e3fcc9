"""From a linear scan of a skewed trait, such as a binary one's residual, to a calibrated test."""

import numpy as np

from veritrait.aliases import Floats
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.statistics.regression import expit, logistic
from veritrait.statistics.saddlepoint import Risk, Saddlepoint

EVEN = 0.15
"""A coefficient of variation in people's variances that is too small to matter."""
LEAST_RATIO = 0.25
"""A rare variant may by chance be all but absent from the people at high risk."""


class GenotypeVariance:
    """Each variant's variance after covariates, with the people weighted."""

    def __init__(self, name: str, weights: Floats, design: Floats) -> None:
        """`name` must tell these weights from any others in the scan."""
        weighted = design * weights[:, None]
        values, vectors = np.linalg.eigh(design.T @ weighted)
        spanned = values > 1e-10 * values.max()
        axes = (weighted @ (vectors[:, spanned] / np.sqrt(values[spanned]))).T
        self._name = name
        self._freedom = weights.sum() - (axes**2).sum()
        self.weights = Weights({f"{name} {at}": x for at, x in enumerate(axes)}, {name: weights})

    def of(self, sums: Sums) -> Floats:
        """NaN where the covariates leave only rounding."""
        total = sums.squared[self._name]
        left = total - sum(sums.linear[name] ** 2 for name in self.weights.linear)
        return np.asarray(np.where(left > 1e-5 * np.abs(total), left / self._freedom, np.nan))


def risk_variances(outcome: Floats, design: Floats) -> Floats | None:
    """Each person's variance of a 0/1 `outcome`, with 0 in its gaps; None if they hardly differ.

    A linear scan takes the genotypes to vary as much among people at high risk as in the rest.
    They do not if risk depends on ancestry, or on sex for chromosome X.
    """
    known = ~np.isnan(outcome)
    chances = expit(design @ logistic(design[known], outcome[known])[0])
    variances = known * chances * (1 - chances)
    enough = known.sum() >= 80 * design.shape[1] + 400
    return variances if enough and variances[known].std() > EVEN * variances[known].mean() else None


def calibrated(fit: Fit, tails: Saddlepoint, chromosome: str, risk: Risk | None = None) -> Fit:
    """With BETA / SE a normal deviate and, given `risk`, BETA a log odds ratio."""
    # One copy coded as 2 is as skewed as two copies of an allele half as common.
    maf = np.minimum(fit.eaf, 1 - fit.eaf) / (2 if chromosome in ("X", "Y", "MT") else 1)
    factor = risk.factor(fit.beta, fit.eaf) if risk else 1.0
    return fit.with_effect(factor * fit.beta, factor * fit.se / tails.ratio(fit.z, maf))
