"""Evenly spaced samples of rows, for estimates that gain nothing from more."""

import math

import numpy as np
from numpy.typing import NDArray


def stride(count: int, most: int) -> int:
    """The least step through `count` rows that meets no more than `most` of them."""
    return max(math.ceil(count / most), 1)


def spaced(count: int, most: int) -> slice:
    return slice(None, None, stride(count, most))


def thinned[T: np.generic](rows: NDArray[T], most: int) -> NDArray[T]:
    return rows[spaced(len(rows), most)]
