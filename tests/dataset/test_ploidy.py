"""Pseudo-autosomal regions, and other species' chromosomes."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from polars.testing import assert_frame_equal
from vcfs import calls, write_vcf

PEOPLE = 200
MALE = np.arange(PEOPLE) % 2 == 0
MALES = set(np.flatnonzero(MALE))
TRAIT = np.random.default_rng(0).normal(size=PEOPLE) + MALE
SAMPLES = pl.DataFrame({"IID": [f"s{at}" for at in range(PEOPLE)], "SEX": np.where(MALE, 1, 2)})
BUILDS = {
    "b37": {100_000: 2, 2_699_000: 2, 2_750_000: 1, 80_000_000: 1, 155_000_000: 2},
    "b38": {100_000: 2, 2_750_000: 2, 80_000_000: 1, 155_000_000: 1, 155_800_000: 2},
}
"""A male's copies at some positions of X."""


def draw(copies):
    """Variants by people."""
    alleles = np.random.default_rng(1).random((len(copies), PEOPLE, 2)) < 0.3
    single = MALE & (np.array(list(copies))[:, None] == 1)
    return np.where(single, 2 * alleles[:, :, 0], alleles.sum(axis=2))


def x_records(copies, written_haploid):
    for (position, count), row in zip(copies.items(), draw(copies.values()), strict=True):
        yield "chrX", position, "GT", calls(row, MALES if written_haploid and count == 1 else ())


def scan(genotypes, **options):
    return vt.scan(genotypes, TRAIT, threads=1, **options)


@pytest.mark.parametrize("build", BUILDS)
def test_pseudoautosomal_variants_match_plinks_split_par_in_every_format(tmp_path, plink2, build):
    SAMPLES.rename({"IID": "#IID"}).write_csv(tmp_path / "sex.psam", separator="\t")
    haploid = write_vcf(tmp_path / "haploid.vcf", *x_records(BUILDS[build], True))
    diploid = write_vcf(tmp_path / "diploid.vcf", *x_records(BUILDS[build], False))
    inputs = ["--vcf", diploid, "--psam", tmp_path / "sex.psam"]
    plink2(*inputs, "--make-bed", "--out", tmp_path / "x")
    plink2(*inputs, "--split-par", build, "--make-pgen", "--out", tmp_path / "split")
    plink2("--pfile", tmp_path / "split", "--freq", "--out", tmp_path / "split")
    expected = scan(tmp_path / "split").with_columns(CHR=pl.lit("X"))
    frequencies = pl.read_csv(tmp_path / "split.afreq", separator="\t")["ALT_FREQS"]
    np.testing.assert_allclose(expected["EAF"], frequencies, atol=1e-6)
    with_sex = vt.GenotypeFiles(vcf=diploid, update_sex=tmp_path / "sex.psam")
    for genotypes in (haploid, with_sex, tmp_path / "x"):
        assert_frame_equal(scan(genotypes), expected)
    assert_frame_equal(scan(haploid, filters=vt.Filters(to_bp=200_000)), expected.head(1))


def test_the_calls_show_another_species_pseudoautosomal_region(tmp_path):
    copies = {100_000: 1, 90_000_000: 1, 170_000_000: 2}
    table = scan(write_vcf(tmp_path / "x.vcf", *x_records(copies, True)))
    counts = draw(copies.values())
    weights = np.where(MALE, 1, 2)
    expected = [*(counts[:2] @ weights / weights.sum() / 2), counts[2].mean() / 2]
    np.testing.assert_allclose(table["EAF"], expected)


def species(names, chr_set=(), copies=None):
    variants = pl.DataFrame({"CHR": names, "BP": 5_000_000, "SNP": ".", "A1": "G", "A2": "A"})
    counts = draw(copies or [2] * len(names)).T
    return vt.from_array(counts, samples=SAMPLES, variants=variants, chr_set=chr_set)


def test_a_chromosome_set_makes_numbers_past_22_autosomes():
    names = ["23", "24", "25", "26", "27", "30"]
    table = scan(species(names, "26 no-xy", [2, 2, 2, 2, 1, 1]))
    assert table["CHR"].to_list() == [*names[:4], "X", "MT"]
    assert_frame_equal(table.head(4).drop("CHR"), scan(species(["1"] * 4)).drop("CHR"))
    sheep = species(["23", "X"], 26)
    for choice, name in [("23", "23"), ("27", "X"), ("X", "X")]:
        assert scan(sheep, filters=vt.Filters(chr=choice))["CHR"].to_list() == [name]


def test_effects_in_a_haploid_species_are_for_one_copy():
    counts = 2 * (draw([2]).T > 0)
    table = scan(vt.from_array(counts, chr_set=-5))
    assert table["BETA"][0] == pytest.approx(np.polyfit(counts[:, 0] / 2, TRAIT, 1)[0])


@pytest.mark.parametrize("number", ["23", "24", "26"])
def test_a_diploid_chromosome_is_not_taken_for_x_y_or_mt_by_its_number(number):
    with pytest.raises(vt.InputError, match=f"chromosome {number} would be .* --chr-set"):
        scan(species([number]))


@pytest.mark.parametrize(
    ("name", "chr_set", "message"),
    [
        ("31", 26, "which --chr-set 26 lacks"),
        ("Y", "26,no-y", "26 no-y lacks"),
        ("1", "sheep", "give the number"),
    ],
)
def test_a_wrong_chromosome_set_is_refused(name, chr_set, message):
    with pytest.raises(vt.InputError, match=message):
        species([name], chr_set)


def test_the_set_that_plink_declares_is_used(tmp_path, plink2):
    source = write_vcf(tmp_path / "z.vcf", ("24", 5, "GT", calls(draw([2])[0])))
    exports = ["--make-pgen", "--export", "vcf", "--out", tmp_path / "fish"]
    plink2("--vcf", source, "--chr-set", "25", "no-xy", *exports)
    expected = scan(vt.GenotypeFiles(vcf=source, chr_set="25"))
    assert expected["CHR"].to_list() == ["24"]
    for genotypes in (tmp_path / "fish", tmp_path / "fish.vcf"):
        assert_frame_equal(scan(genotypes), expected)
    with pytest.raises(vt.InputError, match="declares the chromosome set 25 no-xy, not 26"):
        scan(vt.GenotypeFiles(pfile=tmp_path / "fish", chr_set="26"))


@pytest.mark.parametrize(
    "headings",
    [
        "CHR BP A1 A2 BETA P",
        "chromosome base_pair_location effect_allele other_allele beta p_value",
    ],
)
def test_the_set_reaches_statistics_that_are_matched_by_position(headings):
    names = ["23", "25", "26", "X"]
    sheep = species(names, 26)
    effects = [0.1, 0.2, 0.3, 0.4]
    rows = [
        (name, 5_000_000, "G", "A", beta, 1e-9) for name, beta in zip(names, effects, strict=True)
    ]
    stats = pl.DataFrame(rows, headings.split(), orient="row")
    assert sorted(vt.clump(sheep, stats, threads=1)["CHR"]) == names
    scores = vt.score(sheep, weights=stats, threads=1)["SCORE"]
    np.testing.assert_allclose(scores, sheep.read() @ effects)
