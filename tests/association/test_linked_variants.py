"""Variants in LD, whose sums are worked out from their neighbours'."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from polars.testing import assert_frame_equal

VARIANTS = 300


@pytest.fixture
def cohort(mice):
    """Enough people and covariates for the search for neighbours to be made."""
    rng = np.random.default_rng(0)
    calls = vt.GenotypeFiles(bfile=mice).open().read(np.arange(VARIANTS))
    calls = np.nan_to_num(calls[rng.integers(len(calls), size=12_001)], nan=-1).astype(np.int8)
    calls[:, ::3] = np.where(calls[:, ::3] < 0, -1, 2 - calls[:, ::3])
    calls[rng.random(calls.shape) < 0.005] = -1
    traits = rng.normal(size=(len(calls), 3)) + 0.05 * calls[:, [10]]
    traits[:, 1:][rng.random((len(calls), 2)) < 0.1] = np.nan
    return calls, traits, rng.normal(size=(len(calls), 35))


def test_a_variant_gives_the_same_bits_among_its_neighbours_as_alone(cohort):
    calls, traits, covariates = cohort
    whole = vt.scan(vt.from_array(calls), traits, covar=covariates)
    few = range(5, VARIANTS, 15)
    alone = vt.scan(vt.from_array(calls[:, few]), traits, covar=covariates)
    among = whole.filter(pl.col("SNP").is_in([f"v{at + 1}" for at in few]))
    assert_frame_equal(among.drop("SNP", "BP"), alone.drop("SNP", "BP"), check_exact=True)


def test_linked_variants_match_least_squares(cohort):
    calls, traits, covariates = cohort
    table = vt.scan(vt.from_array(calls), traits[:, 1], covar=covariates)
    for at in range(0, VARIANTS, 37):
        design = np.column_stack([np.where(calls[:, at] < 0, np.nan, calls[:, at]), covariates])
        fit = sm.OLS(traits[:, 1], sm.add_constant(design, False), missing="drop").fit()
        assert table["BETA"][at] == pytest.approx(fit.params[0], abs=1e-6 * fit.bse[0])
        assert table["SE"][at] == pytest.approx(fit.bse[0], rel=1e-6)
