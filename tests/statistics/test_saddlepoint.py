"""Tails of skewed scores against exact sums, and odds ratios against logistic regression."""

import numpy as np
import pytest
from oracles import logistic
from scipy.stats import hypergeom, norm
from veritrait.statistics.saddlepoint import Risk, Saddlepoint


@pytest.mark.parametrize(("cases", "maf"), [(200, 0.01), (200, 0.3), (2000, 0.01), (50, 0.05)])
def test_tails_match_the_exact_distribution_at_one_percent_prevalence(cases, maf):
    # Given the alleles that there are, the cases' count of them is hypergeometric.
    people = 100 * cases
    trait = np.repeat([0.99, -0.01], [cases, people - cases])
    in_cases = np.arange(2 * cases + 1)
    chances = hypergeom.pmf(in_cases, 2 * people, round(2 * people * maf), 2 * cases)
    scores = (in_cases - 2 * cases * maf) / np.sqrt(2 * maf * (1 - maf) * (trait @ trait))
    as_far = np.abs(scores) >= np.abs(scores)[:, None]
    mid_p = as_far @ chances - chances / 2
    found = 2 * norm.sf(scores * Saddlepoint(trait).ratio(scores, np.full(len(scores), maf)))
    in_tail = (scores > 0) & (mid_p > 5e-9) & (mid_p < 1e-3)
    assert in_tail.sum() >= 5
    # Drawing with replacement errs on the safe side, the more so the fewer the cases.
    ratios = found[in_tail] / mid_p[in_tail]
    assert 0.9 < ratios.min() < ratios.max() < 2


def test_a_normal_trait_needs_no_correction():
    tails = Saddlepoint(norm.ppf((np.arange(50_000) + 0.5) / 50_000))
    z = np.array([0, 0.5, -2, 5.5, np.nan])
    for maf in (0.2, 2e-4):
        np.testing.assert_allclose(tails.ratio(z, np.full(5, maf)), 1, atol=2e-3)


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
