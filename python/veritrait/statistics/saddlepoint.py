"""Score tests of a skewed trait, whose tails the normal distribution gets badly wrong.

The score is the sum of G R over people, with R fixed and G ~ Binomial(2, MAF). Its distribution
depends on a variant only through MAF, so one table of saddlepoint tails serves a whole scan.
"""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Floats

BINS = 300
FREQUENCIES = 48
SCORES = np.geomspace(1, 300, 160)
"""Below the first, where the approximation is poor and matters little, the ratio stays the same."""
TILTS = np.geomspace(0.01, 80, 90)
SATURATED = 100


class Saddlepoint:
    def __init__(self, values: Floats) -> None:
        centred = values - values.mean()
        bins = ((centred - centred.min()) * (BINS / max(np.ptp(centred), 1e-300))).astype(int)
        counts = np.bincount(bins).astype(float)
        means = np.bincount(bins, centred)[counts > 0] / counts[counts > 0]
        counts = counts[counts > 0]
        self._means = means / (float(np.sqrt(counts @ means**2)) or 1)
        self._counts = counts
        self._frequencies = np.geomspace(0.25 / len(values), 0.5, FREQUENCIES)
        self._ratios = np.zeros((FREQUENCIES, len(SCORES)))
        self._unfilled = FREQUENCIES
        """How many of the rarest rows no variant has needed yet."""

    def ratio(self, z: Floats, maf: Floats) -> Floats:
        """What to multiply `z` by, to get the normal deviate with the same two-sided P."""
        from scipy.ndimage import map_coordinates

        rows = _places(np.nan_to_num(maf, nan=0.5), self._frequencies)
        while self._unfilled > rows.min(initial=FREQUENCIES):
            self._unfilled -= 1
            self._ratios[self._unfilled] = self._row(self._frequencies[self._unfilled])
        places = [rows, _places(np.abs(z), SCORES)]
        return np.asarray(map_coordinates(self._ratios, places, order=1, mode="nearest"))

    def _row(self, maf: float) -> Floats:
        from scipy.special import log_ndtr, ndtri_exp

        tails = (log_ndtr(-_deviates(side * self._means, self._counts, maf)) for side in (1, -1))
        deviates = -ndtri_exp(np.minimum(np.logaddexp(*tails), -0.01) - np.log(2))
        return np.asarray(np.maximum.accumulate(deviates) / SCORES)


def _places(values: Floats, grid: Floats) -> Floats:
    logs = np.log(np.fmax(values, grid[0]))
    return np.asarray(np.interp(logs, np.log(grid), np.arange(len(grid))))


def _deviates(values: Floats, counts: Floats, maf: float) -> Floats:
    """Barndorff-Nielsen's r* for the upper tail at each of `SCORES`.

    Going through the tilts, rather than solving for each score's, needs no root finding.
    """
    scaled = values / np.sqrt(2 * maf * (1 - maf))
    exponents = np.outer(TILTS, scaled)
    # Far beyond this the reference allele adds nothing, and the exponential would overflow.
    alt = maf * np.exp(exponents.clip(-SATURATED, SATURATED))
    cumulant = np.log(1 - maf + alt) + (exponents - SATURATED).clip(0)
    tilted = alt / (1 - maf + alt)
    scores = 2 * tilted @ (counts * scaled)
    variances = 2 * (tilted * (1 - tilted)) @ (counts * scaled**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(2 * (TILTS * scores - 2 * cumulant @ counts))
        deviates = root + np.log(TILTS * np.sqrt(variances) / root) / root
    # Near the largest possible score the approximation turns back, and is no longer used.
    end = max(int(np.argmax(np.nan_to_num(deviates, nan=-np.inf))), 1)
    usable = np.isfinite(deviates) & (np.arange(len(TILTS)) <= end)
    if not usable.any():
        return SCORES
    scores = scores[usable]
    deviates = deviates[usable]
    beyond = (SCORES - scores[-1]).clip(0) * max(deviates[-1] / scores[-1], 0.1)
    return np.asarray(np.interp(SCORES, scores, deviates) + beyond)


@dataclass(frozen=True)
class Risk:
    """What turns the slope of a 0/1 trait into a log odds ratio."""

    variance: float
    prevalence: float
    """Of the one stratum whose logistic curve bends as the cohort's mixture of strata does."""
    cases: float

    @classmethod
    def of(cls, chances: Floats, weights: Floats) -> Risk:
        variances = weights * chances * (1 - chances)
        total = float(variances.sum())
        return cls(total / weights.sum(), float(variances @ chances) / total, total)

    def factor(self, slope: Floats, frequency: Floats) -> Floats:
        """The allelic log odds ratio over `slope`, with half an allele where a group has none."""
        shift = slope / self.variance * frequency * (1 - frequency)

        def at_least_half(share: Floats, moved: Floats) -> Floats:
            return np.maximum(share + moved, share / (2 + 4 * self.cases * share))

        def log_odds(moved: Floats) -> Floats:
            return np.log(at_least_half(frequency, moved) / at_least_half(1 - frequency, -moved))

        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = log_odds((1 - self.prevalence) * shift) - log_odds(-self.prevalence * shift)
            return np.where(np.abs(shift) > 1e-12, ratio / slope, 1 / self.variance)
