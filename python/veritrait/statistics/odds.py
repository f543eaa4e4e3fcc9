"""Log odds. The imputer's training uses this, so it needs only NumPy."""

import numpy as np

from veritrait.aliases import Floats


def expit(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
