"""Clumping against PLINK 1.9."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import random_calls

PLINK_DEFAULTS = vt.Clumping(p1=1e-4, p2=1e-2, r2=0.5, kb=250)


def read_clumped(path):
    rows = [line.split() for line in path.read_text().splitlines()[1:] if line]
    return [(row[2], int(row[5]), row[11].replace("(1)", "").replace("NONE", ".")) for row in rows]


def summary(clumps):
    return clumps.select("SNP", "TOTAL", "MEMBERS").rows()


def test_all_195_height_clumps_are_reproduced(data):
    folder = data / "1kg_chr22"
    clumps = vt.clump(
        folder / "1000G_eur_chr22", folder / "ukb_height_chr22.fastGWA.gz", clumping=PLINK_DEFAULTS
    )
    assert len(clumps) == 195
    assert summary(clumps) == read_clumped(folder / "height_chr22_p19.clumped")


def compare_with_plink(plink19, prefix, stats, settings, tmp_path):
    flags = [word for name, value in vars(settings).items() for word in (f"--clump-{name}", value)]
    plink19("--bfile", prefix, "--clump", stats, *flags, "--out", tmp_path / "p")
    expected = read_clumped(tmp_path / "p.clumped")
    assert len(expected) > 10
    for threads in (1, 4):
        clumps = vt.clump(prefix, stats, clumping=settings, threads=threads)
        assert sorted(summary(clumps)) == sorted(expected)


@pytest.mark.parametrize(
    "settings", [vt.Clumping(p1=1, p2=1, kb=100), vt.Clumping(p1=0.05, p2=0.1, r2=0.4, kb=30)]
)
def test_missing_calls_and_non_founders_match_plink(plink19, tmp_path, settings):
    genotypes = {
        "variants": 4000,
        "maf": [0.01, 0.5],
        "ld": True,
        "missing": 0.05,
        "chromosomes": 2,
    }
    prefix = tmp_path / "c"
    vt.simulate({"samples": 701, "genotypes": genotypes, "traits": {"y": {}}}, out=prefix)
    lines = (tmp_path / "c.fam").read_text().splitlines()
    children = [line.replace("\t0\t0\t", "\tdad\tmum\t") for line in lines[:200]]
    (tmp_path / "c.fam").write_text("\n".join(children + lines[200:]) + "\n")
    vt.scan(prefix, tmp_path / "c.pheno.tsv", out=prefix)
    compare_with_plink(plink19, prefix, tmp_path / "c.y.tsv", settings, tmp_path)


def test_the_mice_match_plink_on_every_chromosome(mice, plink19, tmp_path):
    variants = vt.GenotypeFiles(bfile=mice).open().variants
    stats = variants.select("SNP", P=np.random.default_rng(0).random(len(variants)))
    stats.write_csv(tmp_path / "stats.tsv", separator="\t")
    settings = vt.Clumping(p1=0.5, p2=1, r2=0.3, kb=3000)
    compare_with_plink(plink19, mice, tmp_path / "stats.tsv", settings, tmp_path)


def test_other_formats_give_the_same_clumps(examples, plink2, tmp_path):
    prefix = examples / "1kg_chr22/1000G_eur_chr22"
    stats = examples / "1kg_chr22/ukb_height_chr22.fastGWA.gz"
    exports = ["--make-pgen", "--export", "bgen-1.3", "vcf", "ref-first", "bits=8"]
    plink2("--bfile", prefix, *exports, "--out", tmp_path / "c")
    expected = vt.clump(prefix, stats)
    assert len(expected) > 10
    for suffix in ("pgen", "bgen", "vcf"):
        assert vt.clump(tmp_path / f"c.{suffix}", stats).equals(expected)


@pytest.fixture
def twins():
    """Four copies of one variant, 1 kb apart."""
    return vt.from_array(np.repeat(random_calls(np.random.default_rng(0), 50, 1), 4, axis=1))


def stats_of(*p):
    return pl.DataFrame({"SNP": [f"v{at}" for at in range(1, len(p) + 1)], "P": p})


def test_ties_window_and_p2_follow_plink(twins):
    stats = stats_of(1e-9, 1e-9, 0.01, 5e-8)
    assert summary(vt.clump(twins, stats, clumping=vt.Clumping(kb=3))) == [
        ("v1", 2, "v2"),
        ("v4", 0, "."),
    ]
    assert summary(vt.clump(twins, stats, clumping=vt.Clumping(kb=3.001))) == [("v1", 3, "v2,v4")]
    assert vt.clump(twins, stats, clumping=vt.Clumping(r2=1))["TOTAL"].to_list() == [0, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "SNP P\nv1 1e-400\nv2 2.5e-900\nv3 1e-500\n",
        "SNP BETA SE P\nv1 40 1 0\nv2 -60 1 0\nv3 50 1 0\n",
    ],
)
def test_p_values_that_underflow_are_still_ranked(twins, tmp_path, text):
    (tmp_path / "s.txt").write_text(text)
    clumps = vt.clump(twins, tmp_path / "s.txt", out=tmp_path / "c.tsv")
    assert clumps["SNP"].to_list() == ["v2"]
    assert clumps["LOG10P"][0] > 700
    assert vt.read_sumstats(tmp_path / "c.tsv", fields={"P": "P"})["LOG10P"][0] == pytest.approx(
        clumps["LOG10P"][0]
    )


def test_nothing_significant_gives_a_header_and_nothing_matched_an_error(twins, tmp_path):
    vt.clump(twins, stats_of(0.5, 0.1), out=tmp_path / "c.tsv")
    written = (tmp_path / "c.tsv").read_text()
    assert written == "CHR\tBP\tSNP\tP\tLOG10P\tTOTAL\tSTART\tEND\tMEMBERS\n"
    with pytest.raises(vt.InputError, match="none of the 1 variants"):
        vt.clump(twins, pl.DataFrame({"SNP": ["rs1"], "P": [1e-9]}))
