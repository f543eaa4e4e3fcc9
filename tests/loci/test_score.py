"""Polygenic scores against PLINK 2 and their definition."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import read


@pytest.mark.parametrize(
    ("flag", "name", "suffix"),
    [
        ("--bfile", "mice/mice", ".bed"),
        ("--pfile", "pgen/example_dosage", ".pgen"),
        ("--pfile", "regenie/example", ".pgen"),
    ],
)
def test_scores_match_plink2(examples, plink2, cli, tmp_path, flag, name, suffix):
    variants = (
        vt.GenotypeFiles(**{flag[2:]: examples / f"{name}{suffix}"})
        .open()
        .variants.sample(fraction=0.7, seed=1, shuffle=True)
    )
    rng = np.random.default_rng(0)
    allele = pl.when(pl.Series(rng.random(len(variants)) < 0.5)).then("A1").otherwise("A2")
    weights = variants.select(
        "SNP", A1=allele, first=rng.normal(size=len(variants)), second=rng.random(len(variants))
    )
    weights.write_csv(tmp_path / "w.tsv", separator="\t")
    plink2(
        *(flag, examples / name, "--score", tmp_path / "w.tsv", "header-read", "cols=scoresums"),
        *("--score-col-nums", "3-4", "--out", tmp_path / "p"),
    )
    cli(
        "score", flag, examples / name, "--weights", tmp_path / "w.tsv", "--out", tmp_path / "s.tsv"
    )
    ours = read(tmp_path / "s.tsv")
    theirs = read(tmp_path / "p.sscore")
    for column in ("first", "second"):
        np.testing.assert_allclose(ours[column], theirs[f"{column}_SUM"], rtol=1e-5, atol=1e-4)


def test_clumping_and_thresholding_predicts_new_people():
    cohort = vt.simulate("biobank", samples=20_000, variants=10_000)
    stats = vt.scan(cohort.genotypes, cohort.complete[:15_000], pheno_name="upstream1")
    new = cohort.complete[15_000:]
    scores = vt.score(
        cohort.genotypes,
        stats=stats,
        thresholds=[5e-8, 1e-4],
        filters=vt.Filters(keep=new["IID"].to_list()),
    )
    assert scores.columns == ["FID", "IID", "P_5e-08", "P_0.0001"]
    leads = stats.with_row_index().join(
        vt.clump(cohort.genotypes, stats, filters=vt.Filters(keep=new["IID"].to_list())),
        "SNP",
        how="semi",
    )
    np.testing.assert_allclose(
        scores["P_5e-08"],
        cohort.genotypes.read(leads["index"].to_numpy())[15_000:] @ leads["BETA"].to_numpy(),
        atol=1e-9,
    )
    assert np.corrcoef(scores["P_0.0001"], new["upstream1"])[0, 1] ** 2 > 0.2


def test_palindromes_are_not_taken_at_face_value_when_strands_differ(notes):
    variants = pl.DataFrame({"SNP": ["a", "b"], "A1": ["A", "A"], "A2": ["T", "C"]})
    genotypes = vt.from_array(np.array([[2, 0], [0, 2]]), variants=variants)
    weights = variants.with_columns(BETA=pl.Series([1.0, 10.0]))
    assert vt.score(genotypes, weights=weights)["SCORE"].to_list() == [2, 20]
    flipped = weights.with_columns(A1=pl.Series(["T", "T"]), A2=pl.Series(["A", "G"]))
    with pytest.warns(vt.InputWarning, match="only 1 of the 2"):
        assert vt.score(genotypes, weights=flipped)["SCORE"].to_list() == [0, 20]
    assert "1 A/T and C/G" in notes.text
