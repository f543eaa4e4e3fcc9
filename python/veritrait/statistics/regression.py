"""Least squares, logistic regression and normal scores, for one trait at a time."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.aliases import Flags, Floats, Singles
from veritrait.statistics.odds import expit

RIDGE = 1e-3
"""Keeps a logistic fit finite where a column predicts the outcome perfectly."""


def basis(columns: Iterable[Floats], among: Flags) -> Floats:
    """For the rows `among`: ones, then orthogonal columns with a mean square of 1."""
    return _core.basis([np.ascontiguousarray(column, float) for column in columns], among)


def least_squares(values: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    weighted = design.T if weights is None else design.T * weights
    return np.asarray(np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-10)[0])


def residualise(values: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """What weighted least squares on `design` leaves, in every row, even one of no weight."""
    return np.asarray(values - design @ least_squares(values, design, weights))


def centred(values: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """As `residualise`, but exactly zero if only rounding is left."""
    free = residualise(values, design, weights)
    return free if free.std() > 1e-7 * np.abs(values).max() else np.zeros(len(values))


def slope(outcome: Floats, predictor: Floats) -> float:
    """Through the origin."""
    squares = predictor @ predictor
    return float(outcome @ predictor / squares) if squares > 0 else 0.0


def logistic(
    design: Floats, outcome: Floats, weights: Floats | None = None
) -> tuple[Floats, float]:
    """The coefficients and the deviance. The first column of `design` is ones."""
    weights = np.ones(len(outcome)) if weights is None else weights

    def deviance(slopes: Floats) -> float:
        losses = np.logaddexp(0, (1 - 2 * outcome) * (design @ slopes))
        return float(2 * weights @ losses + RIDGE * slopes @ slopes)

    slopes = np.zeros(design.shape[1])
    slopes[0] = np.log((weights @ outcome + 0.5) / (weights @ (1 - outcome) + 0.5))
    best = deviance(slopes)
    for _ in range(50):
        chances = expit(design @ slopes)
        gradient = design.T @ (weights * (outcome - chances)) - RIDGE * slopes
        hessian = (design.T * (weights * chances * (1 - chances))) @ design
        step = np.linalg.solve(hessian + RIDGE * np.eye(len(slopes)), gradient)
        if step @ gradient < 1e-6:
            break
        while (trial := deviance(slopes + step)) > best:
            step /= 2
        slopes = slopes + step
        best = trial
    return slopes, best


def rank_normal(values: Floats, among: Flags | None = None) -> Floats:
    """Blom's normal scores, with ties sharing their mean rank; NaN outside `among`."""
    from scipy.special import ndtri

    values = values if among is None else np.where(among, values, np.nan)
    ranks = pl.Series(values, nan_to_null=True).rank()
    return np.asarray(ndtri((ranks.to_numpy() - 3 / 8) / (ranks.count() + 1 / 4)))


def standardised(values: Floats) -> Floats:
    """Mean 0 and variance 1 where known, and 0 in the gaps."""
    known = values[~np.isnan(values)]
    if not len(known) or not np.ptp(known):
        return np.zeros(len(values))
    return np.asarray(np.nan_to_num((values - known.mean()) / known.std()))


def cosine(first: Floats, second: Floats) -> float:
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / lengths if lengths else 0.0


def scatter(values: Floats | Singles, where: Flags) -> Floats:
    """`values` at the flagged places, and NaN at the others."""
    if len(values) == len(where):
        return values.astype(float)
    spread = np.full(len(where), np.nan)
    spread[where] = values
    return spread
