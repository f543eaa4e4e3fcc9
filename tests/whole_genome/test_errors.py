"""The correlation of two mixed scans' errors, against that of their results at null variants."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from pedigrees import as_genotypes, families
from veritrait.association.mixed import FULL, Mixed
from veritrait.correction import paired
from veritrait.dataset.columns import unnamed
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources
from veritrait.whole_genome.model import WholeGenome

FAMILIES = 250
CHILDREN = 4
MARKERS = 1_000
NULLS = 4_000
TOLERANCE = 3 * np.sqrt(1 / NULLS + 0.5 / (FAMILIES * CHILDREN))
"""Sampling errors: over the null variants, and over the kinship that the markers do not show."""


def model_of(calls):
    genome = as_genotypes(calls[:, :MARKERS])
    selection = Selection(genome, vt.Filters(), Resources(1))
    mixed = Mixed(selection, WholeGenome(selection, selection, selection.kept), {})
    return genome, mixed


@pytest.fixture(scope="module")
def sibships():
    calls = families(np.random.default_rng(0), FAMILIES, CHILDREN, MARKERS + NULLS)[0]
    return calls, *model_of(calls)


def pair(calls, genetic, environmental):
    """Two traits with an h2 of 0.6 and these correlations."""
    rng = np.random.default_rng(1)

    def correlated(r, count):
        return rng.multivariate_normal([0, 0], [[1, r], [r, 1]], count)

    values = calls[:, :MARKERS] @ correlated(genetic, MARKERS)
    noise = correlated(environmental, len(calls))
    return (0.6**0.5 * values / values.std(axis=0) + 0.4**0.5 * noise).T


def correlation(mixed, *traits):
    return paired.error_correlation(mixed, *((unnamed(x), FULL) for x in traits))


def slope(mixed, target, proxy):
    return paired.uncorrelated_slope(mixed, unnamed(target), proxy, unnamed(proxy))


def realised(calls, genome, first, second):
    nulls = vt.from_array(calls[:, MARKERS:], variants=pl.DataFrame({"CHR": [22] * NULLS}))
    scans = vt.scan(nulls, np.column_stack([first, second]), model_genotypes=genome, threads=1)
    return np.corrcoef([x["BETA"] / x["SE"] for x in scans.partition_by("TRAIT")])[0, 1]


@pytest.mark.parametrize(("genetic", "environmental"), [(0.9, -0.3), (-0.2, 0.8)])
@pytest.mark.parametrize("labelled", [1.0, 0.4])
def test_the_correlation_is_that_at_null_variants(sibships, genetic, environmental, labelled):
    calls, genome, mixed = sibships
    target, proxy = pair(calls, genetic, environmental)
    target[np.random.default_rng(2).random(len(target)) > labelled] = np.nan
    expected = realised(calls, genome, target, proxy)
    assert correlation(mixed, target, proxy) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize(("genetic", "environmental"), [(0.9, -0.3), (-0.2, 0.8)])
def test_the_slope_leaves_errors_uncorrelated_with_the_proxys(sibships, genetic, environmental):
    calls, genome, mixed = sibships
    target, proxy = pair(calls, genetic, environmental)
    left = target - slope(mixed, target, proxy) * proxy
    assert abs(realised(calls, genome, left, proxy)) < TOLERANCE


def test_an_environment_that_siblings_share_counts_though_few_markers_miss_it():
    rng = np.random.default_rng(3)
    calls, family, _ = families(rng, 2 * FAMILIES, CHILDREN, MARKERS + NULLS)
    genome, mixed = model_of(calls)
    shared = rng.normal(size=2 * FAMILIES)[family]
    noise = rng.normal(size=len(calls))
    expected = realised(calls, genome, shared + noise, shared - noise)
    found = correlation(mixed, shared + noise, shared - noise)
    assert found == pytest.approx(expected, abs=TOLERANCE)


def test_a_trait_is_its_own_perfect_proxy_and_a_constant_is_none(sibships):
    calls, _, mixed = sibships
    trait = pair(calls, 0, 0)[0]
    constant = np.ones(len(trait))
    assert correlation(mixed, trait, -2 * trait) == pytest.approx(-1, abs=1e-3)
    assert slope(mixed, 3 * trait, trait) == pytest.approx(3)
    assert correlation(mixed, trait, constant) == 0
    assert slope(mixed, trait, constant) == 0
