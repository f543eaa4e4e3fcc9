"""Rows that look like one variant and are not, and the reverse."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from studies import plain, study

STUDY = study(120)


def with_indel(table, ref, alt, eaf=None, name="rs999"):
    changes = {"SNP": pl.lit(name), "REF": pl.lit(ref), "ALT": pl.lit(alt), "BP": 7, "EAF": eaf}
    return pl.concat([table, table[:1].with_columns(**changes)], how="vertical_relaxed")


def kept(stats, reference):
    return 7 in vt.harmonise(stats, plain(reference))["BP"]


def test_an_insertion_is_not_the_deletion():
    few = STUDY[:3]
    assert kept(with_indel(few, "A", "AT"), with_indel(few, "A", "AT"))
    # A column says which is REF, or the ID does, or a hundred SNPs do.
    assert not kept(with_indel(few, "A", "AT"), with_indel(few, "AT", "A"))
    assert not kept(plain(with_indel(few, "A", "AT", name="1:7:A:AT")), with_indel(few, "AT", "A"))
    assert not kept(plain(with_indel(STUDY, "A", "AT")), with_indel(STUDY, "AT", "A"))
    assert kept(plain(with_indel(few, "A", "AT")), with_indel(few, "AT", "A"))


def test_a_ref_that_the_snps_belie_leaves_frequency_to_tell():
    turned = pl.concat([STUDY[::2], STUDY[1::2].with_columns(REF="ALT", ALT="REF")])
    assert kept(with_indel(turned, "A", "AT", 0.9), with_indel(STUDY, "AT", "A", 0.1))
    assert not kept(with_indel(turned, "A", "AT", 0.1), with_indel(STUDY, "AT", "A", 0.1))


def test_an_effect_for_ref_finds_its_own_indel_of_the_two():
    both = with_indel(with_indel(STUDY, "A", "AT", name="."), "AT", "A", name=".")
    stats = with_indel(STUDY, "A", "AT", name=".").with_columns(A1="REF")
    row = vt.harmonise(stats, plain(both)).filter(BP=7).select("A2", "A1", "BETA").rows()
    assert row == [("A", "AT", -STUDY["BETA"][0])]


@pytest.mark.parametrize("name", ["rs0,{}", "{};rs0", "{}:A:G", "1:5_A/G_{}"])
def test_any_rsid_in_a_name_matches_on_another_build(name):
    moved = STUDY.with_columns(pl.col("BP") + 1, SNP=pl.format(name, "SNP"))
    assert vt.harmonise(moved, plain(STUDY))["BETA"].equals(STUDY["BETA"])
    assert vt.harmonise(plain(STUDY), moved)["BETA"].equals(STUDY["BETA"])


def test_positions_are_not_trusted_when_the_ids_show_another_build():
    moved = STUDY.with_columns(pl.col("BP") + 1)
    by_chance = STUDY[:1].with_columns(SNP=pl.lit("rs5000"))
    assert len(vt.harmonise(pl.concat([by_chance, moved[1:]]), plain(STUDY))) == len(STUDY) - 1


def test_x_and_its_pseudo_autosomal_region_match():
    stats = STUDY.drop("SNP").with_columns(CHR=pl.lit("X"))
    assert len(vt.harmonise(stats, plain(STUDY).with_columns(CHR=pl.lit("PAR1")))) == len(STUDY)


def test_a_few_matches_by_chance_make_no_loci():
    calls = np.random.default_rng(0).binomial(2, 0.3, (50, len(STUDY)))
    genotypes = vt.from_array(calls, variants=plain(STUDY)["CHR", "BP", "SNP", "A1", "A2"])
    moved = STUDY.drop("SNP").with_columns(pl.col("BP") + (pl.int_range(pl.len()) > 1))
    with pytest.raises(vt.InputError, match=r"only 2 of 120 .* lower --min-overlap"):
        vt.clump(genotypes, moved)
    assert len(vt.clump(genotypes, moved, clumping=vt.Clumping(p1=1), min_overlap=0)) == 2
    elsewhere = study(5000).with_columns(CHR=pl.lit("2")).drop("SNP")
    genome = pl.concat([STUDY[:2].drop("SNP"), elsewhere])
    assert len(vt.clump(genotypes, genome, clumping=vt.Clumping(p1=1))) == 2
