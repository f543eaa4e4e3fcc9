"""P values against mpmath."""

import mpmath
import numpy as np
import pytest
import veritrait as vt


@pytest.mark.parametrize("df", [None, 1, 2, 7, 60, 199, 200, 1500, 500_000])
def test_p_values_match_mpmath_far_into_the_tail(df):
    statistics = np.array([0, 1e-4, 0.5, 1.7, 1.8, 5, 9.9, 10.1, 27, 29.9, 30.1, 45, 200, 600])
    with mpmath.workdps(40):
        for t, ours in zip(
            map(mpmath.mpf, statistics),
            vt._core.log10p(statistics, df and np.full(14, float(df))),
            strict=True,
        ):
            if df is None:
                log_p = mpmath.log(mpmath.erfc(t / mpmath.sqrt(2)))
            else:
                # The density, integrated relative to its value at t.
                def log_density(x):
                    return -mpmath.log1p(x * x / df) * (df + 1) / 2 - mpmath.log(
                        mpmath.sqrt(df) * mpmath.beta(df / 2, 0.5)
                    )

                steps = [t, *(t + 4.0**power for power in range(-4, 8)), mpmath.inf]
                log_p = log_density(t) + mpmath.log(
                    2
                    * mpmath.quad(lambda x, t=t: mpmath.exp(log_density(x) - log_density(t)), steps)
                )
            assert ours == pytest.approx(float(-log_p / mpmath.log(10)), rel=1e-8, abs=1e-12)
