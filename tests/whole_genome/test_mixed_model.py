"""The mixed model against GEMMA and simulated families."""

import json

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_calibrated, chi2_of, joined_to_gemma, read
from pedigrees import CHROMOSOMES, as_genotypes, families, polygenic


def test_the_mixed_model_matches_gemma_on_the_mice(mice, gemma, plink2, tmp_path):
    both = joined_to_gemma(mice, [1, 7, 12, 19], gemma, plink2, tmp_path)
    assert len(both) > 2000
    assert np.corrcoef(both["LOG10P"], -np.log10(both["p_wald"]))[0, 1] > 0.97
    assert np.polyfit(both["beta"], both["BETA"], 1)[0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("count", "children", "variants", "fst"),
    [(1000, 4, 4000, 0), (3000, 4, 1500, 0), (4000, 1, 4000, 0.1), (1000, 4, 4000, 0.05)],
    ids=["siblings", "few markers", "admixed", "admixed siblings"],
)
def test_null_variants_are_calibrated_in_families_and_admixture(count, children, variants, fst):
    rng = np.random.default_rng(0)
    calls, family, ancestry = families(rng, count, children, variants, fst)
    causal = rng.choice(variants, 100, replace=False)
    y = 0.6 * polygenic(rng, calls, causal) + 0.5 * rng.normal(size=count)[family]
    y += ancestry + 0.6 * rng.normal(size=len(y))
    traits, null = np.column_stack([y, y > np.quantile(y, 0.9)]), ~np.isin(range(variants), causal)
    plain, mixed = (vt.scan(as_genotypes(calls), traits, mixed=flag) for flag in (False, True))
    assert chi2_of(plain.filter(TRAIT="V1"))[null].mean() > 1.4
    for own in mixed.partition_by("TRAIT"):
        assert_calibrated(chi2_of(own)[null])


def test_in_unrelated_people_the_mixed_model_keeps_effects_and_gains_power(tmp_path):
    traits = {"y": {"variants": ["c"], "heritability": 0.5}}
    traits["case"] = {"variants": ["c"], "heritability": 0.3, "prevalence": 0.1}
    model = {"samples": 10_000, "genotypes": {"variants": 1000}, "variant_sets": {"c": 100}}
    cohort = vt.simulate(model | {"traits": traits})
    strong = pl.col("SNP").is_in(cohort.truth.effects["SNP"].implode())
    plain, mixed = (
        vt.scan(cohort.genotypes, cohort.phenotypes, mixed=flag).filter(strong)
        for flag in (False, True)
    )
    for trait in traits:
        a, b = plain.filter(TRAIT=trait), mixed.filter(TRAIT=trait)
        assert (a["BETA"] @ b["BETA"]) / (a["BETA"] @ a["BETA"]) == pytest.approx(1, abs=0.06)
    assert chi2_of(mixed.filter(TRAIT="y")).mean() > 1.5 * chi2_of(plain.filter(TRAIT="y")).mean()

    # The model is of the whole genome, whatever is scanned and whichever traits go with it.
    narrow = vt.Filters(chr="3")
    vt.scan(
        cohort.genotypes,
        cohort.phenotypes,
        pheno_name="y",
        mixed=True,
        filters=narrow,
        out=tmp_path / "s",
    )
    found = read(tmp_path / "s.y.tsv").filter(strong)["BETA"]
    np.testing.assert_allclose(found, mixed.filter(TRAIT="y", CHR="3")["BETA"], rtol=1e-8)
    results = json.loads((tmp_path / "s.scan.json").read_text())["results"]
    assert results["heritability"]["y"] == pytest.approx(0.5, abs=0.05)


def test_the_model_may_come_from_other_genotypes_in_another_order():
    rng = np.random.default_rng(0)
    calls = families(rng, 300, 3, 1000)[0]
    y, order = polygenic(rng, calls, range(1000)) + rng.normal(size=900), rng.permutation(900)
    genome, few = as_genotypes(calls), 1000 // CHROMOSOMES
    with pytest.raises(vt.InputError, match="two or more autosomes"):
        vt.scan(calls[:, :few], y, mixed=True)
    shuffled = vt.from_array(calls[order], samples=order.astype(str), variants=genome.variants)
    found = vt.scan(calls[:, :few], y, model_genotypes=shuffled)
    np.testing.assert_allclose(
        found["BETA"], vt.scan(genome, y, mixed=True)["BETA"][:few], rtol=1e-9
    )
