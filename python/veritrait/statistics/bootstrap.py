"""The bootstrap as weights, so that one product gives a statistic in every replicate."""

import numpy as np

from veritrait.aliases import Floats


def resamples(count: int, replicates: int, rng: np.random.Generator) -> Floats:
    """How often each of `count` items counts: once in the first row, then in each replicate."""
    cells = rng.integers(count, size=(replicates, count)) + count * np.arange(replicates)[:, None]
    drawn = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
    return np.vstack([np.ones(count), drawn])
