"""A model of one column: a Gaussian's prediction, and boosted trees on what that gets wrong.

The Gaussian needs few rows and copes with any gaps. The trees add steps, curves, interactions
and what a gap itself says. Neither needs torch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Floats, Indices, Singles
from veritrait.imputation.features import Bins, Cells, Inputs
from veritrait.imputation.gaussian import Gaussian
from veritrait.statistics.odds import expit


@dataclass(frozen=True)
class ColumnModel:
    """Only arrays, so that it is saved as it stands."""

    chosen: Indices
    """The Gaussian's features."""
    mean: Floats
    covariance: Floats
    edges: Floats
    """Of the bins in which the trees see the Gaussian's guess."""
    link: Floats
    """For a binary target, the intercept and slope from that guess to log odds; else empty."""
    splits: NDArray[np.uint16]
    leaves: Singles
    summary: Floats
    """The target's mean, standard deviation, and least and greatest fenced values."""

    def predictor(self, inputs: Inputs) -> Callable[[Cells], Floats]:
        """Gives the expected value in the target's units, or the probability of a 1."""
        scores = gaussian_rows(inputs, self.chosen)
        gaussian = Gaussian(self.mean, self.covariance)

        def predict(cells: Cells) -> Floats:
            guess = gaussian.predict(masked(scores, cells))
            return self.correct(guess, tree_rows(inputs, cells, guess, self.edges))

        return predict

    def correct(self, guess: Singles, bins: Bins) -> Floats:
        raw = linked(guess, self.link) + _core.sum_trees(self.splits, self.leaves, bins)
        if len(self.link):
            return expit(raw.astype(float))
        mean, sd, low, high = self.summary
        return np.asarray((raw * sd + mean).clip(low, high))


def gaussian_rows(inputs: Inputs, chosen: Indices) -> Singles:
    """Rows by the Gaussian's variables, with gaps for the target."""
    scores = np.full((len(inputs.bins), len(chosen) + 1), np.nan, np.float32)
    scores[:, :-1] = inputs.scores[chosen].T
    return scores


def masked(scores: Singles, cells: Cells) -> Singles:
    """Adding zero times the donor's scores copies its NaNs."""
    return np.asarray(scores.take(cells.rows, 0) + 0 * scores.take(cells.donors, 0))


def tree_rows(inputs: Inputs, cells: Cells, guess: Singles, edges: Floats) -> Bins:
    bins = inputs.bins.take(cells.rows, 0)
    bins *= inputs.observed.take(cells.donors, 0).view(np.uint8)
    bins[:, -1] = 1 + edges.searchsorted(guess)
    return bins


def linked(guess: Singles, link: Floats) -> Singles:
    """The guess on the scale that the trees add to."""
    return np.asarray(link[0] + link[1] * guess, np.float32) if len(link) else guess
