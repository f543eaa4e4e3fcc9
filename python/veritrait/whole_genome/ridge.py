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
PROBED_PEOPLE = 40_000
"""People times probes, for a response that errs by about 0.2%."""
MOST_PROBES = 12


def probes_for(people: int) -> int:
    """How many columns of that noise."""
    return int(np.clip(round(PROBED_PEOPLE / people), 1, MOST_PROBES))


class Noise:
    """Random signs under one ridge prior. That fit is linear, so any traits can share them."""

    def __init__(self, cohort: Cohort, prior: Prior, count: int, tolerance: float) -> None:
        people = cohort.people
        self.prior = prior
        self.signs = people.project(signs(np.random.default_rng(0), len(people.basis), count))
        self.problem = prior.problem(cohort, self.signs, tolerance)

    def problem_for(self, trait: Singles) -> Problem:
        return self.prior.problem(self.problem.cohort, trait[:, None], self.problem.tolerance)


@dataclass(frozen=True)
class Echo:
    """What the fit made of some `Noise`."""

    noise: Noise
    solution: Solution

    @cached_property
    def responses(self) -> Floats:
        """To each column."""
        signs = self.noise.signs
        return dots(signs, self.solution.residuals) / dots(signs, signs)

    @cached_property
    def moments(self) -> Floats:
        signs = self.noise.signs
        return moments(signs, self.solution.residuals) / dots(signs, signs)

    @cached_property
    def variances(self) -> Floats:
        """Of each column's residuals."""
        return np.asarray(self.solution.residuals.var(axis=0, dtype=float))


@dataclass(frozen=True)
class Ridge:
    trait: Singles
    solution: Solution
    echo: Echo

    @property
    def cohort(self) -> Cohort:
        return self.echo.noise.problem.cohort

    @property
    def prior(self) -> Prior:
        return self.echo.noise.prior

    @property
    def response(self) -> float:
        return float(self.echo.responses.mean())

    @cached_property
    def variance(self) -> float:
        """Of the residuals."""
        return float(self.solution.residuals.var(dtype=float))

    @cached_property
    def heritability(self) -> Heritability:
        people, covariates = self.cohort.people.basis.shape
        of_trait = moments(self.trait[:, None], self.solution.residuals)[:, 0]
        return from_ridge(of_trait, self.echo.moments, self.prior.h2, people - covariates)


def ridges(wanted: list[tuple[Noise, Problem]], solved: Mapping[Problem, Solution]) -> list[Ridge]:
    """Each problem is a trait's, from `Noise.problem_for`."""
    echoes = {noise: Echo(noise, solved[noise.problem]) for noise, _ in wanted}
    return [Ridge(x.traits[:, 0], solved[x], echoes[noise]) for noise, x in wanted]
