"""Filters of samples and variants."""

import numpy as np
import pytest
import veritrait as vt
from oracles import random_calls

FILES = {
    "mice": ("--bfile", "mice/mice", ".bed"),
    "ploidy": ("--pfile", "pgen/all_ploidy", ".pgen", "vzs"),
    "dosages": ("--pfile", "pgen/example_dosage", ".pgen"),
    "gaps": ("--vcf", "vcf/sample2.vcf.gz", ""),
}


@pytest.mark.parametrize(
    ("files", "name", "value"),
    [
        ("mice", "maf", 0.2),
        ("mice", "hwe", 1e-4),
        ("ploidy", "maf", 0.01),
        ("ploidy", "mac", 5),
        ("ploidy", "hwe", 1e-3),
        ("dosages", "maf", 0.3),
        ("dosages", "hwe", 0.2),
        ("dosages", "min_info", 0.9),
        ("gaps", "geno", 0.1),
    ],
)
def test_filters_keep_what_plink2_keeps(examples, plink2, tmp_path, notes, files, name, value):
    flag, stem, suffix, *modifiers = FILES[files]
    genotypes = vt.GenotypeFiles(**{flag[2:]: examples / f"{stem}{suffix}"}).open()
    option = ["--mach-r2-filter", value, 99] if name == "min_info" else [f"--{name}", value]
    plink2(
        flag,
        examples / stem,
        *modifiers,
        *option,
        "--make-just-pvar",
        "cols=",
        "--out",
        tmp_path / "p",
    )
    rows = [
        line.split("\t")
        for line in (tmp_path / "p.pvar").read_text().splitlines()
        if line[0] != "#"
    ]
    expected = [(int(row[1]), row[2], alt) for row in rows for alt in row[4].split(",")]
    trait = np.random.default_rng(0).normal(size=len(genotypes.samples))
    ours = vt.scan(genotypes, trait, filters=vt.Filters(**{name: value}))
    # PLINK filters a multiallelic site as a whole, and we each of its alleles.
    sites = genotypes.variants.select("CHR", "BP", "SNP")
    split = set(sites.filter(sites.is_duplicated())["BP"]) if name != "geno" else set()
    kept = [row for row in ours.select("BP", "SNP", "A1").rows() if row[0] not in split]
    assert kept == [row for row in expected if row[0] not in split]
    dropped = len(genotypes.variants) - len(ours)
    assert dropped
    assert f"Dropped {dropped:,} variants failing --{name.replace('_', '-')}" in notes.text


def test_sample_and_variant_lists_match_plink2(examples, plink2, tmp_path):
    folder = examples / "regenie"
    lists = {"remove": folder / "fid_iid_to_remove.txt", "exclude": folder / "snplist_rm.txt"}
    flags = [word for name, path in lists.items() for word in (f"--{name}", path)]
    plink2("--bfile", folder / "example", *flags, "--make-bed", "--out", tmp_path / "p")
    ours = vt.scan(folder / "example.bed", folder / "phenotype.txt", filters=vt.Filters(**lists))
    theirs = vt.scan(tmp_path / "p", folder / "phenotype.txt")
    assert ours.select("SNP", "N").equals(theirs.select("SNP", "N"))
    np.testing.assert_allclose(ours["BETA"], theirs["BETA"], atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "3\n5\n",
        "f 3\nf 5",
        "#FID\tIID\r\nf\t3\r\nf\t5\r\n",
        "eid\n3\n5\n5\n",
        '"IID","x"\n"3",1\n"5",2\n',
    ],
)
def test_a_list_has_one_or_two_columns_and_may_have_a_header(tmp_path, text):
    (tmp_path / "ids").write_text(text)
    rng = np.random.default_rng(0)
    genotypes = random_calls(rng, 20, 1)
    trait = rng.normal(size=20)
    assert vt.scan(genotypes, trait, filters=vt.Filters(keep=tmp_path / "ids"))["N"][0] == 2
    assert vt.scan(genotypes, trait, filters=vt.Filters(remove=tmp_path / "ids"))["N"][0] == 18


def test_filters_that_leave_nothing(tmp_path):
    rng = np.random.default_rng(0)
    genotypes = random_calls(rng, 20, 3)
    trait = rng.normal(size=20)
    with pytest.raises(vt.InputError, match="no samples are left"):
        vt.scan(genotypes, trait, filters=vt.Filters(keep=["nobody"]))
    with pytest.raises(vt.InputError, match="no variants are left"):
        vt.scan(genotypes, trait, filters=vt.Filters(chr="2"))
    vt.scan(genotypes, trait, filters=vt.Filters(mac=100), out=tmp_path / "o")
    assert len((tmp_path / "o.V1.tsv").read_text().splitlines()) == 1
