"""The paper's analyses of a cohort."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt

MODEL = {
    "samples": 16_000,
    "genotypes": {"variants": 12_000, "maf": [0.05, 0.5], "ld": True, "spacing": 30_000},
    "variant_sets": {"G": 300, "other": 300},
    "traits": {
        "age": {"role": "covariate"},
        "urate": {"variants": ["G"], "heritability": 0.6, "parents": {"age": 0.5}},
        "gout": {"parents": {"urate": 0.7}, "prevalence": 0.1},
        "stranger": {"variants": ["other"], "heritability": 0.5},
    },
}


@pytest.fixture(scope="module")
def cohort():
    made = vt.simulate(MODEL)
    return {"genotypes": made.genotypes, "pheno": made.phenotypes, "covar": made.covariates}


def test_a_cause_finds_its_diseases_loci_and_a_stranger_does_not(cohort, tmp_path):
    result = vt.experiment(
        "pair", **cohort, target="gout", proxy="urate,stranger", label="simulated", out=tmp_path
    )
    urate, stranger = result.results.to_dicts()
    assert urate["tpr"] == urate["target_same_sign"] == urate["target_replicates"] == 1
    assert urate["proxy_loci"] > 3 * urate["target_loci"] > 0
    assert urate["cohort"] == "simulated"
    assert stranger["tpr"] < 0.3
    assert stranger["proxy_replicates"] < 0.2


def test_loci_are_recovered_as_noise_falls(cohort, tmp_path):
    summary = vt.experiment("noise", **cohort, target="urate", out=tmp_path).summary
    assert (np.diff(summary["tpr"]) >= 0).all()
    assert summary["tpr"][0] < 0.02
    assert summary["tpr"][-1] > 0.8
    np.testing.assert_allclose(summary["r2"], summary["correlation"] ** 2, atol=0.015)


def test_only_the_genetic_proxy_is_genetically_correlated(cohort, tmp_path):
    found = vt.experiment("environment", **cohort, target="urate", replicates=1, out=tmp_path)
    genetic, environmental = found.results.partition_by("proxy")
    assert environmental["r2"][0] > 0.2
    assert environmental["proxy_loci"].sum() == 0
    assert environmental["rg_reason"].str.contains("too near zero").all()
    assert genetic["r2"][0] > 5 * genetic["r2"][-1]
    assert genetic["rg"][:4].min() > 0.6


def test_the_mice(mice, cli, tmp_path):
    flags = ["--bfile", mice, "--pheno", f"{mice}.pheno.tsv", "--covar-name", "GENDER"]
    traits = ["--target", "Biochem.HDL", "--proxy", "Biochem.Tot.Cholesterol"]
    cli("experiment", "pair", *flags, *traits, "--out", tmp_path)
    row = pl.read_csv(tmp_path / "results.tsv", separator="\t").row(0, named=True)
    assert row["cohort"] == "mice"
    assert row["target_same_sign"] > 0.9
    assert (tmp_path / "figure.png").exists()
