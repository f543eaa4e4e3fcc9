"""Chooses each trait's prior, in two rounds of passes that all the traits share.

A ridge fit gives h2, and suggests a rival prior. Then the rival is fitted beside a second ridge,
which refines h2, and wins only if it makes a scan more precise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from veritrait.aliases import Singles
from veritrait.statistics.regression import expit
from veritrait.whole_genome.heritability import Heritability
from veritrait.whole_genome.priors import Prior
from veritrait.whole_genome.reml import dots
from veritrait.whole_genome.ridge import NUDGE, Noise, Ridge, probes_for, ridges
from veritrait.whole_genome.screening import likeliest
from veritrait.whole_genome.sweeps import LANES, TOLERANCE, Cohort, Problem, Solution, Sweeps

FIRST_GUESS = Prior(0.3)
FIRST_TOLERANCE = 2e-3
H2_RANGE = 0.01, 0.95
H2_STEP = 0.5
"""In log odds. The second ridge's h2 is rounded to it, so that traits can share its noise."""
LEAST_NOISES = 9
"""Each is as one more trait, whose error adds to that of h2."""
CHANCE_GAIN = 0.5
"""Over the root of the number of people: a gain in precision that may be the measure's error."""


@dataclass(frozen=True)
class Choice:
    prior: Prior
    heritability: Heritability
    residuals: Singles
    effects: Singles
    """Of the standardised markers."""
    response: float

    @property
    def gain(self) -> float:
        """The log of a scan's precision over a plain scan's."""
        return float(np.log(self.response**2 / self.residuals.var(dtype=float)))

    @property
    def margin(self) -> float:
        return float(CHANCE_GAIN / len(self.residuals) ** 0.5)

    @property
    def helps(self) -> bool:
        return self.gain > self.margin


def choose(sweeps: Sweeps, traits: Sequence[tuple[Cohort, Singles, bool]]) -> list[Choice]:
    """Each trait is free of its covariates and has a variance of 1. Its flag says if it is rough.

    Of a rough trait's choice, only the prior and h2 can be relied on.
    """
    noise_for = cache(lambda cohort: Noise(cohort, FIRST_GUESS, LANES - 1, FIRST_TOLERANCE))
    wanted = [(noise_for(x), noise_for(x).problem_for(trait)) for x, trait, _ in traits]
    first = ridges(wanted, sweeps.solve(_problems(wanted)))
    choices = [*map(_of_ridge, first)]
    places = [at for at, (*_, rough) in enumerate(traits) if not rough]
    for at, choice in zip(places, _contest(sweeps, [first[at] for at in places]), strict=True):
        choices[at] = choice
    return choices


def _contest(sweeps: Sweeps, first: list[Ridge]) -> list[Choice]:
    @cache
    def noise_for(cohort: Cohort, prior: Prior) -> Noise:
        return Noise(cohort, prior, max(LEAST_NOISES, _probes(cohort)), TOLERANCE)

    wanted = []
    rivals: dict[Problem, Prior] = {}
    for ridge in first:
        h2 = _clipped(ridge.heritability)
        # One large locus can be worth fitting while h2 is lost in its error.
        rival = likeliest(ridge, max(h2, min(ridge.heritability.se, 0.1)), sweeps.threads)
        node = H2_STEP * np.round(np.log(h2 / (1 - h2)) / H2_STEP)
        noise = noise_for(ridge.cohort, Prior(float(expit(node)), rival.power))
        wanted.append((noise, noise.problem_for(ridge.trait)))
        nudged = ridge.trait[:, None] + NUDGE * noise.signs[:, : _probes(ridge.cohort)]
        sides = np.column_stack([ridge.trait, nudged])
        rivals[rival.problem(ridge.cohort, sides, TOLERANCE)] = rival
    solved = sweeps.solve([*_problems(wanted), *rivals])
    return [
        _winner(ridge, rival, solved[problem])
        for ridge, (problem, rival) in zip(ridges(wanted, solved), rivals.items(), strict=True)
    ]


def _winner(ridge: Ridge, rival: Prior, solution: Solution) -> Choice:
    plain = _of_ridge(ridge)
    residuals, nudged = np.hsplit(solution.residuals, [1])
    probes = nudged.shape[1]
    signs = ridge.echo.noise.signs[:, :probes]
    response = float((dots(signs, nudged - residuals) / dots(signs, signs)).mean() / NUDGE)
    other = Choice(rival, plain.heritability, residuals[:, 0], solution.effects[:, 0], response)
    # With the same noise, its error mostly cancels between the two.
    alike = replace(plain, response=float(ridge.echo.responses[:probes].mean()))
    return other if other.gain > alike.gain + plain.margin else plain


def _of_ridge(ridge: Ridge) -> Choice:
    prior = replace(ridge.prior, h2=_clipped(ridge.heritability))
    fit = ridge.solution
    return Choice(prior, ridge.heritability, fit.residuals[:, 0], fit.effects[:, 0], ridge.response)


def _problems(wanted: list[tuple[Noise, Problem]]) -> list[Problem]:
    return [problem for noise, own in wanted for problem in (noise.problem, own)]


def _clipped(heritability: Heritability) -> float:
    return float(np.clip(heritability.estimate, *H2_RANGE))


def _probes(cohort: Cohort) -> int:
    return probes_for(len(cohort.people.basis))
