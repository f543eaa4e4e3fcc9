"""Score tests of a skewed trait, whose tails the normal distribution gets badly wrong.

The score is the sum of (G - 2 MAF) R over people. The genotypes are fixed at their Hardy-Weinberg
counts, and each R is drawn from the trait's values. So a scan's z, which allows for the carriers
that there are, depends on a variant only through MAF, and one table of tails serves a whole scan.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats
from veritrait.archive import storable

BINS = 300
FREQUENCIES = 48
SCORES = np.geomspace(1, 300, 100)
"""Below the first, where the approximation is poor and matters little, the ratio stays the same."""
LEAST_DEVIATE = 0.01
"""A P of 1 would make the SE infinite."""


@storable
class Saddlepoint:
    def __init__(self, *groups: Floats) -> None:
        """Each of the `groups` of values is centred on its own, and has its own carriers."""
        centred = [values - values.mean() for values in groups]
        scale = float(np.sqrt(sum(values @ values for values in centred))) or 1
        self._groups = [_binned(values / scale) for values in centred]
        self._frequencies = np.geomspace(0.25 / sum(map(len, groups)), 0.5, FREQUENCIES)
        self._ratios = np.zeros((FREQUENCIES, len(SCORES)))
        self._unfilled = FREQUENCIES
        """How many of the rarest rows no variant has needed yet."""

    def ratio(self, z: Floats, maf: Floats) -> Floats:
        """What to multiply `z` by, to get the normal deviate with the same two-sided P."""
        rows = _places(np.nan_to_num(maf, nan=0.5), self._frequencies)
        columns = _places(np.abs(z), SCORES)
        row = np.minimum(rows.astype(int), FREQUENCIES - 2)
        column = np.minimum(columns.astype(int), len(SCORES) - 2)
        for at in range(row.min(initial=FREQUENCIES), self._unfilled):
            self._ratios[at] = self._row(self._frequencies[at])
        self._unfilled = int(row.min(initial=self._unfilled))

        def along(ratios: Floats, next_ratios: Floats, share: Floats) -> Floats:
            return ratios + share * (next_ratios - ratios)

        cell = row * len(SCORES) + column
        rarer, commoner = (
            along(self._ratios.take(at), self._ratios.take(at + 1), columns - column)
            for at in (cell, cell + len(SCORES))
        )
        return along(rarer, commoner, rows - row)

    def _row(self, maf: float) -> Floats:
        genotypes = (np.arange(3) - 2 * maf) / np.sqrt(2 * maf * (1 - maf))
        shares = [(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]
        draws = [
            (values, counts / counts.sum(), genotype, share * counts.sum())
            for values, counts in self._groups
            for genotype, share in zip(genotypes, shares, strict=True)
        ]
        deviates = _core.resampled_deviates(draws, SCORES)
        possible = int(np.isfinite(deviates).cumprod().sum())
        if not possible:
            return np.ones(len(SCORES))
        # A variant with more homozygotes than its share can pass the largest score that these give.
        last = possible - 1
        slope = max(deviates[last] / SCORES[last], 0.1)
        deviates[possible:] = deviates[last] + slope * (SCORES[possible:] - SCORES[last])
        deviates = deviates.clip(LEAST_DEVIATE, self._largest_deviate(1 - shares[0]))
        return np.asarray(np.maximum.accumulate(deviates) / SCORES)

    def _largest_deviate(self, carrying: float) -> float:
        """No P is below the chance that every carrier has the most extreme value.

        Near that score the approximation falls to 0, and would make a hit of any variant that only
        the most extreme person carries.
        """
        sizes = np.array([counts.sum() for _, counts in self._groups])
        extremes = np.array([counts[np.abs(values).argmax()] for values, counts in self._groups])
        carriers = sizes * max(carrying, 1 / sizes.sum())
        least = float(np.exp(carriers @ np.log(extremes / sizes)))
        return -NormalDist().inv_cdf(least / 2) if 1e-300 < least < 1 else np.inf


def _places(values: Floats, grid: Floats) -> Floats:
    """In a geometric `grid`, with fractions."""
    steps = np.log(np.fmax(values / grid[0], 1)) / np.log(grid[1] / grid[0])
    return np.asarray(np.minimum(steps, len(grid) - 1))


def _binned(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the count of each bin that holds any."""
    bins = ((values - values.min()) * (BINS / max(np.ptp(values), 1e-300))).astype(int)
    counts = np.bincount(bins).astype(float)
    return np.bincount(bins, values)[counts > 0] / counts[counts > 0], counts[counts > 0]


@storable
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
