"""P values of loci that the proxy picked."""

import numpy as np
from scipy.stats import kstest
from veritrait.correction.verdicts import selective_p


def test_selective_p_is_uniform_at_null_loci_that_the_proxy_picked():
    rng = np.random.default_rng(0)
    correlation = 0.5
    noise = rng.normal(size=200_000)
    proxy_z = 4 + noise
    z = correlation * noise + np.sqrt(1 - correlation**2) * rng.normal(size=200_000)
    picked = proxy_z > 5.45
    assert z[picked].mean() > 0.8
    p = selective_p(z[picked], proxy_z[picked], 5.45, correlation)
    assert kstest(p, "uniform").pvalue > 1e-3
