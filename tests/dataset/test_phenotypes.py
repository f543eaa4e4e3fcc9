"""Transformed traits."""

import numpy as np
import veritrait as vt
from oracles import assert_fits, least_squares, random_calls
from scipy.stats import norm, rankdata


def test_rank_normalisation_uses_the_people_analysed():
    rng = np.random.default_rng(1)
    genotypes = random_calls(rng, 300, 3)
    covariate = rng.normal(size=300)
    trait = rng.exponential(size=300).round(1)
    covariate[:40] = np.nan
    trait[30:60] = np.nan
    scores = np.append(np.full(60, np.nan), norm.ppf((rankdata(trait[60:]) - 0.375) / 240.25))
    table = vt.scan(genotypes, trait, covar=covariate, rank_normalise=True)
    assert_fits(table, least_squares, genotypes, scores, covariate, 1e-6)
