"""An impossible heritability or correlation is a failed fit, and not a result."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.heritability.moments import genetic_correlation

VARIANTS = 20_000
SAMPLES = 10_000
LD = 1 + np.random.default_rng(0).gamma(1, 3, VARIANTS)
REFERENCE = pl.DataFrame({"CHR": "1", "BP": range(VARIANTS), "MAF": 0.3, "L2": LD}).with_columns(
    SNP=pl.format("v{}", "BP")
)


def scan_with(h2, seed=1, stated_n=SAMPLES):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=VARIANTS) * np.sqrt(1 + h2 * SAMPLES * LD / VARIANTS)
    return REFERENCE.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), N=stated_n, Z=z)


def test_a_heritability_far_above_one_has_a_reason_and_no_estimate():
    wrong_n = scan_with(0.35, stated_n=SAMPLES // 10)
    right, failed = vt.h2([scan_with(0.35), wrong_n], ref_ld=REFERENCE).to_dicts()
    assert right["H2"] == pytest.approx(0.35, abs=3 * right["H2_SE"])
    assert failed["H2"] is None and "the fit failed" in failed["REASON"]
    pair = vt.rg([scan_with(0.35, seed=2), wrong_n], ref_ld=REFERENCE).row(0, named=True)
    assert pair["RG"] is None and pair["H2_2"] is None and "H2_2 is 3." in pair["REASON"]
    assert pair["H2_1"] is not None


def test_an_impossible_liability_leaves_the_observed_scale():
    row = vt.h2(scan_with(0.35), ref_ld=REFERENCE, samp_prev=0.01, pop_prev=0.01).row(0, named=True)
    assert row["H2"] is not None and row["H2_LIABILITY"] is None and "LIABILITY" in row["REASON"]


def test_chance_may_take_a_heritability_below_zero():
    found = vt.h2([scan_with(0, seed) for seed in range(10)], ref_ld=REFERENCE)["H2"]
    assert found.min() < 0 and found.null_count() <= 1


def test_a_studys_genetic_correlation_is_neither_clipped_nor_impossible():
    def estimate(seed, stated_noise):
        effects, *errors = np.random.default_rng(seed).normal(size=(3, VARIANTS))
        return genetic_correlation(effects + errors[0], effects + errors[1], stated_noise)

    values = [found[0] for seed in range(10) if (found := estimate(seed, 0))]
    assert len(values) >= 9 and min(values) < 1 < max(values)
    assert estimate(0, -0.15) is None
