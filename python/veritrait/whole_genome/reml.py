"""Linear systems in a covariance that is known only through its products."""

from collections.abc import Callable

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Floats, Indices, Singles

HERITABILITIES = np.linspace(0, 0.95, 476)
MAX_STEPS = 300

type Operator = Callable[[Singles, Indices], Singles]
"""Multiplies some of the right-hand sides, given with their places among all."""
type Steps = list[tuple[float, float]]
"""Each step's length, and the ratio of squared residuals after and before it."""


def dots(first: Singles, second: Singles) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second, dtype=np.float64))


def solve(multiply: Operator, sides: Singles, tolerances: Floats) -> tuple[Singles, list[Steps]]:
    """Conjugate gradients for each column."""
    solutions = np.zeros_like(sides)
    running = np.arange(sides.shape[1])
    history: list[Steps] = [[] for _ in running]
    state = [np.zeros_like(sides), sides.copy(), sides.copy()]
    squares = dots(sides, sides)
    enough = tolerances**2 * squares
    for _ in range(MAX_STEPS):
        if (done := squares <= enough[running]).any():
            solutions[:, running[done]] = state[0][:, done]
            running, squares = running[~done], squares[~done]
            state = [x.compress(~done, axis=1) for x in state]
        if not len(running):
            return solutions, history
        partial, residuals, directions = state
        images = multiply(directions, running)
        lengths = squares / dots(directions, images)
        partial += lengths.astype(np.float32) * directions
        residuals -= lengths.astype(np.float32) * images
        ratios = dots(residuals, residuals) / squares
        directions *= ratios.astype(np.float32)
        directions += residuals
        squares = squares * ratios
        for column, length, ratio in zip(running, lengths, ratios, strict=True):
            history[column].append((length, ratio))
    raise InputError(f"the mixed model did not converge in {MAX_STEPS} steps; adjust for `pca`")


def restricted_likelihood(times: Operator, h2: float, sides: Singles) -> float:
    """The heritability, by stochastic Lanczos quadrature (Border and Becker 2019).

    `times` is V at `h2`, and `sides` the trait and then random signs. Conjugate gradients reveal
    each one's spectrum under K, which gives the likelihood at any heritability not far above `h2`.
    """
    spectra = []
    for steps in solve(times, sides, np.full(sides.shape[1], 1e-2))[1]:
        lengths, ratios = np.array(steps).T
        diagonal = 1 / lengths + np.append(0, (ratios / lengths)[:-1])
        below = (np.sqrt(ratios) / lengths)[:-1]
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(below, -1))
        variances = 1 + np.outer(HERITABILITIES, np.maximum(values - 1 + h2, 0) / h2 - 1)
        spectra.append((variances, vectors[0] ** 2))
    (variances, weights), *probes = spectra
    determinant = np.mean([np.log(nodes) @ shares for nodes, shares in probes], axis=0)
    return float(HERITABILITIES[np.argmin(np.log(1 / variances @ weights) + determinant)])
