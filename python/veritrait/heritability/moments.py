"""Genetic correlation between two scans of one cohort, which needs no LD scores.

With the people in hand, the correlation c of the scans' errors is known. Then E[z1 z2] - c and
E[z^2] - 1 grow with LD alike, and it cancels in their ratio: LD score regression with its
intercepts fixed and no weights.
"""

import numpy as np

from veritrait.aliases import Floats
from veritrait.heritability.ld_regression import BLOCKS, MOST_RG, Estimate, correlation

HERITABLE_Z = 2.5


def genetic_correlation(first: Floats, second: Floats, noise: float) -> tuple[float, float] | None:
    """With its jackknife SE, from z in genomic order. Chance can take it a little beyond 1.

    None unless both traits are clearly heritable and the estimate is a possible one.
    """
    known = ~np.isnan(first + second)
    first = first[known]
    second = second[known].astype(np.float64)
    if len(first) < 20:
        return None
    starts = np.unique(np.linspace(0, len(first), BLOCKS, endpoint=False).astype(int))
    sums = np.add.reduceat([first * second - noise, first**2 - 1, second**2 - 1], starts, axis=1)
    shared, *traits = [Estimate(float(row.sum()), row.sum() - row) for row in sums]
    if any(h2.deleted.min() <= 0 or h2.value < HERITABLE_Z * h2.se for h2 in traits):
        return None
    found = correlation(shared, *traits)
    has_failed = found.is_outside(-1, 1) or abs(found.value) > MOST_RG
    return None if has_failed else (found.value, found.se)
