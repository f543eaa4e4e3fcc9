"""The sum of single effects, from z-scores and LD (Wang et al. 2020; Zou et al. 2022).

z is Normal(R b, R), and b is a sum of effects, each of which sits on exactly one variant.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats, Indices
from veritrait.loci.correlations import Correlations

LEAST_PURITY = 0.5
GLANCE = 12
MOST_COMPARED = 200
"""A larger set's purity is that of so many of its members."""


@dataclass(frozen=True)
class Effect:
    z: Floats
    """What the other effects leave at each variant, or NaN for one that takes no part."""
    variance: float
    """Of its prior, on the scale of z."""

    @property
    def shrinkage(self) -> float:
        return self.variance / (1 + self.variance)

    @cached_property
    def log_factors(self) -> Floats:
        """Each variant's log Bayes factor."""
        factors = (self.shrinkage * self.z**2 - np.log1p(self.variance)) / 2
        return np.where(np.isnan(factors), -np.inf, factors)

    @cached_property
    def chances(self) -> Floats:
        """That it sits on each variant."""
        weights = np.exp(self.log_factors - self.log_factors.max())
        return np.asarray(weights / weights.sum())

    @cached_property
    def ranking(self) -> Indices:
        """The variants, the likeliest first."""
        return np.argsort(-self.log_factors, kind="stable")

    @property
    def lead(self) -> int:
        return int(self.chances.argmax())

    @cached_property
    def mean(self) -> Floats:
        return np.where(np.isnan(self.z), 0, self.chances * self.shrinkage * self.z)

    def likeliest(self, coverage: float) -> Indices:
        """The fewest variants whose chances add up to `coverage`, with any that tie the last."""
        order = self.ranking
        ranked = self.chances[order]
        last = min(int(np.searchsorted(ranked.cumsum(), coverage)), len(order) - 1)
        return np.asarray(order[ranked >= ranked[last] * (1 - 1e-6)])


@dataclass(frozen=True)
class CredibleSet:
    effect: Effect
    members: Indices
    """The likeliest first."""
    purity: float
    """The least |r| between two of them."""


@dataclass(frozen=True)
class Susie:
    effects: list[Effect]
    """Those that are not null, the strongest first."""
    shadows: list[Floats]
    """The z that each gives the variants."""
    converged: bool

    @cached_property
    def pips(self) -> Floats:
        """Each variant's chance of having any effect."""
        return np.asarray(1 - np.prod([1 - effect.chances for effect in self.effects], axis=0))

    @property
    def explained(self) -> float:
        """The chi2 that the effects account for."""
        return float(np.sum(np.dot(sum(x.mean for x in self.effects), sum(self.shadows))))

    def credible_sets(self, ld: Correlations, coverage: float) -> list[CredibleSet]:
        """A set whose members are not all in LD shows only that an effect is too weak to place."""
        sets: dict[frozenset[int], CredibleSet] = {}
        for effect in self.effects:
            members = effect.likeliest(coverage)
            if (purity := _purity(members, ld)) >= LEAST_PURITY:
                sets.setdefault(frozenset(members), CredibleSet(effect, members, purity))
        return list(sets.values())


def susie(z: Floats, ld: Correlations, most: int) -> Susie:
    """Fits up to `most` effects, each in turn to what the others leave of `z`."""
    found, converged = _core.susie(np.where(ld.varies, z, np.nan), ld.for_rust, most)
    effects = [Effect(left, variance) for left, variance, _ in found]
    return Susie(effects, [shadow for *_, shadow in found], converged)


def _purity(members: Indices, ld: Correlations) -> float:
    """Most impure sets are huge, and a glance at a few members is enough to show it."""
    for most in (GLANCE, MOST_COMPARED):
        spaced = np.linspace(0, len(members) - 1, min(most, len(members))).astype(int)
        purity = float(np.abs(ld.among(members[spaced])).min())
        if purity < LEAST_PURITY or len(members) <= most:
            break
    return purity


def log_sum(logs: Floats) -> float:
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if math.isfinite(top) else top
