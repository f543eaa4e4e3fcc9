"""P values against mpmath."""

import mpmath
import numpy as np
import pytest
from veritrait import _core


def exact_log_p(t, df):
    """Two-sided, from the normal distribution if `df` is None."""
    if df is None:
        return mpmath.log(mpmath.erfc(t / mpmath.sqrt(2)))
    log_scale = mpmath.log(mpmath.sqrt(df) * mpmath.beta(df / 2, 0.5))

    def log_density(x):
        return -mpmath.log1p(x * x / df) * (df + 1) / 2 - log_scale

    # The density, integrated relative to its value at t.
    at_t = log_density(t)
    steps = [t, *(t + 4.0**power for power in range(-4, 8)), mpmath.inf]
    return at_t + mpmath.log(2 * mpmath.quad(lambda x: mpmath.exp(log_density(x) - at_t), steps))


@pytest.mark.parametrize("df", [None, 1, 2, 7, 60, 199, 200, 1500, 500_000])
def test_p_values_match_mpmath_far_into_the_tail(df):
    statistics = np.array([0, 1e-4, 0.5, 1.7, 1.8, 5, 9.9, 10.1, 27, 29.9, 30.1, 45, 200, 600])
    ours = _core.log10p(statistics, df and np.full(len(statistics), float(df)))
    with mpmath.workdps(25):
        exact = [float(-exact_log_p(mpmath.mpf(t), df) / mpmath.log(10)) for t in statistics]
    assert ours == pytest.approx(exact, rel=1e-8, abs=1e-12)
