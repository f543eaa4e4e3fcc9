"""Chooses each trait's prior, in two rounds of passes that all the traits share.

A ridge fit gives h2, and suggests some rival priors. Then they are fitted beside a second ridge,
which refines h2, and one wins only if it makes a scan more precise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from veritrait.aliases import Singles
from veritrait.whole_genome.heritability import Heritability
from veritrait.whole_genome.priors import Prior
from veritrait.whole_genome.ridge import NUDGE, Noise, PendingRidge, Ridge, probes_for, response_to
from veritrait.whole_genome.screening import likeliest
from veritrait.whole_genome.sweeps import LANES, TOLERANCE, Cohort, Problem, Solution, Sweeps

FIRST_GUESS = Prior(0.3)
FIRST_TOLERANCE = 2e-3
NEAR_GUESS = 0.1, 0.6
"""Within these, a second ridge would hardly move h2."""
H2_RANGE = 0.01, 0.95
H2_STEP = 0.5
"""In log odds. The second ridge's h2 is rounded to it, so that traits can share its noise."""
NOISES = 9
"""Each is as one more trait, whose error adds to that of h2."""
RIVALS = 3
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


def choose(
    sweeps: Sweeps, traits: Sequence[tuple[Cohort, Singles, bool]], quick: bool
) -> list[Choice]:
    """Each trait is free of its covariates and has a variance of 1. Its flag says if it is rough.

    Of a rough trait's choice, only the prior and h2 can be relied on.
    """
    noise_for = cache(lambda cohort: Noise(cohort, FIRST_GUESS, LANES - 1, FIRST_TOLERANCE))
    pending = [PendingRidge(noise_for(cohort), trait) for cohort, trait, _ in traits]
    solved = sweeps.solve(problem for ridge in pending for problem in ridge.problems)
    first = [ridge.finish(solved) for ridge in pending]
    choices = [*map(_of_ridge, first)]

    second_noise = cache(_second_noise)
    contests = {
        at: _Contest(first[at], second_noise, sweeps.threads, quick)
        for at, (*_, rough) in enumerate(traits)
        if not rough
    }
    solved = sweeps.solve(problem for contest in contests.values() for problem in contest.problems)
    return [contests[at].winner(solved) if at in contests else x for at, x in enumerate(choices)]


def _second_noise(cohort: Cohort, prior: Prior) -> Noise:
    return Noise(cohort, prior, NOISES, TOLERANCE)


class _Contest:
    """Between the likeliest priors and a ridge. If `quick`, one and the first ridge may do."""

    def __init__(
        self, first: Ridge, noise_for: Callable[[Cohort, Prior], Noise], threads: int, quick: bool
    ) -> None:
        self._first = first
        trait = first.trait
        h2 = _clipped(first.heritability)
        # One large locus can be worth fitting while h2 is lost in its error.
        least = min(first.heritability.se, 0.1)
        rivals = likeliest(first, max(h2, least), threads)[: 1 if quick else RIVALS]
        self._probes = first.echo.signs[:, : probes_for(len(trait), h2)]
        sides = np.column_stack([trait, trait[:, None] + NUDGE * self._probes])
        self._rivals = {prior.problem(first.cohort, sides, TOLERANCE): prior for prior in rivals}
        self.problems = [*self._rivals]
        self._second = None
        if not (quick and NEAR_GUESS[0] < h2 < NEAR_GUESS[1]):
            node = H2_STEP * round(math.log(h2 / (1 - h2)) / H2_STEP)
            noise = noise_for(first.cohort, Prior(1 / (1 + math.exp(-node)), rivals[0].power))
            self._second = PendingRidge(noise, trait)
            self.problems += self._second.problems

    def winner(self, solved: Mapping[Problem, Solution]) -> Choice:
        plain = _of_ridge(self._second.finish(solved) if self._second else self._first)
        rivals = []
        for problem, prior in self._rivals.items():
            residuals, nudged = np.hsplit(solved[problem].residuals, [1])
            response = response_to(self._probes, (nudged - residuals) / NUDGE)
            effects = solved[problem].effects[:, 0]
            rivals.append(Choice(prior, plain.heritability, residuals[:, 0], effects, response))
        best = max(rivals, key=lambda choice: choice.gain)
        return best if best.gain > plain.gain + plain.margin else plain


def _of_ridge(ridge: Ridge) -> Choice:
    prior = replace(ridge.prior, h2=_clipped(ridge.heritability))
    fit = ridge.solution
    return Choice(prior, ridge.heritability, fit.residuals[:, 0], fit.effects[:, 0], ridge.response)


def _clipped(heritability: Heritability) -> float:
    return float(np.clip(heritability.estimate, *H2_RANGE))
