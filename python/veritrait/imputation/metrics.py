"""Accuracy on hidden cells. Each measure takes a row of weights for each replicate."""

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.statistics.bootstrap import resamples

REPLICATES = 100


def bootstrap_weights(cells: int, rng: np.random.Generator) -> Floats:
    return resamples(cells, REPLICATES, rng)


def r2(actual: Floats, predicted: Floats, weights: Floats) -> Floats:
    """The squared Pearson correlation: 0 if the predictions are constant, NaN if the truth is."""
    x, y = actual - actual.mean(), predicted - predicted.mean()
    mx, my, xx, yy, xy = np.stack([x, y, x * x, y * y, x * y]) @ weights.T / len(x)
    spread_x, spread_y = xx - mx * mx, yy - my * my
    varies = spread_y > 1e-12 * yy if np.ptp(predicted) else np.zeros(len(weights), bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        squared = np.where(varies, (xy - mx * my) ** 2 / (spread_x * spread_y), 0)
    is_defined: Flags = (spread_x > 1e-12 * xx) & (np.ptp(actual) > 0)
    return np.asarray(np.where(is_defined, squared, np.nan))


def ranking(actual: Floats, predicted: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """AUROC, and AUPR as average precision. Tied predictions share a threshold."""
    order = np.argsort(-predicted, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(predicted[order])), len(order) - 1)
    ordered = weights[:, order]
    called = ordered.cumsum(axis=1)[:, ends]
    true = (ordered * actual[order]).cumsum(axis=1)[:, ends]
    false = called - true
    new_true = np.diff(true, prepend=0)
    area = (np.diff(false, prepend=0) * (true - new_true / 2)).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        auroc = area / (true * false)[:, -1]
        aupr = (new_true * true / called.clip(1)).sum(axis=1) / true[:, -1]
    return auroc, np.where(np.isnan(auroc), np.nan, aupr)


def with_interval(name: str, replicates: Floats) -> dict[str, float]:
    """The estimate and its 95% percentile interval, or nothing if it is undefined."""
    defined = replicates[1:][~np.isnan(replicates[1:])]
    if np.isnan(replicates[0]) or not len(defined):
        return {}
    low, high = np.quantile(defined, [0.025, 0.975])
    return {name: replicates[0], f"{name}_LOW": low, f"{name}_HIGH": high}
