"""Causal estimates from independent instruments."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Floats
from veritrait.statistics.tails import p_value

MEDIAN_REPLICATES = 1000


@dataclass(frozen=True)
class Instruments:
    """Each variant's effect on the exposure, x, and on the outcome, y, for the same allele."""

    x: Floats
    x_se: Floats
    y: Floats
    y_se: Floats

    def __len__(self) -> int:
        return len(self.x)


def _weighted_fit(design: Floats, y: Floats, se: Floats) -> tuple[Floats, Floats, float]:
    """Coefficients, their standard errors, and Cochran's Q. Heterogeneity widens the errors."""
    design = design / se[:, None]
    y = y / se
    inverse = np.linalg.pinv(design.T @ design)
    coefficients = inverse @ design.T @ y
    q = float(np.sum((y - design @ coefficients) ** 2))
    return coefficients, np.sqrt(np.diag(inverse) * max(1, q / max(len(y) - len(inverse), 1))), q


def ivw(given: Instruments) -> dict[str, float]:
    (beta,), (se,), q = _weighted_fit(given.x[:, None], given.y, given.y_se)
    return {"BETA": beta, "SE": se, "P": p_value(beta / se), "Q": q}


def egger(given: Instruments) -> dict[str, float]:
    design = np.column_stack([np.abs(given.x), np.ones(len(given))])
    y = given.y * np.where(given.x < 0, -1, 1)
    (beta, intercept), (se, intercept_se), q = _weighted_fit(design, y, given.y_se)
    df = len(given) - 2
    p = p_value(intercept / intercept_se, df)
    pleiotropy = {"INTERCEPT": intercept, "INTERCEPT_SE": intercept_se, "INTERCEPT_P": p}
    return {"BETA": beta, "SE": se, "P": p_value(beta / se, df), "Q": q} | pleiotropy


def weighted_median(given: Instruments, rng: np.random.Generator) -> dict[str, float]:
    """Bowden et al. (2016), with a parametric bootstrap for the standard error."""
    weights = given.x**4 / (given.y_se**2 * given.x**2 + given.y**2 * given.x_se**2)

    def median(ratios: Floats) -> float:
        order = ratios.argsort()
        below = weights[order].cumsum() - weights[order] / 2
        return float(np.interp(weights.sum() / 2, below, ratios[order]))

    shape = MEDIAN_REPLICATES, len(given)
    redrawn = rng.normal(given.y, given.y_se, shape) / rng.normal(given.x, given.x_se, shape)
    beta = median(given.y / given.x)
    se = float(np.std([median(ratios) for ratios in redrawn], ddof=1))
    return {"BETA": beta, "SE": se, "P": p_value(beta / se)}


def steiger(given: Instruments, x_samples: Floats, y_samples: Floats) -> dict[str, float]:
    """Whether the instruments explain more of the exposure than of the outcome."""

    def explained(z: Floats, samples: Floats) -> float:
        return min(float(np.sum(z**2 / (z**2 + samples - 2))), 1 - 1e-12)

    x = explained(given.x / given.x_se, x_samples)
    y = explained(given.y / given.y_se, y_samples)
    variance = 1 / (x_samples.mean() - 3) + 1 / (y_samples.mean() - 3)
    z = (np.arctanh(x**0.5) - np.arctanh(y**0.5)) / np.sqrt(variance)
    return {"R2_EXPOSURE": x, "R2_OUTCOME": y, "P": p_value(z)}
