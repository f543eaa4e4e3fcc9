"""From a linear scan of a skewed trait, such as a binary one's residual, to a calibrated test."""

from collections.abc import Sequence

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.archive import storable
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import logistic
from veritrait.statistics.saddlepoint import Risk, Saddlepoint

EVEN = 0.15
"""A coefficient of variation in people's variances that is too small to matter."""
SYSTEMATIC = 0.1
"""The variance, among variants, of the part of `UnevenVariance`'s ratio that is not chance."""
NORMAL_SKEWNESS = 0.2
NORMAL_KURTOSIS = 0.1
"""As a share of a normal trait's fourth moment."""


@storable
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


def is_uneven(weights: Floats) -> bool:
    return bool(weights.std() > EVEN * weights.mean())


@storable
class UnevenVariance:
    """A linear scan takes the genotypes to vary as much where its trait is noisy as elsewhere.

    They do not if the noise depends on ancestry, on sex for chromosome X, or on the variant.
    """

    def __init__(self, name: str, variances: Floats, among: Flags, design: Floats) -> None:
        """`variances` are those of the trait in each person, on any scale."""
        self._variance = None
        self.weights = Weights()
        if is_uneven(variances[among]):
            self._variance = GenotypeVariance(name, among * variances, design)
            self._freedom = among.sum() - design.shape[1]
            self._noise = float(variances[among].var() / variances[among].mean() ** 2)
            self.weights = self._variance.weights

    def se(self, fit: Fit, sums: Sums) -> Floats:
        if self._variance is None:
            return fit.se
        ratio = np.nan_to_num(self._variance.of(sums)) * self._freedom / fit.spread
        # Among few carriers the ratio is mostly chance, which the saddlepoint already allows for.
        carriers = 2 * fit.n * fit.eaf * (1 - fit.eaf)
        believed = SYSTEMATIC * carriers / (SYSTEMATIC * carriers + self._noise)
        return np.asarray(fit.se * np.sqrt(1 + believed * (ratio - 1)))


def tails_of(residuals: Floats, groups: Sequence[Flags] = ()) -> Saddlepoint | None:
    """None if the residuals are normal enough in each of the `groups` that is scanned apart."""
    parts = [residuals[group] for group in groups or [~np.isnan(residuals)] if group.any()]
    parts = [part - part.mean() for part in parts]
    actual = np.concatenate(parts)
    if not actual.any():
        return None
    skewness = (actual**3).mean() / actual.std() ** 3
    kurtosis = (actual**4).sum() / sum(3 * len(part) * part.var() ** 2 for part in parts) - 1
    if abs(skewness) < NORMAL_SKEWNESS and kurtosis < NORMAL_KURTOSIS:
        return None
    return Saddlepoint(*parts)


def calibrated(
    fit: Fit, tails: Saddlepoint | None, chromosome: str, risk: Risk | None = None
) -> Fit:
    """With BETA / SE a normal deviate and, given `risk`, BETA a log odds ratio."""
    if tails is None and risk is None:
        return fit
    # One copy coded as 2 is as skewed as two copies of an allele half as common.
    # So are the genotypes of inbred lines, which show it by a variance of twice 2 p q.
    with np.errstate(divide="ignore", invalid="ignore"):
        inbreeding = np.fmax(fit.spread / (2 * fit.n * fit.eaf * (1 - fit.eaf)), 1)
    maf = np.minimum(fit.eaf, 1 - fit.eaf) / (2 if chromosome in ("X", "Y", "MT") else inbreeding)
    factor = risk.factor(fit.beta, fit.eaf) if risk else 1.0
    ratio = tails.ratio(fit.z, maf) if tails else 1.0
    return fit.with_effect(factor * fit.beta, factor * fit.se / ratio)
