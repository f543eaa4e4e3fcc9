"""Whether two traits' effects sit on one variant (Giambartolomei et al. 2014; Wallace 2021).

Scans of the same people have correlated errors, which push both effects towards the same variant
and so look like sharing. Given that correlation, the Bayes factors come from the joint likelihood
of both scans. At a correlation of 0 they are the published ones.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from veritrait.aliases import Floats
from veritrait.loci.correlations import Correlations
from veritrait.loci.susie import Effect, log_sum

ONE_TRAIT = 1e-4
BOTH_TRAITS = 5e-6
"""The prior chances that a variant affects one given trait, and that it affects both."""
MOST_CORRELATION = 0.9
"""Nearer to 1, the likelihood would rest on the last digits of the LD."""
CANDIDATE_COVERAGE = 0.9999
MOST_CANDIDATES = 100


class Hypotheses(NamedTuple):
    """Posterior probabilities, which are known as H0 to H4."""

    neither: float
    first_only: float
    second_only: float
    distinct: float
    shared: float


def colocalise(first: Effect, second: Effect, ld: Correlations, correlation: float) -> Hypotheses:
    """Over the variants that both scans have. `correlation` is that of their errors."""
    common = ~np.isnan(first.z + second.z)
    if not common.all():
        first, second = (Effect(np.where(common, x.z, np.nan), x.variance) for x in (first, second))
    joint = _Joint(first, second, float(np.clip(correlation, -MOST_CORRELATION, MOST_CORRELATION)))
    distinct = _log_distinct(first.log_factors, second.log_factors)
    if correlation and np.isfinite(distinct):
        distinct += joint.change_in_distinct(ld)
    alone = [log_sum(joint.alone(trait)[common]) for trait in (0, 1)]
    shared = log_sum(joint.both(joint.scores[0], joint.scores[1], 1.0)[common])
    logs = np.log([1, ONE_TRAIT, ONE_TRAIT, ONE_TRAIT**2, BOTH_TRAITS])
    logs += [0, *alone, distinct, shared]
    return Hypotheses(*np.exp(logs - log_sum(logs)).tolist())


def _log_distinct(first: Floats, second: Floats) -> float:
    """Summed over pairs of different variants. Subtracting the pairs of one would cancel."""
    before = np.logaddexp.accumulate(second)
    after = np.logaddexp.accumulate(second[::-1])[::-1]
    return log_sum(np.concatenate([first[1:] + before[:-1], first[:-1] + after[1:]]))


class _Joint:
    """Log Bayes factors where the errors of z have the covariance [[1, c], [c, 1]] x R."""

    def __init__(self, first: Effect, second: Effect, correlation: float) -> None:
        self._effects = first, second
        self._correlation = correlation
        self._precision = 1 / (1 - correlation**2)
        z = np.array([first.z, second.z])
        self.scores = self._precision * (z - correlation * z[::-1])

    def alone(self, trait: int) -> Floats:
        variance = self._effects[trait].variance
        widening = 1 + self._precision * variance
        return np.asarray((self.scores[trait] ** 2 * variance / widening - np.log(widening)) / 2)

    def both(self, first: Floats, second: Floats, r: Floats | float) -> Floats:
        """For the scores of the two traits at variants whose LD is `r`."""
        variances = [effect.variance for effect in self._effects]
        diagonal = [self._precision + 1 / variance for variance in variances]
        cross = -self._precision * self._correlation * r
        determinant = prod(diagonal) - cross**2
        form = diagonal[1] * first**2 - 2 * cross * first * second + diagonal[0] * second**2
        return np.asarray((form / determinant - np.log(determinant * prod(variances))) / 2)

    def change_in_distinct(self, ld: Correlations) -> float:
        """From independent errors to these, among the variants that hold the posteriors."""
        first, second = self._effects
        likely = [x.likeliest(CANDIDATE_COVERAGE)[:MOST_CANDIDATES] for x in self._effects]
        # Where both effects are surely on one variant, the rivals are its runners-up.
        likely += [x.ranking[:10] for x in self._effects]
        rows = np.unique(np.concatenate(likely))
        rows = rows[~np.isnan(first.z[rows])]
        pairs = self.both(self.scores[0, rows, None], self.scores[1, rows], ld.among(rows))
        np.fill_diagonal(pairs, -np.inf)
        return log_sum(pairs) - _log_distinct(first.log_factors[rows], second.log_factors[rows])
