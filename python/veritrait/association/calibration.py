"""From a linear scan of a skewed trait, such as a binary one's residual, to a calibrated test."""

import numpy as np

from veritrait import _core
from veritrait.aliases import Flags, Floats
from veritrait.association.design import Fits
from veritrait.statistics.regression import expit, logistic
from veritrait.statistics.saddlepoint import Risk, Saddlepoint

STRATA = 5
EVEN = 0.15
"""A coefficient of variation in people's variances that is too small to matter."""


def gauge(among: Flags) -> Floats:
    """Random signs. Their scan's 1 / SE^2 is the genotypes' sum of squares after covariates."""
    return np.where(among, np.random.default_rng(0).choice([-1.0, 1.0], len(among)), np.nan)


class RiskStrata:
    """A linear scan takes the genotypes to vary as much among people at high risk as in the rest.

    They do not if risk depends on ancestry, or on sex for chromosome X. Gauges of a few strata of
    risk measure by how much.
    """

    def __init__(self, outcome: Floats, design: Floats) -> None:
        """`outcome` is 0, 1 or NaN, and `design` has a row for each value."""
        has, self._parameters = ~np.isnan(outcome), design.shape[1]
        chances = expit(design @ logistic(design[has], outcome[has])[0])
        variances, strata = (chances * (1 - chances))[has], np.full(len(has), -1)
        count = min(STRATA, int(has.sum()) // (40 * self._parameters + 200))
        if count > 1 and variances.std() > EVEN * variances.mean():
            # Equal totals of the square root give the few people at high risk strata of their own.
            ordered = np.sort(variances)
            totals = np.sqrt(ordered).cumsum()
            cuts = ordered[np.searchsorted(totals, totals[-1] * np.arange(1, count) / count)]
            strata[has] = np.searchsorted(cuts, variances)
        members = [strata == at for at in np.unique(strata[strata >= 0])]
        members = [own for own in members if own.sum() > 2 * self._parameters]
        self.gauges = [gauge(own) for own in members]
        self._variances = np.array([variances[own[has]].mean() for own in members])

    def ratio(self, gauges: list[Fits]) -> Floats | float:
        """The score's variance over what the linear scan takes it to be."""
        if not gauges:
            return 1.0
        squares = np.nan_to_num([own["SE"] ** -2 for own in gauges])
        sizes = np.array([own["N"] - float(self._parameters) for own in gauges]).clip(1)
        assumed = squares.sum(axis=0) * (self._variances @ sizes) / sizes.sum(axis=0)
        ratio = np.divide(
            self._variances @ squares, assumed, np.ones(len(assumed)), where=assumed > 0
        )
        # The strata are coarse, and a variant may be all but absent from the riskiest.
        return np.asarray(ratio.clip(0.25))


def calibrate(
    fits: Fits, tails: Saddlepoint, frequency: Floats, chromosome: str, risk: Risk | None = None
) -> None:
    """Makes BETA / SE a normal deviate and, given `risk`, BETA a log odds ratio."""
    # One copy coded as 2 is as skewed as two copies of an allele half as common.
    maf = np.minimum(frequency, 1 - frequency) / (2 if chromosome in ("X", "Y", "MT") else 1)
    fits["SE"] = fits["SE"] / tails.ratio(fits["BETA"] / fits["SE"], maf)
    if risk:
        factor = risk.factor(fits["BETA"], frequency)
        fits["BETA"], fits["SE"] = factor * fits["BETA"], factor * fits["SE"]


def set_p(fits: Fits, freedom: Floats | None) -> None:
    fits["LOG10P"] = _core.log10p(fits["BETA"] / fits["SE"], freedom)
    fits["P"] = 10.0 ** -fits["LOG10P"]
