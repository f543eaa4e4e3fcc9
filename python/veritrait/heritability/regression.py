"""LD score regression (Bulik-Sullivan et al. 2015), on arrays in genomic order.

For two traits, E[z1 z2] = intercept + covariance x sqrt(N1 N2) l / M. With one trait twice, the
covariance is its heritability. Standard errors come from deleting blocks of variants in turn.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veritrait.io.types import Floats, Indices

BLOCKS = 200
REWEIGHTINGS = 2
LEAST_INTERCEPT = 0.25
"""In the weights: a very strong signal can fit a negative one, and a variance near zero."""
LARGE_CHI2 = 30
"""Variants above this do not help estimate a heritability's intercept."""


@dataclass(frozen=True)
class Estimate:
    value: float
    deleted: Floats
    """The value without each block."""

    @property
    def se(self) -> float:
        return float(np.sqrt((len(self.deleted) - 1) * self.deleted.var()))


@dataclass(frozen=True)
class Line:
    slope: Estimate
    intercept: Estimate


@dataclass(frozen=True)
class Scores:
    ld: Floats
    weight_ld: Floats
    common: float

    def tagged(self, samples: Floats) -> Floats:
        return samples * self.ld / self.common

    def floored(self, samples: Floats) -> Floats:
        return samples * np.maximum(self.ld, 1) / self.common

    def weights(self, variances: Floats) -> Floats:
        """Down for a noisy statistic, and for one that its neighbours repeat."""
        return self._independence / variances

    @cached_property
    def _independence(self) -> Floats:
        return 1 / np.maximum(self.weight_ld, 1)


def _starts(count: int) -> Indices:
    return np.linspace(0, count, BLOCKS + 1)[:-1].astype(np.int64)


def _fit(
    x: Floats, y: Floats, weights: Floats, starts: Indices, through_origin: bool = False
) -> Line:
    """Weighted least squares on everything, and without each block, from the blocks' sums."""
    weighted = weights * x
    factors = [(weights, None), (weighted, None), (weights, y), (weighted, x), (weighted, y)]
    spans = [slice(*ends) for ends in itertools.pairwise([*starts, len(x)])]
    blocks = np.array(
        [[a[span].sum() if b is None else a[span] @ b[span] for span in spans] for a, b in factors]
    )
    totals = blocks.sum(axis=1, keepdims=True)
    w, wx, wy, wxx, wxy = np.hstack([totals, totals - blocks])
    slopes = wxy / wxx if through_origin else (w * wxy - wx * wy) / (w * wxx - wx * wx)
    intercepts = 0 * slopes if through_origin else (wy - slopes * wx) / w
    return Line(*(Estimate(float(values[0]), values[1:]) for values in (slopes, intercepts)))


def _reweighted(
    x: Floats,
    y: Floats,
    weights: Floats,
    update: Callable[[float, float], Floats],
    starts: Indices,
    through_origin: bool = False,
) -> Line:
    for _ in range(REWEIGHTINGS):
        line = _fit(x, y, weights, starts, through_origin)
        weights = update(line.slope.value, line.intercept.value)
    return _fit(x, y, weights, starts, through_origin)


def _expected_chi2(heritability: float, intercept: float, tagged: Floats) -> Floats:
    return min(max(heritability, 0), 1) * tagged + max(intercept, LEAST_INTERCEPT)


def heritability(z: Floats, samples: Floats, scores: Scores, *, two_step: bool) -> Line:
    """With `two_step`, the intercept comes from the smaller statistics and the slope from all."""
    x, y, floored = scores.tagged(samples), z * z, scores.floored(samples)

    def update(slope: float, intercept: float) -> Floats:
        return scores.weights(_expected_chi2(slope, intercept, floored) ** 2)

    first = update((y.mean() - 1) / x.mean(), 1)
    if not two_step:
        return _reweighted(x, y, first, update, _starts(len(x)))
    small = np.flatnonzero(y < LARGE_CHI2)
    starts = _starts(len(small))
    # LDSC weights this step by LD scores that are already scaled by relative sample size.
    scaled = Scores(
        (scores.ld * samples / samples.mean())[small], scores.weight_ld[small], scores.common
    )
    twice = scaled.floored(samples[small])
    intercept = _reweighted(
        x[small],
        y[small],
        first[small],
        lambda slope, level: scaled.weights(_expected_chi2(slope, level, twice) ** 2),
        starts,
    ).intercept
    starts = np.append(0, small[starts[1:]])
    slope = _reweighted(
        x, y - intercept.value, first, lambda slope, _: update(slope, intercept.value), starts, True
    ).slope
    # A block that raises the intercept lowers the slope in proportion.
    leverage = first @ x / (first @ (x * x))
    return Line(
        Estimate(slope.value, slope.deleted - leverage * (intercept.deleted - intercept.value)),
        intercept,
    )


def covariance(
    z: tuple[Floats, Floats], samples: tuple[Floats, Floats], own: tuple[Line, Line], scores: Scores
) -> Line:
    shared = np.sqrt(samples[0] * samples[1])
    x, y, floored = scores.tagged(shared), z[0] * z[1], scores.floored(shared)
    first, second = (
        _expected_chi2(line.slope.value, line.intercept.value, scores.floored(size))
        for line, size in zip(own, samples, strict=True)
    )

    def update(slope: float, intercept: float) -> Floats:
        return scores.weights(first * second + (intercept + min(max(slope, -1), 1) * floored) ** 2)

    return _reweighted(x, y, update(y.mean() / x.mean(), 0), update, _starts(len(x)))


def correlation(shared: Estimate, first: Estimate, second: Estimate) -> Estimate:
    """The heritabilities must be positive, with and without each block."""
    value = shared.value / np.sqrt(first.value * second.value)
    return Estimate(float(value), shared.deleted / np.sqrt(first.deleted * second.deleted))
