"""PCA, kinship and the mixed model, against PLINK 2, GEMMA and simulated families."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import veritrait as vt
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_calibrated, beside_gemma, chi2_of, least_squares, random_calls, read
from pedigrees import CHROMOSOMES, as_genotypes, families, polygenic
from polars.testing import assert_frame_equal
from veritrait.structure.kinship import independent_set


@pytest.fixture(scope="module")
def mice(data):
    return data / "mice/mice"


def test_components_match_plink_and_serve_as_covariates(mice, plink2, cli, tmp_path):
    cli("pca", "--bfile", mice, "--no-prune", "--out", tmp_path / "pcs.tsv")
    plink2("--bfile", mice, "--pca", "--out", tmp_path / "peer")
    ours, theirs = read(tmp_path / "pcs.tsv"), read(tmp_path / "peer.eigenvec")
    assert ours.columns == ["FID", "IID", *(f"PC{at}" for at in range(1, 11))]
    assert all(abs(np.corrcoef(ours[x], theirs[x])[0, 1]) > 0.999 for x in ours.columns[2:])
    values = json.loads((tmp_path / "pcs.tsv.json").read_text())["results"]["eigenvalues"]
    np.testing.assert_allclose(values, np.loadtxt(tmp_path / "peer.eigenval"), rtol=1e-3)
    table = vt.scan(mice, f"{mice}.pheno.tsv", pheno_name="Biochem.HDL", covar=tmp_path / "pcs.tsv")
    assert table["N"].min() > 1500


def test_pruning_stops_a_stretch_of_ld_from_making_a_component():
    rng = np.random.default_rng(0)
    calls, _, ancestry = families(rng, 600, 1, 2000, fst=0.02)
    calls[:, 100:300] = calls[:, [100]]
    # Missing in one batch only, which filling with a fixed call would turn into a component.
    calls[:300][rng.random((300, 2000)) < 0.08] = -1
    genotypes = vt.from_array(calls)
    pruned, whole = (vt.pca(genotypes, components=2, prune=flag) for flag in (True, False))
    assert abs(np.corrcoef(pruned["PC1"], ancestry)[0, 1]) > 0.95
    assert abs(np.corrcoef(whole["PC1"], ancestry)[0, 1]) < 0.5
    assert abs(np.corrcoef(pruned["PC2"], np.arange(600) < 300)[0, 1]) < 0.2


@pytest.mark.parametrize("shape", [(5, 3), (12, 400), (300, 9), (40, 40)])
def test_components_of_small_cohorts_are_numpys(shape):
    calls = random_calls(np.random.default_rng(1), *shape, maf=(0.3, 0.7))
    mean = calls.mean(axis=0)
    vectors = np.linalg.svd((calls - mean) / np.sqrt(mean * (1 - mean / 2)))[0]
    found = vt.pca(calls, components=2, prune=False)["PC1", "PC2"].to_numpy()
    np.testing.assert_allclose(np.abs((found * vectors[:, :2]).sum(axis=0)), 1, atol=1e-3)
    with pytest.raises(vt.InputError, match="it must be from 1 to"):
        vt.pca(calls, components=500)


def test_kinship_matches_plink_with_missing_calls(plink2, tmp_path):
    model = {"samples": 333, "genotypes": {"variants": 777, "missing": 0.1}, "traits": {"y": {}}}
    vt.simulate(model, out=tmp_path / "c")
    plink2("--bfile", tmp_path / "c", "--make-king-table", "--out", tmp_path / "peer")
    ours, theirs = (
        vt.kinship(tmp_path / "c", king_table_filter=-9).pairs,
        read(tmp_path / "peer.kin0"),
    )
    assert len(ours) == 333 * 332 / 2
    assert_frame_equal(ours, theirs.rename({"#FID1": "FID1"}), check_dtypes=False, rel_tol=1e-5)


def test_the_unrelated_mice_are_unrelated_for_plink_too(mice, plink2, cli, tmp_path):
    cli("kinship", "--bfile", mice, "--out", tmp_path / "k")
    kept = tmp_path / "k.unrelated.tsv"
    plink2("--bfile", mice, "--keep", kept, "--make-king-table", "--out", tmp_path / "left")
    plink2("--bfile", mice, "--king-cutoff", 0.0884, "--out", tmp_path / "peer")
    assert read(tmp_path / "left.kin0")["KINSHIP"].max() <= 0.0884
    assert len(read(kept)) >= 0.95 * len(read(tmp_path / "peer.king.cutoff.in.id"))
    table = vt.scan(
        mice, f"{mice}.pheno.tsv", pheno_name="Obesity.BMI", filters=vt.Filters(keep=kept)
    )
    assert table["N"].max() == len(read(kept))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda x: x[0] != x[1])))
def test_the_unrelated_set_is_independent_and_maximal(pairs):
    kept = independent_set(12, pairs)
    assert not any(kept[a] and kept[b] for a, b in pairs)
    covered = {a for pair in pairs for a, b in (pair, pair[::-1]) if kept[b]}
    assert covered == set(np.flatnonzero(~kept))


def test_the_mixed_model_matches_gemma_on_the_mice(mice, gemma, plink2, tmp_path):
    both = beside_gemma(mice, [1, 7, 12, 19], gemma, plink2, tmp_path)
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


def test_regenies_predictions_are_offsets(tmp_path):
    rng, size = np.random.default_rng(0), 400
    calls, age, offsets = (
        random_calls(rng, size, 4, 0.02),
        rng.normal(size=size),
        rng.normal(size=(23, size)),
    )
    people = pl.DataFrame({"FID": [f"f_{at}" for at in range(size)], "IID": range(size)})
    genotypes = vt.from_array(calls, samples=people, variants=pl.DataFrame({"CHR": list("1122")}))
    y, case = 5 * (age + offsets[0] + rng.normal(size=size)), rng.logistic(size=size) < offsets[0]
    offsets[:, 7] = np.nan
    lines = [["FID_IID", *(f"f_{at}_{at}" for at in reversed(range(size)))]]
    lines += [
        [at + 1, *np.where(np.isnan(row), "NA", row.astype(str))[::-1]]
        for at, row in enumerate(offsets)
    ]
    (tmp_path / "fit_1.loco").write_text("".join(" ".join(map(str, x)) + " \n" for x in lines))
    (tmp_path / "fit_pred.list").write_text("y /moved/fit_1.loco\ncase /moved/fit_1.loco\n")
    table = people.with_columns(y=y, case=case, age=age)
    found = vt.scan(genotypes, table, covar_name="age", pred=tmp_path / "fit_pred.list")

    known = ~np.isnan(offsets[0])
    scale = np.sqrt(sm.OLS(y[known], sm.add_constant(age[known])).fit().scale)
    for at, offset in enumerate(offsets[[0, 0, 1, 1]]):
        expected = least_squares(calls[:, at], y - scale * offset, age)
        assert found.filter(TRAIT="y")["N", "BETA", "SE"].row(at) == pytest.approx(
            expected[:3], rel=1e-5
        )
        used = known & ~np.isnan(calls[:, at])
        design = sm.add_constant(np.column_stack([age, calls[:, at]])[used])
        fit = sm.GLM(1.0 * case[used], design, sm.families.Binomial(), offset[used]).fit(tol=1e-12)
        own = found.filter(TRAIT="case")["BETA", "SE"].row(at)
        assert own == pytest.approx((fit.params[-1], fit.bse[-1]), abs=1e-4 * fit.bse[-1])
    with pytest.raises(vt.InputError, match="no predictions for 'age'"):
        vt.scan(genotypes, table, pred=tmp_path / "fit_pred.list")
