"""P values of single statistics."""

import numpy as np

from veritrait import _core


def p_value(statistic: float, df: int | None = None) -> float:
    (log10p,) = _core.log10p(np.array([statistic]), None if df is None else np.array([1.0 * df]))
    return float(10.0 ** -min(log10p, 300))
