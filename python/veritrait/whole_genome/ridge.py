"""A trait's fit with the infinitesimal prior, and what noise shows of such a fit.

A fit takes a trait y to its residuals r. If y gains a little of some other column t, r gains a
share of it: the fit's response. A scan of r over the response has unbiased effects, so its
precision is the response squared over the variance of r. That is also generalised cross-validation,
and it needs nobody to be held out. The response is measured with random signs as t.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veritrait.aliases import Floats, Singles
from veritrait.whole_genome.covariance import signs
from veritrait.whole_genome.heritability import Heritability, from_ridge, moments
from veritrait.whole_genome.priors import Prior
from veritrait.whole_genome.reml import dots
from veritrait.whole_genome.sweeps import Cohort, Problem, Solution

NUDGE = 0.15
"""The standard deviation of the noise that measures the response of a fit that is not linear."""
PROBED_PEOPLE = 20_000
"""People times probes, for a response that errs by under 0.5%."""
MOST_PROBES = 12


def probes_for(people: int, h2: float) -> int:
    """How many columns of that noise. A fit with a high h2 leaves little of each to measure."""
    needed = PROBED_PEOPLE / people * max(h2 / (1 - h2), 1)
    return int(np.clip(round(needed), 1, MOST_PROBES))


def response_to(probes: Singles, echoes: Singles) -> float:
    """The share of the `probes` that is in what they add to the residuals."""
    return float(dots(probes, echoes).sum() / dots(probes, probes).sum())


class Noise:
    """Random signs under one ridge prior. That fit is linear, so any traits can share them."""

    def __init__(self, cohort: Cohort, prior: Prior, count: int, tolerance: float) -> None:
        people = cohort.people
        self.prior = prior
        self.signs = people.project(signs(np.random.default_rng(0), len(people.basis), count))
        self.problem = prior.problem(cohort, self.signs, tolerance)
        self._echo: Echo | None = None

    def echo(self, solved: Mapping[Problem, Solution]) -> Echo:
        self._echo = self._echo or Echo(self.signs, solved[self.problem])
        return self._echo


@dataclass(frozen=True)
class Echo:
    """What the fit made of some `Noise`."""

    signs: Singles
    solution: Solution

    @cached_property
    def response(self) -> float:
        return response_to(self.signs, self.solution.residuals)

    @cached_property
    def moments(self) -> Floats:
        return moments(self.signs, self.solution.residuals) / dots(self.signs, self.signs)

    @cached_property
    def variances(self) -> Floats:
        """Of each column's residuals."""
        return np.asarray(self.solution.residuals.var(axis=0, dtype=float))


@dataclass(frozen=True)
class Ridge:
    cohort: Cohort
    prior: Prior
    trait: Singles
    solution: Solution
    echo: Echo

    @property
    def response(self) -> float:
        return self.echo.response

    @cached_property
    def variance(self) -> float:
        """Of the residuals."""
        return float(self.solution.residuals.var(dtype=float))

    @cached_property
    def heritability(self) -> Heritability:
        people, covariates = self.cohort.people.basis.shape
        of_trait = moments(self.trait[:, None], self.solution.residuals)[:, 0]
        return from_ridge(of_trait, self.echo.moments, self.prior.h2, people - covariates)


class PendingRidge:
    def __init__(self, noise: Noise, trait: Singles) -> None:
        self._noise = noise
        self._trait = trait
        shared = noise.problem
        self._own = noise.prior.problem(shared.cohort, trait[:, None], shared.tolerance)
        self.problems = [shared, self._own]

    def finish(self, solved: Mapping[Problem, Solution]) -> Ridge:
        echo = self._noise.echo(solved)
        return Ridge(self._own.cohort, self._noise.prior, self._trait, solved[self._own], echo)
