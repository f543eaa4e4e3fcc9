"""DS, HDS and GP in VCF and BCF files, on their writers' scales."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from vcfs import write_vcf

PEOPLE = 60
MALE = np.arange(PEOPLE) % 2 == 0
HAPLOTYPES = np.random.default_rng(0).beta(0.3, 0.3, (4, PEOPLE, 2)).round(3)
DIPLOID = HAPLOTYPES.sum(axis=2)
ON_X = np.where(MALE, 2 * HAPLOTYPES[:, :, 0], DIPLOID)


def cell(chances, fields, scale=1):
    """One sample's fields, from the chance of ALT on each of its chromosomes."""
    genotypes = np.array([1.0])
    for chance in chances:
        genotypes = np.convolve(genotypes, [1 - chance, chance])
    is_certain = (np.abs(chances - 0.5) > 0.3).all()
    values = {
        "GT": "|".join(str(round(chance)) if is_certain else "." for chance in chances),
        "DS": f"{chances.sum() * (scale if len(chances) == 1 else 1):.3f}",
        "HDS": ",".join(map(str, chances)),
        "GP": ",".join(f"{chance:.7f}" for chance in genotypes),
    }
    return ":".join(values[name] for name in fields.split(":"))


def records(chromosome, fields, haploid, scale=1):
    for at, site in enumerate(HAPLOTYPES):
        cells = [
            cell(pair[: 2 - one], fields, scale)
            for pair, one in zip(site, haploid.tolist(), strict=True)
        ]
        yield chromosome, 50_000_000 + at, fields, cells


def read(path):
    return vt.GenotypeFiles(vcf=path).open().read().T


@pytest.mark.parametrize("fields", ["HDS", "GT:HDS", "GP", "GT:GP", "GT:DS", "DS:GP", "GT:HDS:GP"])
def test_every_field_gives_the_same_dosages_as_text_and_as_bcf(tmp_path, bcftools, fields):
    nobody = np.zeros(PEOPLE, bool)
    path = write_vcf(
        tmp_path / "d.vcf",
        *records("1", fields, nobody),
        *records("chrX", fields, MALE),
        *records("MT", fields, ~nobody),
    )
    bcftools("view", "-Ob", "-o", tmp_path / "d.bcf", path)
    expected = np.vstack([DIPLOID, ON_X, 2 * HAPLOTYPES[:, :, 0]])
    for file in (path, tmp_path / "d.bcf"):
        genotypes = vt.GenotypeFiles(vcf=file).open()
        np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-5)
        assert genotypes.samples["SEX"].to_list() == np.where(MALE, 1, 2).tolist()


def test_a_haploid_ds_may_run_to_two(tmp_path):
    path = write_vcf(tmp_path / "d.vcf", *records("X", "GT:DS", MALE, scale=2))
    np.testing.assert_allclose(read(path), ON_X, atol=1e-6)


def test_an_uncalled_male_is_haploid_however_the_gap_is_written(tmp_path):
    path = write_vcf(tmp_path / "d.vcf", *records("X", "GT:DS", MALE))
    path.write_text(path.read_text().replace("\t.:", "\t./.:"))
    sexes = pl.DataFrame({"IID": [f"s{at}" for at in range(PEOPLE)], "SEX": np.where(MALE, 1, 2)})
    sexes.write_csv(tmp_path / "sex.csv")
    genotypes = vt.GenotypeFiles(vcf=path, update_sex=tmp_path / "sex.csv").open()
    np.testing.assert_allclose(genotypes.read().T, ON_X, atol=1e-6)


def test_a_lone_dot_on_an_autosome_is_only_a_missing_call(tmp_path):
    path = write_vcf(tmp_path / "d.vcf", ("1", 5, "GT:DS", [".:0.5", "0/1:1", "0/0:0.1"]))
    np.testing.assert_allclose(read(path), [[0.5, 1, 0.1]], atol=1e-6)


@pytest.mark.parametrize("mode", ["DS", "DS-force", "HDS-force", "GP"])
def test_what_plink_exports_on_x_gives_the_true_effects(tmp_path, plink2, mode):
    source = write_vcf(tmp_path / "d.vcf", *records("X", "GT:DS", MALE))
    rows = [f"s{at} {2 - male}\n" for at, male in enumerate(MALE.tolist())]
    (tmp_path / "d.psam").write_text("".join(["#IID SEX\n", *rows]))
    inputs = ["--vcf", source, "dosage=DS", "--psam", tmp_path / "d.psam"]
    plink2(*inputs, "--export", "vcf", f"vcf-dosage={mode}", "--out", tmp_path / "e")
    assert "\t.:" in (tmp_path / "e.vcf").read_text()
    trait = np.random.default_rng(1).normal(size=PEOPLE) + ON_X[0]
    table = vt.scan(tmp_path / "e.vcf", trait, threads=1)
    design = [np.column_stack([dosages, MALE, np.ones(PEOPLE)]) for dosages in ON_X]
    np.testing.assert_allclose(
        table["BETA"], [np.linalg.lstsq(x, trait)[0][0] for x in design], atol=2e-3
    )


def test_phred_scaled_probabilities_are_converted(tmp_path):
    path = write_vcf(
        tmp_path / "d.vcf", ("1", 5, "GT:GP", ["0/1:10,0.9691,10", "1/1:20,10,0.5061"])
    )
    np.testing.assert_allclose(read(path), [[1, 1.88]], atol=1e-4)


def test_hard_calls_ignore_every_dosage(tmp_path):
    path = write_vcf(tmp_path / "d.vcf", ("1", 5, "GT:HDS:GP", ["0|1:0.4,0.9:0.06,0.58,0.36"]))
    assert vt.GenotypeFiles(vcf=path, hard_calls=True).open().read().tolist() == [[1]]


def test_haploid_dosages_under_diploid_calls_are_refused(tmp_path):
    path = write_vcf(tmp_path / "d.vcf", ("X", 5, "GT:DS", ["1/1:0.98", "0/0:0.1", "1/1:1.9"]))
    with pytest.raises(vt.InputError, match=r"made diploid.*--hard-calls"):
        read(path)
