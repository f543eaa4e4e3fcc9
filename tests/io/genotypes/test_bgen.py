"""BGEN files against known answers and another reader."""

import gzip
import shutil

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from bgen import BgenReader
from polars.testing import assert_frame_equal
from scans import noise


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("1bits", 1),
        ("8bits", 2**-8),
        ("10bits", 2**-10),
        ("16bits", 2**-16),
        ("16bits.zstd", 2**-16),
        ("32bits", 0),
        ("v11", 2**-15),
    ],
)
def test_bgen_matches_the_gen_file_and_the_bgen_library(examples, name, step):
    path = examples / f"bgen/example.{name}.bgen"
    sample = examples / "bgen/example.sample"
    genotypes = vt.GenotypeFiles(bgen=path, sample=sample).open()
    dosages = genotypes.read().T
    lines = gzip.decompress((examples / "bgen/example.gen.gz").read_bytes()).decode().splitlines()
    rows = {row[2]: row for row in map(str.split, lines)}
    for variant, ours in zip(genotypes.variants.iter_rows(named=True), dosages, strict=True):
        row = rows[variant["SNP"]]
        assert [variant[key] for key in ("CHR", "BP", "A2", "A1")] == ["1", int(row[3]), *row[4:6]]
        p = np.array(row[6:], float).reshape(-1, 3)
        known = np.where(p.sum(axis=1) > 0, p @ [0, 1, 2], np.nan)
        np.testing.assert_allclose(ours, known, atol=2 * step + 1e-4)
    with BgenReader(path, sample, delay_parsing=True) as reader:
        p = np.array([variant.probabilities for variant in reader], float)
    np.testing.assert_allclose(dosages, p @ [0, 1, 2] / p.sum(axis=2), atol=1e-6)


def test_bgen_with_any_ploidy_and_many_alleles_matches_its_vcf(examples):
    genotypes = vt.GenotypeFiles(bgen=examples / "bgen/complex.bgen").open()
    expected = []
    alleles = []
    for line in (examples / "bgen/complex.vcf").read_text().splitlines()[5:]:
        fields = line.split("\t")
        calls = [cell.split(":")[0].replace("|", "/").split("/") for cell in fields[9:]]
        for number, alt in enumerate(fields[4].split(","), 1):
            expected.append([2 * call.count(str(number)) / len(call) for call in calls])
            alleles.append(alt)
    assert genotypes.variants["A1"].to_list() == alleles
    np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-7)


def test_phased_bgen_matches_its_haplotypes(examples):
    haplotypes = np.loadtxt(examples / "bgen/haplotypes.haps", usecols=range(6, 14))
    genotypes = vt.GenotypeFiles(bgen=examples / "bgen/haplotypes.bgen").open()
    np.testing.assert_array_equal(genotypes.read().T, haplotypes[:, ::2] + haplotypes[:, 1::2])


def test_a_bgi_index_gives_the_same_region_and_a_stale_one_is_ignored(examples, tmp_path, notes):
    indexed = examples / "bgen/example.8bits.bgen"
    pheno = noise(vt.GenotypeFiles(bgen=indexed).open(), tmp_path / "y.tsv")
    region = vt.Filters(chr="chr1", from_bp=5000, to_bp=20000)
    expected = vt.scan(indexed, pheno).filter(pl.col("BP").is_between(5000, 20000))
    assert_frame_equal(vt.scan(indexed, pheno, filters=region), expected)
    assert "does not fit" not in notes.text
    shutil.copy(examples / "bgen/example.16bits.bgen", tmp_path / "other.bgen")
    shutil.copy(f"{indexed}.bgi", tmp_path / "other.bgen.bgi")
    assert set(vt.scan(tmp_path / "other.bgen", pheno, filters=region)["SNP"]) == set(
        expected["SNP"]
    )
    assert "does not fit" in notes.text


def test_withdrawn_samples_are_dropped(examples, tmp_path, notes):
    bgen = examples / "bgen/example.8bits.bgen"
    lines = (examples / "bgen/example.sample").read_text().splitlines()
    (tmp_path / "w.sample").write_text("\n".join([*lines[:2], "-1", "-2", *lines[4:]]))
    files = vt.GenotypeFiles(bgen=bgen, sample=tmp_path / "w.sample")
    assert vt.scan(files, noise(files.open(), tmp_path / "y.tsv"))["N"].max() == 498
    assert "2 samples that have withdrawn" in notes.text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:1] + rows[2:], "line of types"),
        (lambda rows: [*rows[:5], ["s9", "s9"], *rows[6:]], "line 6: 2 fields"),
        (lambda rows: [*rows[:5], ["s9", "", "0"], *rows[6:]], "no ID"),
    ],
)
def test_a_damaged_sample_file_is_refused(examples, tmp_path, edit, message):
    rows = [["ID_1", "ID_2", "missing"], ["0"] * 3]
    rows += [[f"p{at}", f"p{at}", "0"] for at in range(500)]
    (tmp_path / "d.sample").write_text("".join("\t".join(row) + "\n" for row in edit(rows)))
    files = vt.GenotypeFiles(
        bgen=examples / "bgen/example.8bits.bgen", sample=tmp_path / "d.sample"
    )
    with pytest.raises(vt.InputError, match=message):
        files.open()
