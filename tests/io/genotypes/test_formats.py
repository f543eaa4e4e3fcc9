"""Every genotype format against PLINK 2."""

import gzip

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_like_plink, read_glm
from polars.testing import assert_frame_equal
from scans import noise


def test_one_cohort_gives_one_result_in_every_format(examples, plink2, bcftools, tmp_path):
    prefix = examples / "regenie/example"
    pheno = examples / "regenie/phenotype.txt"
    plink2("--bfile", prefix, "--export", "vcf", "id-paste=iid", "--out", tmp_path / "c")
    plink2("--bfile", prefix, "--export", "bgen-1.1", "ref-first", "--out", tmp_path / "c")
    bcftools("view", "-Ob", "-o", tmp_path / "c.bcf", tmp_path / "c.vcf")
    bcftools("view", "-Oz", "-o", tmp_path / "c.vcf.gz", tmp_path / "c.vcf")
    text = (tmp_path / "c.vcf").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "windows.vcf.gz").write_bytes(gzip.compress(text))
    expected = vt.scan(f"{prefix}.bed", pheno)
    others = [f"{prefix}.pgen", vt.GenotypeFiles(bgen=f"{prefix}.bgen", ref_last=True)]
    exported = ["c.vcf", "c.vcf.gz", "windows.vcf.gz", "c.bcf", "c.bgen"]
    for other in others + [tmp_path / name for name in exported]:
        assert_frame_equal(vt.scan(other, pheno).drop("INFO", strict=False), expected, rel_tol=1e-9)


GLM = ["--glm", "allow-no-covars", "omit-ref"]
SEX_CHROMOSOME_FILES = ["pgen/all_ploidy.pgen", "bgen/all_ploidy_v13.bgen", "vcf/all_ploidy.vcf.gz"]


@pytest.mark.parametrize("name", SEX_CHROMOSOME_FILES)
def test_x_y_and_mt_match_plink2(examples, plink2, tmp_path, name):
    pheno = noise(vt.GenotypeFiles(pfile=examples / "pgen/all_ploidy").open(), tmp_path / "y.tsv")
    source = ["--pfile", examples / "pgen/all_ploidy", "vzs", "--out", tmp_path / "p"]
    plink2(*source, "--pheno", pheno, "--pheno-name", "y", *GLM, "hide-covar")
    plink2(*source, "--freq", "--nonfounders")
    # PLINK fits the alleles of a multiallelic site jointly, and we each against the rest.
    theirs = read_glm(tmp_path / "p.y.glm.linear").filter(pl.col("ID").is_unique())
    ours = vt.scan(examples / name, pheno).filter(pl.col("SNP").is_unique())
    # The exported files put the pseudo-autosomal variants on X, where sex is a covariate.
    same = ours["CHR"] == theirs["#CHROM"].replace({"PAR1": "XY", "PAR2": "XY"})
    assert same.sum() >= 575
    assert_like_plink(ours.filter(same), theirs.filter(same))
    table = pl.read_csv(tmp_path / "p.afreq", separator="\t", infer_schema=False)
    frequencies = table.filter(pl.col("ID").is_in(ours["SNP"].implode()))["ALT_FREQS"].cast(float)
    np.testing.assert_allclose(ours["EAF"].filter(same), frequencies.filter(same), rtol=1e-5)


@pytest.mark.parametrize(
    ("source", "name", "flags"),
    [
        *(
            (source, name, flags)
            for source in ("generated", "data")
            for name, flags in [
                ("pgen/example_dosage.pgen", []),
                ("pgen/chr21_phase3_start.pgen", ["vzs"]),
                ("vcf/sample2.vcf.gz", []),
                ("vcf/example_gt_ds.vcf.gz", ["dosage=DS"]),
            ]
        ),
        ("data", "vcf/apoe.vcf.gz", []),
        ("data", "vcf/dosage_10markers.vcf.gz", ["dosage=DS"]),
    ],
)
def test_genotypes_match_what_plink2_exports(
    request, plink2, bcftools, tmp_path, source, name, flags
):
    path = request.getfixturevalue(source) / name
    is_pgen = path.suffix == ".pgen"
    given = ["--pfile", path.with_suffix("")] if is_pgen else ["--vcf", path]
    plink2(*given, *flags, "--export", "vcf", "vcf-dosage=DS-force", "--out", tmp_path / "p")
    alleles, expected = zip(*exported_alleles(tmp_path / "p.vcf"), strict=True)
    genotypes = vt.GenotypeFiles(**{"pfile" if is_pgen else "vcf": path}).open()
    assert genotypes.variants.select("BP", "A1", "A2").rows() == list(alleles)
    np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-4)
    if not is_pgen:
        bcftools("view", "-Oz", "-o", tmp_path / "indexed.vcf.gz", path)
        bcftools("index", "-t", tmp_path / "indexed.vcf.gz")
        bcftools("view", "-Ob", "-o", tmp_path / "b.bcf", tmp_path / "indexed.vcf.gz")
        binary = vt.GenotypeFiles(vcf=tmp_path / "b.bcf").open()
        assert_frame_equal(binary.variants, genotypes.variants)
        np.testing.assert_allclose(binary.read(), genotypes.read(), atol=1e-6)


def test_dosage_scan_and_info_match_plink2(examples, plink2, tmp_path):
    prefix = examples / "pgen/example_dosage"
    pheno = noise(vt.GenotypeFiles(pfile=prefix).open(), tmp_path / "y.tsv")
    plink2("--pfile", prefix, "--pheno", pheno, *GLM, "cols=+machr2", "--out", tmp_path / "p")
    ours = vt.scan(prefix, pheno)
    theirs = read_glm(tmp_path / "p.y.glm.linear")
    assert_like_plink(ours, theirs)
    np.testing.assert_allclose(ours["INFO"], theirs["MACH_R2"].cast(float), rtol=1e-5)


def exported_alleles(vcf):
    """BP, A1 and A2 of each alternative allele in PLINK's export, with everyone's dosage."""
    records = [line.split("\t") for line in vcf.read_text().splitlines() if line[0] != "#"]
    for _, position, _, reference, alts, _, _, _, _, *cells in records:
        for number, alt in enumerate(alts.split(","), 1):
            if "," in alts:
                calls = [cell[:3].replace("|", "/").split("/") for cell in cells]
                dosages = [np.nan if "." in call else call.count(str(number)) for call in calls]
            else:
                texts = [cell.partition(":")[2] for cell in cells]
                dosages = [np.nan if text in ("", ".") else float(text) for text in texts]
            yield (int(position), alt, reference), dosages
