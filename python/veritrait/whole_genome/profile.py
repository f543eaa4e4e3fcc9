"""The restricted likelihood's maximum for each variant, from a few values of the variance ratio.

The ratio h2 / (1 - h2) takes the values exp(STEP node), for whole numbers. Every quantity is
smooth in its logarithm, so a cubic through four nodes gives it between them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from veritrait.aliases import Floats

STEP = 0.75
NODES = range(-16, 11)
"""h2 from 6e-6 to 0.9994."""
WINDOW = 4
PLACES = np.linspace(0, WINDOW - 1, 61)
CUBIC = np.vander(PLACES, WINDOW) @ np.linalg.inv(np.vander(np.arange(WINDOW)))
"""From values at a window's nodes to values at its `PLACES`."""


def best_window(deviance: Callable[[int], float], start: int) -> int:
    """The first node of a window around the minimum that lies downhill of `start`."""
    node = min(max(start, NODES[1]), NODES[-2])
    for step in (-1, 1):
        while node + step in NODES[1:-1] and deviance(node + step) < deviance(node):
            node += step
    first = node - 1 if deviance(node + 1) < deviance(node - 1) else node - 2
    return _within(first)


def at_minimum(terms: Callable[[int], Floats], first: int) -> Floats:
    """`terms` gives a node's quantities by cases, the deviance first. Returns each case's best.

    A case whose minimum lies beyond the window, as for a variant of huge effect, is followed
    there. No case's result depends on another's.
    """
    terms = cache(terms)

    def within(start: int) -> tuple[Floats, Floats]:
        values = np.array([terms(node) for node in range(start, start + WINDOW)])
        known = np.isfinite(values).all(axis=(0, 1))
        values = np.where(known, values, np.nan)
        best = np.where(known, (CUBIC @ values[:, 0]).argmin(axis=0), len(PLACES) // 2)
        return (CUBIC[best].T[:, None] * values).sum(axis=0), PLACES[best]

    result, places = within(first)
    for step, edge in [(-2, PLACES[0]), (2, PLACES[-1])]:
        start = first
        moving = places == edge
        while moving.any() and _within(start + step) != start:
            start = _within(start + step)
            further, reached = within(start)
            result = np.where(moving, further, result)
            moving &= reached == edge
    return result


def _within(first: int) -> int:
    return min(max(first, NODES[0]), NODES[-WINDOW])
