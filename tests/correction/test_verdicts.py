"""P values of loci that the proxy picked."""

import numpy as np
import polars as pl
from scipy.stats import kstest
from veritrait.correction.verdicts import judge, selective_p


def test_selective_p_is_uniform_at_null_loci_that_the_proxy_picked():
    rng = np.random.default_rng(0)
    correlation = 0.5
    noise = rng.normal(size=200_000)
    proxy_z = 4 + noise
    z = correlation * noise + np.sqrt(1 - correlation**2) * rng.normal(size=200_000)
    picked = proxy_z > 5.45
    assert z[picked].mean() > 0.8
    p = selective_p(z[picked], proxy_z[picked] - 5.45, correlation)
    assert kstest(p, "uniform").pvalue > 1e-3


def verdict_of(found_by, z, finder_z, *, set_aside=False, driven=False, column="VERDICT"):
    locus = pl.DataFrame({"FOUND_BY": [found_by], "CONDITIONAL_Z": z, "FINDER_Z": finder_z})
    locus = locus.with_columns(
        MARGIN=finder_z - 5.45,
        CORRELATION=0.6,
        SIGNIFICANT=False,
        OBSERVED_SIGNIFICANT=found_by == "observed",
        DOUBT=pl.lit(None, pl.String),
    )
    return judge(locus, 0.05, set_aside=set_aside, driven=driven)[column].item()


def test_a_clear_effect_against_the_proxys_is_not_put_down_to_a_lack_of_power():
    assert verdict_of("proxy", -4.0, 6.0) == "unresolved"
    assert "opposite" in verdict_of("proxy", -4.0, 6.0, column="REASON")
    assert "too little power" in verdict_of("proxy", 2.0, 5.5, column="REASON")


def test_a_proxy_that_was_set_aside_has_no_specific_loci():
    assert verdict_of("proxy", 0.1, 20.0) == "proxy-specific"
    assert verdict_of("proxy", 0.1, 20.0, set_aside=True) == "unresolved"


def test_the_observed_scan_confirms_a_locus_only_if_the_labelling_cannot_bias_it():
    assert verdict_of("observed", 5.0, 5.5) == "confirmed"
    assert verdict_of("observed", 5.0, 5.5, driven=True) == "unresolved"
