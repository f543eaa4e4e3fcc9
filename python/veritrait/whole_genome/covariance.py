"""A trait's covariance V = h2 K + (1 - h2) I, known only through products with the markers."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.dataset.matrix import Markers
from veritrait.whole_genome.reml import Operator, restricted_likelihood, solve

NO_GROUP = -1
"""Leaves no marker out."""
HIGH = 0.7


@dataclass(frozen=True)
class Genome:
    """Standardised markers Z, with K = Z Z' / M, in groups that are left out together."""

    markers: Markers
    groups: Indices

    def loadings(self, columns: Singles) -> Singles:
        """Columns whose products are x'K y."""
        return np.asarray(self.markers.matrix.over_samples(columns) / len(self.groups) ** 0.5)

    def genotypes(self, picks: Indices) -> Singles:
        """The markers at some places, as columns."""
        chosen = np.arange(len(self.groups))[:, None] == picks
        return self.markers.matrix.over_variants(chosen.astype(np.float32))


class Projected:
    """V in the people who have a trait, after covariates. `design` is a `basis` for those people.

    Columns have a row for everyone, which is zero for the others.
    """

    def __init__(self, genome: Genome, has: Flags, design: Floats) -> None:
        self.genome = genome
        self.has = has
        self._unit = self.padded(design / np.sqrt(len(design)))

    def padded(self, columns: Floats) -> Singles:
        padded = np.zeros((len(self.has), columns.shape[1]), np.float32)
        padded[self.has] = columns
        return padded

    def project(self, columns: Singles) -> Singles:
        kept = columns * self.has[:, None]
        kept -= self._unit @ (self._unit.T @ kept)
        return kept

    def heritability(self, trait: Singles, noise: Singles) -> float:
        """By REML. `noise` has columns of random signs."""
        sides = np.hstack([trait, self.project(noise)])
        whole = np.full(sides.shape[1], NO_GROUP)
        h2 = restricted_likelihood(self._times(0.5, whole), 0.5, sides)
        # A high h2 turns on K's smallest eigenvalues, which take more steps to find.
        return h2 if h2 < HIGH else restricted_likelihood(self._times(0.9, whole), 0.9, sides)

    def solve(self, h2: float, sides: Singles, left_out: Indices, tolerances: Floats) -> Singles:
        """P times each of the projected `sides`, with a group of markers `left_out` for each."""
        return solve(self._times(h2, left_out), sides, tolerances)[0]

    def _times(self, h2: float, left_out: Indices) -> Operator:
        kept = self.genome.groups[:, None] != left_out
        weights = (h2 * kept / kept.sum(axis=0)).astype(np.float32)
        times = self.genome.markers.times
        return lambda x, at: self.project(times(x, weights.take(at, axis=1))) + (1 - h2) * x


def signs(rng: np.random.Generator, rows: int, columns: int) -> Singles:
    return rng.choice(np.array([-1, 1], np.float32), (rows, columns))
