"""Finds the likeliest priors from one ridge fit, without reading the genotypes again.

With the other chunks' effects taken out, a chunk's scores u are Normal(R b, v R), where R is its LD
and v the variance of the ridge's residuals over its response. So each prior can be fitted to each
chunk alone, and judged by Stein's unbiased estimate of its error in predicting the trait.
"""

from dataclasses import replace
from functools import cache
from itertools import batched

import numpy as np

from veritrait.aliases import Floats, Singles
from veritrait.whole_genome.priors import Prior, region_edges
from veritrait.whole_genome.reml import dots
from veritrait.whole_genome.ridge import NUDGE, Ridge
from veritrait.whole_genome.sweeps import LANES

POWERS = (0.0, 0.5, 1.0)
MIXTURES = [
    *[(0.5, 0.5), (0.3, 0.02), (0.08, 0.25), (0.002, 0.65)],
    *[(0.15, 0.02), (0.06, 0.02), (0.02, 0.02), (0.004, 0.02)],
    *[(0.015, 0.25), (0.002, 0.25), (0.02, 0.65), (0.0002, 0.5)],
]
"""The chance of a large effect, and the share of h2 in the small ones."""
DIFFUSE = 4
"""The first so many are also tried with regions. The others find their own few loci."""
PEOPLE_FOR_A_REGION = 500
"""An enrichment is learnt from the trait, which so many people make too slight to matter."""
LEAST_REGION = 200
"""Markers."""
ENRICHMENTS = 0.05, 3.0


def likeliest(ridge: Ridge, h2: float, threads: int) -> list[Prior]:
    """The best come first. The power is chosen, and then the mixture, with or without regions."""
    screen = _Screen(ridge, threads)
    flat = screen.ranked([Prior(h2, power) for power in POWERS])[0]
    priors = [replace(flat, chance=chance, small_share=share) for chance, share in MIXTURES]
    if len(enrichments := _enrichments(ridge)) > 1:
        priors += [replace(prior, enrichments=enrichments) for prior in priors[:DIFFUSE]]
    return screen.ranked(priors)


class _Screen:
    def __init__(self, ridge: Ridge, threads: int) -> None:
        self._markers = ridge.cohort.markers
        self._threads = threads
        self._weights = cache(lambda shape: shape.weights(ridge.cohort))
        self._variance = ridge.variance / ridge.response**2
        fits = ridge.solution, ridge.echo.solution
        scores = np.column_stack([fit.scores[:, 0] for fit in fits]) / np.float32(ridge.response)
        effects = np.column_stack([fit.effects[:, 0] for fit in fits])
        self._scores, noise = (scores + self._markers.linked(effects, threads)).T
        self._noise = noise * np.float32(ridge.response / ridge.echo.variances[0] ** 0.5)

    def ranked(self, priors: list[Prior]) -> list[Prior]:
        errors = [self._errors(some) for some in batched(priors, LANES // 2, strict=False)]
        return [priors[at] for at in np.concatenate(errors).argsort(kind="stable")]

    def _errors(self, priors: tuple[Prior, ...]) -> Floats:
        """Up to a constant. Each prior is fitted twice, the second time with noise added."""
        pair = np.column_stack([self._scores, self._scores + NUDGE * self._noise])
        shapes = (replace(prior, chance=0.5, small_share=0.5) for prior in priors)
        weights = _side_by_side([*map(self._weights, shapes)] * 2)
        terms = [prior.terms(self._variance) for prior in priors] * 2
        scores = np.repeat(pair, len(priors), axis=1)
        both = self._markers.fit_chunks(scores, weights, terms, self._threads)
        effects, nudged = np.hsplit(both, 2)
        effects = np.ascontiguousarray(effects)
        linked = self._markers.linked(effects, self._threads)
        freedom = dots(self._noise[:, None], nudged - effects) / NUDGE
        return dots(effects, linked - 2 * self._scores[:, None]) + 2 * self._variance * freedom


def _side_by_side(columns: list[Singles]) -> Singles:
    return np.ascontiguousarray(np.array(columns).T)


def _enrichments(ridge: Ridge) -> tuple[float, ...]:
    """By region, the ridge's squared effects beyond those of noise, shrunk towards their mean."""
    markers = len(ridge.solution.effects)
    count = min(len(ridge.trait) // PEOPLE_FOR_A_REGION, markers // LEAST_REGION)
    starts = region_edges(markers, max(count, 1))[:-1]
    squares = np.add.reduceat(ridge.solution.effects[:, 0] ** 2, starts, dtype=float)
    of_noise = np.add.reduceat(ridge.echo.solution.effects**2, starts, dtype=float)
    expected = of_noise.mean(axis=1)
    if count < 2 or not expected.all():
        return (1.0,)
    excess = squares / expected * ridge.echo.variances.mean() / ridge.variance - 1
    mean = excess.mean()
    if mean <= 0:
        return (1.0,)
    # One huge locus says little of how much the other regions differ.
    ratios = np.minimum(excess / mean, ENRICHMENTS[1])
    chance = ((of_noise.std(axis=1, ddof=1) / expected * (1 + mean) / mean) ** 2).mean()
    if ratios.var() <= chance:
        return (1.0,)
    shrunk = ratios.mean() + (ratios - ratios.mean()) * (1 - chance / ratios.var())
    return tuple(shrunk.clip(*ENRICHMENTS).tolist())
