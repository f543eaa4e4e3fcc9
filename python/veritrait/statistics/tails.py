"""From statistics to P values, and back."""

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats


def p_value(statistic: float, df: int | None = None) -> float:
    (log10p,) = _core.log10p(np.array([statistic]), None if df is None else np.array([1.0 * df]))
    return float(10.0 ** -min(log10p, 300))


def z_of(log10p: Floats) -> Floats:
    """The size of the normal deviate that has each two-sided P."""
    from scipy.special import ndtri_exp

    return np.asarray(-ndtri_exp(-log10p * np.log(10) - np.log(2)))
