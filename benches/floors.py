"""What every design of validity.py must reach, allowing for sampling error."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import binom, norm

CHANCE = 0.001
"""About how often a design that just reaches a floor is said to miss it."""
CHI2_TOLERANCE = 0.1
FALSE_SHARE = 0.05
LEAST_PRECISION = 0.98
"""Of the corrected scan over the observed scan's."""
GAIN_TOLERANCE = 0.05


def null_chi2(name: str, chi2: pl.Series) -> Iterator[str]:
    """The values must be independent, each with variance 2."""
    margin = norm.isf(CHANCE / 2) * np.sqrt(2 / chi2.count())
    if not abs(chi2.mean() - 1) <= CHI2_TOLERANCE + margin:
        yield f"mean chi2 at {name} is {chi2.mean():.2f}"


def false_share(true: pl.Series) -> Iterator[str]:
    """`true` flags the confirmed loci that are the target's."""
    false = (~true).sum()
    if false > binom.isf(CHANCE, len(true), FALSE_SHARE):
        yield f"{false} of {len(true)} confirmed loci are false"


def precision(realised: pl.Series) -> Iterator[str]:
    if not realised.mean() >= LEAST_PRECISION - _margin(realised):
        yield f"precision is {realised.mean():.2f} of the observed scan's"


def stated_gain(stated: pl.Series, realised: pl.Series) -> Iterator[str]:
    errors = stated - realised
    if not abs(errors.mean()) <= GAIN_TOLERANCE + _margin(errors):
        yield f"it states {stated.mean() - 1:+.0%} and realises {realised.mean() - 1:+.0%}"


def _margin(by_cohort: pl.Series) -> float:
    """One cohort shows no spread, and gets no allowance."""
    count = len(by_cohort)
    return norm.isf(CHANCE) * by_cohort.std() / np.sqrt(count) if count > 1 else 0
