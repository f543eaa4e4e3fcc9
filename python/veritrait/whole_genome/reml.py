"""Linear systems in a covariance that is known only through its products."""

from collections.abc import Callable

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Floats, Indices, Singles

HERITABILITIES = np.linspace(0, 0.95, 476)
MAX_STEPS = 300

Operator = Callable[[Singles, Indices], Singles]
"""Multiplies some of the right-hand sides, given with their places among all."""


def dots(first: Singles, second: Singles) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second, dtype=np.float64))


def conjugate_gradients(
    multiply: Operator, sides: Singles, tolerances: Floats
) -> tuple[Singles, list[list[tuple[float, float]]]]:
    """Solves for each column, and returns with each its steps' lengths and residual ratios."""
    solutions, running = np.zeros_like(sides), np.arange(sides.shape[1])
    residuals, directions, partial = sides.copy(), sides.copy(), np.zeros_like(sides)
    squares = dots(sides, sides)
    enough, history = tolerances**2 * squares, [list[tuple[float, float]]() for _ in running]
    for _ in range(MAX_STEPS):
        if (done := squares <= enough[running]).any():
            solutions[:, running[done]] = partial[:, done]
            running, squares = running[~done], squares[~done]
            residuals, directions, partial = (
                x.compress(~done, axis=1) for x in (residuals, directions, partial)
            )
        if not len(running):
            return solutions, history
        images = multiply(directions, running)
        lengths = squares / dots(directions, images)
        partial += lengths.astype(np.float32) * directions
        residuals -= lengths.astype(np.float32) * images
        ratios = dots(residuals, residuals) / squares
        directions *= ratios.astype(np.float32)
        directions += residuals
        squares = squares * ratios
        for column, step in zip(running, zip(lengths, ratios, strict=True), strict=True):
            history[column].append(step)
    raise InputError(f"the mixed model did not converge in {MAX_STEPS} steps; adjust for `pca`")


def restricted_likelihood(half: Operator, sides: Singles) -> float:
    """The heritability, by stochastic Lanczos quadrature (Border and Becker 2019).

    `half` is V at a heritability of 0.5, and `sides` the trait and then random signs. Conjugate
    gradients reveal each one's spectrum under K, which gives the likelihood at any heritability.
    """
    spectra = []
    for steps in conjugate_gradients(half, sides, np.full(sides.shape[1], 1e-2))[1]:
        lengths, ratios = np.array(steps).T
        diagonal = 1 / lengths + np.append(0, (ratios / lengths)[:-1])
        beside = (np.sqrt(ratios) / lengths)[:-1]
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        variances = 1 + np.outer(HERITABILITIES, (2 * values - 1).clip(0) - 1)
        spectra.append((variances, vectors[0] ** 2))
    (variances, weights), *probes = spectra
    determinant = np.mean([np.log(own) @ shares for own, shares in probes], axis=0)
    return float(HERITABILITIES[np.argmin(np.log(1 / variances @ weights) + determinant)])
