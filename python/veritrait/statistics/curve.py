"""A regression on covariates and one index, which bends only if the data show that it must."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veritrait.aliases import Floats
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import least_squares, logistic

QUANTILES = [0.25, 0.5, 0.75, 0.9, 0.97]
CURVED = 22.0
"""The fall in deviance that five knots must bring: chi2 at P of 0.0005."""
LEAST_BEYOND = 15
"""Fitted people on each side of a knot."""


def hinges(index: Floats, knots: Floats) -> Floats:
    return (index[:, None] - knots).clip(0)


@dataclass(frozen=True)
class Curve:
    """Linear between its knots; for a binary outcome, in the log odds."""

    binary: bool
    centre: float
    scale: float
    knots: Floats
    coefficients: Floats
    """Of the covariates, the index and the knots."""

    @classmethod
    def fit(cls, y: Floats, design: Floats, index: Floats, binary: bool, everyone: Floats) -> Self:
        """The knots are at quantiles of the index in `everyone`."""
        centre = float(everyone.mean())
        scale = float(everyone.std()) or 1.0
        standard = (index - centre) / scale
        knots = np.unique(np.quantile((everyone - centre) / scale, QUANTILES))
        below = (standard[:, None] < knots).sum(axis=0)
        above = (standard[:, None] > knots).sum(axis=0)
        knots = knots[np.minimum(below, above) >= LEAST_BEYOND]
        straight = np.column_stack([design, standard])
        line, line_deviance = fit_linear(y, straight, binary)
        bent, deviance = fit_linear(y, np.hstack([straight, hinges(standard, knots)]), binary)
        if line_deviance - deviance > CURVED:
            return cls(binary, centre, scale, knots, bent)
        return cls(binary, centre, scale, knots[:0], line)

    def values(self, design: Floats, index: Floats) -> Floats:
        standard = (index - self.centre) / self.scale
        model = np.column_stack([design, standard, hinges(standard, self.knots)])
        return expit(model @ self.coefficients) if self.binary else model @ self.coefficients

    def shape(self, index: Floats) -> Floats:
        """The index's own term: without the covariates', and in log odds if binary."""
        standard = (index - self.centre) / self.scale
        terms = np.column_stack([standard, hinges(standard, self.knots)])
        return np.asarray(terms @ self.coefficients[-terms.shape[1] :])

    def slopes(self, design: Floats, index: Floats) -> Floats:
        """Of `values`, for a standard deviation of the index."""
        beyond = (index[:, None] - self.centre) / self.scale > self.knots
        line, *bends = self.coefficients[design.shape[1] :]
        chances = self.values(design, index)
        return np.asarray((line + beyond @ bends) * (chances * (1 - chances) if self.binary else 1))


def fit_linear(y: Floats, model: Floats, binary: bool) -> tuple[Floats, float]:
    """The coefficients and the deviance."""
    if binary:
        return logistic(model, y)
    coefficients = least_squares(y, model)
    left = y - model @ coefficients
    return coefficients, float(len(y) * np.log(left @ left or np.finfo(float).tiny))
