"""The shared assertions can fail."""

import numpy as np
import pytest
from oracles import LEAST_NULL_VARIANTS, assert_calibrated
from scipy.stats import chi2

NULL = chi2.ppf((np.arange(LEAST_NULL_VARIANTS) + 0.5) / LEAST_NULL_VARIANTS, 1)


def test_calibration_accepts_the_null_distribution():
    assert_calibrated(NULL)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (1.2 * NULL, "mean chi2"),
        (0.8 * NULL, "mean chi2"),
        (NULL[::2], "too few"),
        (np.where(NULL > 4, 7, NULL), "P < 0.01"),
    ],
    ids=["inflated", "deflated", "too few", "a heavy tail"],
)
def test_calibration_refuses(values, message):
    with pytest.raises(AssertionError, match=message):
        assert_calibrated(values)
