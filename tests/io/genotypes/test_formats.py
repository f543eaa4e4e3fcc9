"""Every genotype format against PLINK 2."""

import gzip

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_like_plink, read_glm
from polars.testing import assert_frame_equal


def noise(genotypes, path):
    """A phenotype file for these samples."""
    ids = genotypes.samples.select("IID")
    table = ids.with_columns(y=np.random.default_rng(0).normal(size=len(ids)))
    table.write_csv(path, separator="\t")
    return path


def test_one_cohort_gives_one_result_in_every_format(data, plink2, bcftools, tmp_path):
    prefix, pheno = data / "regenie/example", data / "regenie/phenotype.txt"
    plink2("--bfile", prefix, "--export", "vcf", "id-paste=iid", "--out", tmp_path / "c")
    plink2("--bfile", prefix, "--export", "bgen-1.1", "ref-first", "--out", tmp_path / "c")
    bcftools("view", "-Ob", "-o", tmp_path / "c.bcf", tmp_path / "c.vcf")
    bcftools("view", "-Oz", "-o", tmp_path / "c.vcf.gz", tmp_path / "c.vcf")
    text = (tmp_path / "c.vcf").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "windows.vcf.gz").write_bytes(gzip.compress(text))
    expected = vt.scan(f"{prefix}.bed", pheno)
    others = [f"{prefix}.pgen", vt.GenotypeFiles(bgen=f"{prefix}.bgen", ref_last=True)]
    for other in others + [
        tmp_path / name for name in ("c.vcf", "c.vcf.gz", "windows.vcf.gz", "c.bcf", "c.bgen")
    ]:
        assert_frame_equal(vt.scan(other, pheno).drop("INFO", strict=False), expected, rel_tol=1e-9)


SEX_CHROMOSOME_FILES = ["pgen/all_ploidy.pgen", "bgen/all_ploidy_v13.bgen", "vcf/all_ploidy.vcf.gz"]


@pytest.mark.parametrize("name", SEX_CHROMOSOME_FILES)
def test_x_y_and_mt_match_plink2(data, plink2, tmp_path, name):
    pheno = noise(vt.GenotypeFiles(pfile=data / "pgen/all_ploidy").open(), tmp_path / "y.tsv")
    source = ["--pfile", data / "pgen/all_ploidy", "vzs", "--out", tmp_path / "p"]
    plink2(
        *source,
        "--pheno",
        pheno,
        "--pheno-name",
        "y",
        "--glm",
        "allow-no-covars",
        "hide-covar",
        "omit-ref",
    )
    plink2(*source, "--freq", "--nonfounders")
    # PLINK fits the alleles of a multiallelic site jointly, and we each against the rest.
    theirs = read_glm(tmp_path / "p.y.glm.linear").filter(pl.col("ID").is_unique())
    ours = vt.scan(data / name, pheno).filter(pl.col("SNP").is_unique())
    # The exported files put the pseudo-autosomal variants on X, where sex is a covariate.
    same = ours["CHR"] == theirs["#CHROM"].replace({"PAR1": "XY", "PAR2": "XY"})
    assert same.sum() >= 575
    assert_like_plink(ours.filter(same), theirs.filter(same))
    table = pl.read_csv(tmp_path / "p.afreq", separator="\t", infer_schema=False)
    frequencies = table.filter(pl.col("ID").is_in(ours["SNP"].implode()))["ALT_FREQS"].cast(float)
    np.testing.assert_allclose(ours["EAF"].filter(same), frequencies.filter(same), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("pgen/example_dosage.pgen", []),
        ("pgen/chr21_phase3_start.pgen", ["vzs"]),
        ("vcf/apoe.vcf.gz", []),
        ("vcf/sample2.vcf.gz", []),
        ("vcf/example_gt_ds.vcf.gz", ["dosage=DS"]),
        ("vcf/dosage_10markers.vcf.gz", ["dosage=DS"]),
    ],
)
def test_genotypes_match_what_plink2_exports(data, plink2, bcftools, tmp_path, name, flags):
    path = data / name
    is_pgen = path.suffix == ".pgen"
    source = ["--pfile", path.with_suffix("")] if is_pgen else ["--vcf", path]
    plink2(*source, *flags, "--export", "vcf", "vcf-dosage=DS-force", "--out", tmp_path / "p")
    expected, alleles = [], []
    for line in (tmp_path / "p.vcf").read_text().splitlines():
        fields = line.split("\t")
        for number, alt in enumerate([] if line[0] == "#" else fields[4].split(","), 1):
            if "," in fields[4]:
                calls = [cell[:3].replace("|", "/").split("/") for cell in fields[9:]]
                expected.append(
                    [np.nan if "." in call else call.count(str(number)) for call in calls]
                )
            else:
                dosages = (cell.partition(":")[2] for cell in fields[9:])
                expected.append([np.nan if text in ("", ".") else float(text) for text in dosages])
            alleles.append((int(fields[1]), alt, fields[3]))
    genotypes = vt.GenotypeFiles(**{"pfile" if is_pgen else "vcf": path}).open()
    assert genotypes.variants.select("BP", "A1", "A2").rows() == alleles
    np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-4)
    if not is_pgen:
        bcftools("view", "-Oz", "-o", tmp_path / "indexed.vcf.gz", path)
        bcftools("index", "-t", tmp_path / "indexed.vcf.gz")
        bcftools("view", "-Ob", "-o", tmp_path / "b.bcf", tmp_path / "indexed.vcf.gz")
        binary = vt.GenotypeFiles(vcf=tmp_path / "b.bcf").open()
        assert_frame_equal(binary.variants, genotypes.variants)
        np.testing.assert_allclose(binary.read(), genotypes.read(), atol=1e-6)


def test_dosage_scan_and_info_match_plink2(data, plink2, tmp_path):
    prefix = data / "pgen/example_dosage"
    pheno = noise(vt.GenotypeFiles(pfile=prefix).open(), tmp_path / "y.tsv")
    plink2(
        "--pfile",
        prefix,
        "--pheno",
        pheno,
        "--glm",
        "allow-no-covars",
        "omit-ref",
        "cols=+machr2",
        "--out",
        tmp_path / "p",
    )
    ours, theirs = vt.scan(prefix, pheno), read_glm(tmp_path / "p.y.glm.linear")
    assert_like_plink(ours, theirs)
    np.testing.assert_allclose(ours["INFO"], theirs["MACH_R2"].cast(float), rtol=1e-5)
