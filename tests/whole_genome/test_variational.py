"""The variational fit against dense algebra and simulated truth."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_calibrated, chi2_of
from pedigrees import as_genotypes, families
from veritrait.association.mixed import FULL, Mixed, Treatment
from veritrait.association.scanner import whole_tables
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources
from veritrait.whole_genome import screening
from veritrait.whole_genome.model import WholeGenome

PEOPLE = 4_000
MARKERS = 2_000


@pytest.fixture(scope="module")
def strangers():
    calls = families(np.random.default_rng(0), PEOPLE, 1, MARKERS)[0]
    return calls, as_genotypes(calls)


def trait_of(calls, causal, h2, seed, among=MARKERS):
    """The trait, and each variant's effect."""
    rng = np.random.default_rng(seed)
    effects = np.zeros(MARKERS)
    effects[rng.choice(among, causal, replace=False)] = rng.normal(size=causal)
    effects /= calls.std(axis=0)
    effects *= h2**0.5 / (calls @ effects).std()
    return calls @ effects + (1 - h2) ** 0.5 * rng.normal(size=PEOPLE), effects


def model_of(genotypes, threads=1, **options):
    selection = Selection(genotypes, vt.Filters(), Resources(threads))
    return Mixed(selection, WholeGenome(selection, selection, selection.kept, **options), {})


def scanned(genotypes, values, treatment=FULL, **options):
    """BETA and SE."""
    design = model_of(genotypes, **options).design([column(values)], [treatment])
    selection = Selection(genotypes, vt.Filters(), Resources(1))
    return whole_tables(selection, design)[0]["BETA", "SE"].to_numpy().T


def column(values):
    return Column("y", Kind.QUANTITATIVE, values)


def test_the_infinitesimal_fit_is_the_textbook_mixed_model(strangers, monkeypatch):
    calls, genotypes = strangers
    monkeypatch.setattr(screening, "POWERS", (0.0,))
    monkeypatch.setattr(screening, "MIXTURES", [(0.5, 0.5)])
    y = trait_of(calls, MARKERS, 0.5, 1)[0]
    found = model_of(genotypes).modelled(column(y))
    z = ((calls - calls.mean(axis=0)) / calls.std(axis=0))[:, 200:]
    y = y - y.mean()
    h2 = found.heritability.estimate
    penalty = MARKERS * (1 - 0.9 * h2) / h2
    expected = y - z @ np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T @ y)
    assert np.corrcoef(found.test("1").values, expected)[0, 1] > 0.9995


def test_effects_are_unbiased_intervals_cover_and_a_sparse_trait_gains_most(strangers):
    calls, genotypes = strangers
    traits = [trait_of(calls, causal, 0.5, causal) for causal in (30, 600)]
    table = np.column_stack([y for y, _ in traits])
    plain = vt.scan(genotypes, table).partition_by("TRAIT")
    mixed = vt.scan(genotypes, table, mixed=True).partition_by("TRAIT")
    precisions = []
    for (_, effects), before, after in zip(traits, plain, mixed, strict=True):
        beta, se = after["BETA", "SE"].to_numpy().T
        strength = np.linalg.norm(effects / se)
        assert (beta / se) @ (effects / se) / strength**2 == pytest.approx(1, abs=3.5 / strength)
        # An interval covers if its error's chi2 is null.
        assert_calibrated(((beta - effects) / se) ** 2)
        precisions.append(((before["SE"] / after["SE"]) ** 2).median())
    # Knowing the other nine chromosomes would give 1 / 0.55, and ridge regression about 1.3.
    assert precisions[0] > 1.6 and 1.6 > precisions[1] > 1.3


def test_h2_is_within_its_standard_error_of_the_truth(strangers):
    calls, genotypes = strangers
    truths = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.0])
    traits = [column(trait_of(calls, 500, h2, at)[0]) for at, h2 in enumerate(truths)]
    model = model_of(genotypes)
    model.design(traits)
    found = [model.modelled(trait).heritability for trait in traits]
    errors = np.array([(x.estimate - h2) / x.se for x, h2 in zip(found, truths, strict=True)])
    assert (np.abs(errors) < 3).all()
    # Without heritability, the SE is the root of twice the markers, over the people.
    assert found[-1].se == pytest.approx((2 * MARKERS) ** 0.5 / PEOPLE, rel=0.25)


