"""The mixed model against GEMMA and simulated families."""

import json

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_calibrated, chi2_of, disagreement, gemma_scan, read
from pedigrees import CHROMOSOMES, as_genotypes, families, polygenic


def test_the_mixed_model_matches_gemma_on_the_mice(mice, gemma, tmp_path):
    genotypes = vt.GenotypeFiles(bfile=mice).open()
    table = genotypes.samples.join(read(f"{mice}.pheno.tsv"), "IID", "left", maintain_order="left")
    trait = table["Biochem.Triglycerides"].to_numpy()
    male = (table["SEX"] == 1).to_numpy().astype(float)
    theirs = gemma_scan(gemma, mice, trait, [male], [7], tmp_path)
    ours = vt.scan(genotypes, trait, covar=male, mixed=True, filters=vt.Filters(chr="7"))
    beta, se = disagreement(ours, theirs)
    assert len(theirs) == len(ours) and beta < 0.05 and se < 0.01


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
    traits = np.column_stack([y, y > np.quantile(y, 0.9)])
    null = ~np.isin(range(variants), causal)
    genotypes = as_genotypes(calls)
    assert chi2_of(vt.scan(genotypes, y))[null].mean() > 1.4
    for mixed in vt.scan(genotypes, traits, mixed=True).partition_by("TRAIT"):
        # The model approximates each variant's variance, and is held to a tenth.
        assert_calibrated(chi2_of(mixed)[null], tolerance=0.1)


def test_in_unrelated_people_the_mixed_model_keeps_effects_and_gains_power(tmp_path):
    traits = {"y": {"variants": ["c"], "heritability": 0.5}}
    traits["case"] = {"variants": ["c"], "heritability": 0.3, "prevalence": 0.1}
    model = {"samples": 10_000, "genotypes": {"variants": 1000}, "variant_sets": {"c": 100}}
    cohort = vt.simulate(model | {"traits": traits})
    strong = pl.col("SNP").is_in(cohort.truth.effects["SNP"].implode())
    plain = vt.scan(cohort.genotypes, cohort.phenotypes).filter(strong)
    mixed = vt.scan(cohort.genotypes, cohort.phenotypes, mixed=True).filter(strong)
    for trait in traits:
        before = plain.filter(TRAIT=trait)["BETA"]
        after = mixed.filter(TRAIT=trait)["BETA"]
        assert (before @ after) / (before @ before) == pytest.approx(1, abs=0.06)
    assert chi2_of(mixed.filter(TRAIT="y")).mean() > 1.5 * chi2_of(plain.filter(TRAIT="y")).mean()

    # The model is of the whole genome, whatever is scanned and whichever traits go with it.
    narrow = {"pheno_name": "y", "filters": vt.Filters(chr="3")}
    vt.scan(cohort.genotypes, cohort.phenotypes, **narrow, mixed=True, out=tmp_path / "s")
    found = read(tmp_path / "s.y.tsv").filter(strong)["BETA"]
    np.testing.assert_allclose(found, mixed.filter(TRAIT="y", CHR="3")["BETA"], rtol=1e-8)
    results = json.loads((tmp_path / "s.scan.json").read_text())["results"]
    assert results["heritability"]["y"] == pytest.approx(0.5, abs=0.05)


def test_the_model_may_come_from_other_genotypes_in_another_order():
    rng = np.random.default_rng(0)
    calls = families(rng, 300, 3, 1000)[0]
    y = polygenic(rng, calls, range(1000)) + rng.normal(size=900)
    order = rng.permutation(900)
    genome = as_genotypes(calls)
    few = 1000 // CHROMOSOMES
    with pytest.raises(vt.InputError, match="two or more autosomes"):
        vt.scan(calls[:, :few], y, mixed=True)
    shuffled = vt.from_array(calls[order], samples=order.astype(str), variants=genome.variants)
    found = vt.scan(calls[:, :few], y, model_genotypes=shuffled)
    np.testing.assert_allclose(
        found["BETA"], vt.scan(genome, y, mixed=True)["BETA"][:few], rtol=1e-9
    )
