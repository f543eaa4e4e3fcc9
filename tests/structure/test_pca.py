"""Principal components against PLINK 2 and NumPy."""

import json

import numpy as np
import pytest
import veritrait as vt
from oracles import random_calls, read
from pedigrees import families


def test_components_match_plink_and_serve_as_covariates(mice, plink2, cli, tmp_path):
    cli("pca", "--bfile", mice, "--no-prune", "--out", tmp_path / "pcs.tsv")
    plink2("--bfile", mice, "--pca", "--out", tmp_path / "peer")
    ours = read(tmp_path / "pcs.tsv")
    theirs = read(tmp_path / "peer.eigenvec")
    assert ours.columns == ["FID", "IID", *(f"PC{at}" for at in range(1, 11))]
    for component in ours.columns[2:]:
        assert abs(np.corrcoef(ours[component], theirs[component])[0, 1]) > 0.999
    values = json.loads((tmp_path / "pcs.tsv.json").read_text())["results"]["eigenvalues"]
    np.testing.assert_allclose(values, np.loadtxt(tmp_path / "peer.eigenval"), rtol=1e-3)
    table = vt.scan(mice, f"{mice}.pheno.tsv", pheno_name="Biochem.HDL", covar=tmp_path / "pcs.tsv")
    assert table["N"].min() == read(f"{mice}.pheno.tsv")["Biochem.HDL"].count()


def test_pruning_stops_a_stretch_of_ld_from_making_a_component():
    rng = np.random.default_rng(0)
    calls, _, ancestry = families(rng, 600, 1, 2000, fst=0.02)
    calls[:, 100:300] = calls[:, [100]]
    # Missing in one batch only, which filling with a fixed call would turn into a component.
    calls[:300][rng.random((300, 2000)) < 0.08] = -1
    genotypes = vt.from_array(calls)
    pruned = vt.pca(genotypes, components=2)
    whole = vt.pca(genotypes, components=2, prune=False)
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