def test_a_trait_from_part_of_the_genome_gains_by_the_regions(strangers, monkeypatch):
    calls, genotypes = strangers
    y, effects = trait_of(calls, 700, 0.5, 8, among=750)
    beta, se = scanned(genotypes, y)
    assert_calibrated(((beta - effects) / se) ** 2)
    monkeypatch.setattr(screening, "LEAST_REGION", MARKERS)
    assert np.median(scanned(genotypes, y)[1] / se) ** 2 > 1.02


@pytest.mark.parametrize(("causal", "h2"), [(20, 0.5), (1_000, 0.15), (1_000, 0.8)])
def test_adding_a_chromosome_back_is_as_good_as_fitting_without_it(strangers, causal, h2):
    calls, genotypes = strangers
    traits, effects = zip(*(trait_of(calls, causal, h2, seed) for seed in range(8)), strict=True)
    selection = Selection(genotypes, vt.Filters(), Resources(1))

    def judged(quick):
        tables = whole_tables(
            selection, model_of(genotypes, quick=quick).design([*map(column, traits)])
        )
        beta, se = pl.concat(tables)["BETA", "SE"].to_numpy().T
        truth = np.concatenate(effects)
        assert_calibrated(((beta - truth) / se) ** 2)
        slope = (beta / se) @ (truth / se) / np.sum((truth / se) ** 2)
        return np.mean(((beta - truth) / se) ** 2), slope, np.mean(se**-2)

    # The same cohorts give both, so nearly all of their sampling error cancels.
    errors, slope, precision = np.divide(judged(quick=True), judged(quick=False))
    assert errors == pytest.approx(1, abs=0.01)
    assert slope == pytest.approx(1, abs=0.01)
    assert precision > 0.99 and precision != 1


@pytest.mark.parametrize("quick", [False, True])
def test_a_fit_does_not_depend_on_the_memory_the_threads_or_the_other_traits(strangers, quick):
    calls, _ = strangers
    rng = np.random.default_rng(2)
    genotypes = as_genotypes(np.where(rng.random(calls.shape) < 0.03, -1, calls).astype(np.int8))
    y = trait_of(calls, 50, 0.5, 3)[0]
    y[rng.random(PEOPLE) < 0.3] = np.nan
    alone = model_of(genotypes, quick=quick).modelled(column(y)).test
    others = [trait_of(calls, 50 * at, 0.2 * at, 4)[0] for at in (1, 2, 3)]
    traits = [*map(column, [others[0], others[1] + 0 * y, others[2] + 0 * y, y])]
    for room in (1, None):
        together = model_of(genotypes, threads=2, room=room, quick=quick).design(traits).tests[-1]
        np.testing.assert_array_equal(alone("3").values, together("3").values)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("follows", [False, True])
def test_a_helpers_prediction_takes_none_of_the_tested_variants_effect(strangers, quick, follows):
    calls, genotypes = strangers
    proxy, effects = trait_of(calls, 40, 0.6, 5)
    follower = np.where(np.arange(PEOPLE) % 2, proxy, np.nan)
    if not follows:
        own, own_effects = trait_of(calls, 20, 0.7, 10)
        follower += own
        effects += own_effects
    treatment = Treatment(proxy=proxy, follows_proxy=follows)
    beta, se = scanned(genotypes, follower, treatment, quick=quick)
    assert_calibrated(((beta - effects) / se) ** 2)
    assert np.median(vt.scan(genotypes, follower)["SE"].to_numpy() / se) ** 2 > 1.8


def test_a_rare_disease_is_calibrated(strangers):
    calls, genotypes = strangers
    liabilities = [trait_of(calls, 10, 0.6, seed) for seed in (6, 7)]
    cases = np.column_stack([y > np.quantile(y, 0.98) for y, _ in liabilities]).astype(float)
    null = np.concatenate([effects == 0 for _, effects in liabilities])
    assert_calibrated(chi2_of(vt.scan(genotypes, cases, mixed=True).filter(pl.Series(null))))
