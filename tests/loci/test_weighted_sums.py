"""Weights that are not simply additive, and variants that cannot be scored."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from studies import plain, study, write

STUDY = study(8)
CALLS = np.random.default_rng(1).binomial(2, 0.5, (30, 8)).astype(float)
BETA = STUDY["BETA"].to_numpy()
PGS = STUDY.select(rsID="SNP", effect_allele="ALT", other_allele="REF", effect_weight="BETA")


def scores(weights, calls=CALLS, **options):
    genotypes = vt.from_array(calls, variants=plain(STUDY)["CHR", "BP", "SNP", "A1", "A2"])
    return vt.score(genotypes, weights=weights, threads=1, **options)["SCORE"].to_numpy()


def for_ref(weights):
    return weights.with_columns(effect_allele="other_allele", other_allele="effect_allele")


@pytest.mark.parametrize(
    ("columns", "terms"),
    [
        ({"is_dominant": True, "is_recessive": False}, [0, 1, 1]),
        ({"is_recessive": pl.lit("TRUE")}, [0, 0, 1]),
        ({"effect_type": pl.lit("dominant")}, [0, 1, 1]),
    ],
)
def test_each_model_is_scored_for_either_allele(columns, terms):
    weights = PGS.with_columns(**columns)
    np.testing.assert_allclose(scores(weights), np.take(terms, CALLS.astype(int)) @ BETA)
    np.testing.assert_allclose(
        scores(for_ref(weights)), np.take(terms, 2 - CALLS.astype(int)) @ BETA
    )


def test_weights_for_each_genotype_take_their_mean_where_a_call_is_missing():
    by_copies = {"dosage_0_weight": 0.5, "dosage_1_weight": 2.0, "dosage_2_weight": -1.0}
    weights = PGS[:1].drop("effect_weight").with_columns(**by_copies)
    expected = np.take(list(by_copies.values()), CALLS[:, 0].astype(int))
    expected[0] = expected[1:].mean()
    calls = CALLS.copy()
    calls[0, 0] = np.nan
    np.testing.assert_allclose(scores(weights, calls), expected)


def test_a_site_may_have_several_weights():
    weights = pl.concat(
        [PGS, for_ref(PGS[:2]), PGS[2:3].with_columns(is_recessive=True), PGS[:1]], how="diagonal"
    )
    extra = (2 - CALLS[:, :2]) @ BETA[:2] + (CALLS[:, 2] == 2) * BETA[2]
    np.testing.assert_allclose(scores(weights), CALLS @ BETA + extra)


@pytest.mark.parametrize("name", ["is_haplotype", "is_interaction", "inclusion_criteria"])
def test_weights_that_span_variants_are_refused_by_name(name):
    with pytest.raises(vt.InputError, match=f"'{name}' marks 8 rows"):
        scores(PGS.with_columns(pl.lit("True").alias(name)))


def test_odds_ratios_are_not_summed_as_they_are(tmp_path):
    columns = "rsID=$SNP effect_allele=$ALT effect_weight=$OR"
    with pytest.raises(vt.InputError, match="--field OR=effect_weight"):
        scores(write(tmp_path / "w", STUDY, columns, above="#weight_type=NR\n"))
    stated = write(tmp_path / "w", STUDY, columns, above="#weight_type=OR\n")
    np.testing.assert_allclose(scores(stated), CALLS @ BETA)


def test_a_variant_without_calls_adds_nothing_whichever_allele_has_the_effect(notes):
    calls = CALLS.copy()
    calls[:, 0] = np.nan
    calls[:, 1] = 0
    np.testing.assert_allclose(scores(PGS, calls), calls[:, 1:] @ BETA[1:])
    np.testing.assert_allclose(scores(for_ref(PGS), calls), (2 - calls[:, 1:]) @ BETA[1:])
    assert "Dropped 1 variants without any call" in notes.text


def test_a_score_needs_most_of_its_variants():
    calls = np.where(np.arange(8) < 5, np.nan, CALLS)
    absent = PGS.with_columns(rsID=pl.Series([*"abcde", *STUDY["SNP"][5:]]))
    for weights, genotypes in [(absent, CALLS), (PGS, calls)]:
        with pytest.raises(vt.InputError, match=r"only 3 of the 8 .*--min-overlap"):
            scores(weights, genotypes)
        with pytest.warns(vt.InputWarning, match="only 3 of the 8"):
            found = scores(weights, genotypes, min_overlap=0.3)
        np.testing.assert_allclose(found, CALLS[:, 5:] @ BETA[5:])


def test_only_the_chosen_chromosomes_count_towards_the_overlap():
    elsewhere = study().with_columns(CHR=pl.lit("2"), SNP="x" + pl.col("SNP"))
    weights = plain(pl.concat([STUDY, elsewhere]))
    np.testing.assert_allclose(scores(weights, filters=vt.Filters(chr="1")), CALLS @ BETA)


def test_weights_that_were_not_lifted_over_count_as_lost():
    place = pl.when(pl.int_range(8) < 3).then("BP")
    weights = STUDY.select(effect_allele="ALT", effect_weight="BETA", hm_chr="CHR", hm_pos=place)
    with pytest.raises(vt.InputError, match="only 3 of the 8"):
        scores(weights.with_columns(chr_name=pl.lit("1"), chr_position=STUDY["BP"]))


def test_chromosomes_are_numbered_as_in_the_genotypes_species():
    sheep = plain(STUDY).with_columns(CHR=pl.Series([*"1122", "23", "24", "25", "26"]))
    genotypes = vt.from_array(CALLS, variants=sheep["CHR", "BP", "SNP", "A1", "A2"], chr_set=26)
    weights = sheep.drop("SNP").rename({"CHR": "chromosome", "BP": "base_pair_location"})
    np.testing.assert_allclose(vt.score(genotypes, weights=weights)["SCORE"], CALLS @ BETA)
    assert set(vt.clump(genotypes, weights, clumping=vt.Clumping(p1=1))["CHR"]) == set(sheep["CHR"])
    assert vt.pool([sheep, sheep])["CHR"].equals(sheep["CHR"])
    three = {"intercepts": [0.5, 0, 0], "chr_set": 26}
    assert vt.correct(sheep, sheep, sheep, **three)["CHR"].equals(sheep["CHR"])


@pytest.mark.parametrize("gap", [None, np.inf])
def test_a_row_without_a_weight_is_counted(notes, gap):
    weights = PGS.with_columns(effect_weight=pl.Series([gap, *BETA[1:]]))
    np.testing.assert_allclose(scores(weights), CALLS[:, 1:] @ BETA[1:])
    assert "Dropped 1 rows without a weight" in notes.text
