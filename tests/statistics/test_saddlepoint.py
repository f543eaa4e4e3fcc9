"""Tails of skewed scores against exact sums, and odds ratios against logistic regression."""

import numpy as np
import pytest
from oracles import logistic
from scipy.stats import binom, norm
from veritrait.statistics.saddlepoint import Risk, Saddlepoint


@pytest.mark.parametrize(("cases", "maf"), [(200, 0.01), (200, 0.3), (2000, 0.01), (50, 0.05)])
def test_tails_match_the_exact_distribution_at_one_percent_prevalence(cases, maf):
    # The score is a weighted difference of two binomials, the cases' alleles and the controls'.
    controls = 99 * cases
    trait = np.repeat([0.99, -0.01], [cases, controls])
    in_cases = np.arange(2 * cases + 1)
    spread = np.sqrt(2 * maf * (1 - maf) * (trait @ trait))
    tails = Saddlepoint(trait)
    for level in (1e-4, 5e-8):
        z = np.linspace(2, 20, 4000)
        found = z[np.argmax(2 * norm.sf(z * tails.ratio(z, np.full(len(z), maf))) < level)]
        above = binom.cdf((0.99 * in_cases - found * spread) / 0.01, 2 * controls, maf)
        below = binom.sf((0.99 * in_cases + found * spread) / 0.01, 2 * controls, maf)
        exact = binom.pmf(in_cases, 2 * cases, maf) @ (above + below)
        # With few carriers among the cases, the exact tail moves in steps of about this factor.
        assert 0.5 < exact / level < 2


def test_a_normal_trait_needs_no_correction():
    tails = Saddlepoint(norm.ppf((np.arange(50_000) + 0.5) / 50_000))
    z = np.array([0, 0.5, -2, 5.5, np.nan])
    np.testing.assert_allclose(tails.ratio(z, np.full(5, 0.2)), 1, atol=2e-3)


@pytest.mark.parametrize(("prevalence", "maf", "beta"), [(0.02, 0.05, 1.0), (0.3, 0.3, -0.4)])
def test_the_odds_ratio_is_logistic_regressions(prevalence, maf, beta):
    rng = np.random.default_rng(0)
    size = 100_000
    g = rng.binomial(2, maf, size)
    age = rng.normal(size=size)
    y = 1.0 * (rng.logistic(size=size) < np.log(prevalence) + beta * g + 0.5 * age)
    chances = np.polyval(np.polyfit(age, y, 3), age).clip(1e-4)
    slope = np.polyfit(g, y - chances, 1)[:1]
    found = slope * Risk.of(chances, np.ones(size)).factor(slope, np.array([g.mean() / 2]))
    assert found[0] == pytest.approx(logistic(g, y, age)[1], rel=0.04)
