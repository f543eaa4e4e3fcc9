"""LD score regression (Bulik-Sullivan et al. 2015), on arrays in genomic order.

For two traits, E[z1 z2] = intercept + covariance x sqrt(N1 N2) l / M. With one trait twice, the
covariance is its heritability. Standard errors come from deleting blocks of variants in turn.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from veritrait.aliases import Floats, Indices

BLOCKS = 200
REWEIGHTINGS = 2
LEAST_INTERCEPT = 0.25
"""In the weights: a very strong signal can fit a negative one, and a variance near zero."""
LARGE_CHI2 = 30
"""Variants above this do not help estimate a heritability's intercept."""
MOST_RG = 1.2

type Weights = Callable[[slice], Floats]
"""Worked out a block at a time, which keeps the arithmetic in cache."""


@dataclass(frozen=True)
class Estimate:
    value: float
    deleted: Floats
    """The value without each block."""

    @property
    def se(self) -> float:
        return float(np.sqrt((len(self.deleted) - 1) * self.deleted.var()))

    def is_outside(self, least: float, most: float) -> bool:
        """Whether it is impossible: by more than chance allows, or by over 1 whatever its SE."""
        return max(least - self.value, self.value - most) > min(2 * self.se, 1)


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
        return samples / self.common * self.ld

    def floored(self, samples: Floats) -> Floats:
        return samples / self.common * np.maximum(self.ld, 1)

    @cached_property
    def independence(self) -> Floats:
        """A statistic's weight is this over its variance: less if its neighbours repeat it."""
        return 1 / np.maximum(self.weight_ld, 1)


def _blocks(count: int, starts: Indices | None = None) -> list[slice]:
    starts = np.linspace(0, count, BLOCKS + 1)[:-1].astype(np.int64) if starts is None else starts
    return [slice(*ends) for ends in itertools.pairwise([*starts.tolist(), count])]


def _fit(x: Floats, y: Floats, weights: Weights, blocks: list[slice], through_origin: bool) -> Line:
    """Weighted least squares on everything, and without each block, from the blocks' sums."""

    def sums(block: slice) -> list[ArrayLike]:
        w = weights(block)
        wx = w * x[block]
        return [w.sum(), w @ x[block], w @ y[block], wx @ x[block], wx @ y[block]]

    by_block = np.array([sums(block) for block in blocks]).T
    totals = by_block.sum(axis=1, keepdims=True)
    w, wx, wy, wxx, wxy = np.hstack([totals, totals - by_block])
    slopes = wxy / wxx if through_origin else (w * wxy - wx * wy) / (w * wxx - wx * wx)
    intercepts = 0 * slopes if through_origin else (wy - slopes * wx) / w
    return Line(*(Estimate(float(values[0]), values[1:]) for values in (slopes, intercepts)))


def _reweighted(
    x: Floats,
    y: Floats,
    weights: Weights,
    update: Callable[[float, float], Weights],
    blocks: list[slice],
    through_origin: bool = False,
) -> Line:
    for _ in range(REWEIGHTINGS):
        line = _fit(x, y, weights, blocks, through_origin)
        weights = update(line.slope.value, line.intercept.value)
    return _fit(x, y, weights, blocks, through_origin)


def _expected_chi2(heritability: float, intercept: float, tagged: Floats) -> Floats:
    return min(max(heritability, 0), 1) * tagged + max(intercept, LEAST_INTERCEPT)


def _chi2_weights(scores: Scores, samples: Floats) -> Callable[[float, float], Weights]:
    floored = scores.floored(samples)
    return lambda slope, intercept: (
        lambda at: scores.independence[at] / _expected_chi2(slope, intercept, floored[at]) ** 2
    )


def heritability(z: Floats, samples: Floats, scores: Scores, *, two_step: bool) -> Line:
    """With `two_step`, the intercept comes from the smaller statistics and the slope from all."""
    x = scores.tagged(samples)
    y = z * z
    update = _chi2_weights(scores, samples)
    rough = update((y.mean() - 1) / x.mean(), 1)
    if not two_step:
        return _reweighted(x, y, rough, update, _blocks(len(x)))
    first = rough(slice(None))
    small = np.flatnonzero(y < LARGE_CHI2)
    blocks = _blocks(len(small))
    # LDSC weights this step by LD scores that are already scaled by relative sample size.
    scaled_ld = scores.ld * samples / samples.mean()
    scaled = Scores(scaled_ld[small], scores.weight_ld[small], scores.common)
    rescale = _chi2_weights(scaled, samples[small])
    intercept = _reweighted(x[small], y[small], first[small].__getitem__, rescale, blocks).intercept
    blocks = _blocks(len(x), np.append(0, small[[block.start for block in blocks[1:]]]))
    slope = _reweighted(
        x, y - intercept.value, rough, lambda slope, _: update(slope, intercept.value), blocks, True
    ).slope
    # A block that raises the intercept lowers the slope in proportion.
    leverage = first @ x / (first @ (x * x))
    deleted = slope.deleted - leverage * (intercept.deleted - intercept.value)
    return Line(Estimate(slope.value, deleted), intercept)


def covariance(z: list[Floats], samples: list[Floats], lines: list[Line], scores: Scores) -> Line:
    """The lists hold two traits, and `lines` their heritabilities."""
    shared = np.sqrt(samples[0] * samples[1])
    x = scores.tagged(shared)
    y = z[0] * z[1]
    floored = scores.floored(shared)
    chi2 = [
        _expected_chi2(line.slope.value, line.intercept.value, scores.floored(size))
        for line, size in zip(lines, samples, strict=True)
    ]
    apart = chi2[0] * chi2[1]
    independence = scores.independence

    def update(slope: float, intercept: float) -> Weights:
        slope = min(max(slope, -1), 1)
        return lambda at: independence[at] / (apart[at] + (intercept + slope * floored[at]) ** 2)

    return _reweighted(x, y, update(y.mean() / x.mean(), 0), update, _blocks(len(x)))


def correlation(shared: Estimate, first: Estimate, second: Estimate) -> Estimate:
    """The heritabilities must be positive, with and without each block."""
    value = shared.value / np.sqrt(first.value * second.value)
    return Estimate(float(value), shared.deleted / np.sqrt(first.deleted * second.deleted))
