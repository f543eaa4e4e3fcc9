"""MR inputs that come from different sources, or hold several analyses."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from studies import plain, study, write

STUDY = study().with_columns(A1="ALT", A2="REF")
CALLS = np.random.default_rng(0).binomial(2, 0.3, (60, len(STUDY)))
CLUMPING = vt.Clumping(kb=1)


def instruments(slope, **labels):
    columns = {
        "SNP": "SNP",
        "effect_allele.exposure": "ALT",
        "other_allele.exposure": "REF",
        "effect_allele.outcome": "ALT",
        "other_allele.outcome": "REF",
        "beta.exposure": "BETA",
        "se.exposure": "SE",
        "beta.outcome": slope * pl.col("BETA"),
        "se.outcome": "SE",
    }
    return STUDY.select(**columns, **{name: pl.lit(value) for name, value in labels.items()})


def ivw(table):
    return table.filter(METHOD="ivw")


def test_each_pair_of_traits_has_its_own_estimate():
    slopes = {("a", "x"): 0.5, ("b", "x"): -0.3, ("a", "y"): 2.0}
    tables = [
        instruments(slope, exposure=x, **{"id.outcome": y}) for (x, y), slope in slopes.items()
    ]
    found = ivw(vt.mr(harmonised=pl.concat(tables)))
    assert found.select("EXPOSURE", "OUTCOME").rows() == list(slopes)
    np.testing.assert_allclose(found["BETA"], list(slopes.values()))


def test_two_studies_of_one_trait_are_kept_apart():
    tables = [instruments(at, exposure="LDL", **{"id.exposure": f"s{at}"}) for at in (1, 2)]
    assert ivw(vt.mr(harmonised=pl.concat(tables)))["EXPOSURE"].to_list() == ["LDL s1", "LDL s2"]
    unlabelled = pl.concat(tables).rename({"id.exposure": "batch"})
    with pytest.raises(vt.InputError, match="'batch'"):
        vt.mr(harmonised=unlabelled)


def test_swapped_alleles_and_repeats_change_nothing():
    table = instruments(0.5)
    swapped = table[::2].with_columns(
        -pl.col("beta.outcome"),
        pl.col("other_allele.outcome").alias("effect_allele.outcome"),
        pl.col("effect_allele.outcome").alias("other_allele.outcome"),
    )
    found = ivw(vt.mr(harmonised=pl.concat([swapped, table[1::2], swapped[:3]])))
    assert found.select("BETA", "INSTRUMENTS").row(0) == pytest.approx((0.5, len(STUDY)))


def estimate(exposure, outcome, **fields):
    genotypes = vt.from_array(CALLS, variants=STUDY["CHR", "BP", "SNP", "A1", "A2"])
    files = {"exposure_stats": exposure, "outcome_stats": outcome}
    return ivw(vt.mr(genotypes, **files, fields=fields, clumping=CLUMPING, threads=1))


def test_a_field_applies_to_the_files_that_have_its_column(tmp_path):
    exposure = write(tmp_path / "x.tsv", STUDY, "SNP=$SNP A1=$REF A2=$ALT mine=$BETA SE=$SE")
    outcome = write(tmp_path / "y.tsv", STUDY, "SNP=$SNP A1=$ALT A2=$REF AF1=$EAF its=$BETA SE=$SE")
    found = estimate(exposure, outcome, BETA="mine,its", **{"x.tsv:A1": "A2"})
    assert found["BETA"][0] == pytest.approx(1)
    with pytest.raises(vt.InputError, match=r"would reverse the effects of .*y\.tsv"):
        estimate(exposure, outcome, BETA="mine,its", A1="A2")
    with pytest.raises(vt.InputError, match="column 'typo'"):
        estimate(exposure, outcome, BETA="mine,its", P="typo")


def test_each_lost_instrument_is_given_its_true_reason(notes):
    exposure = plain(study()).sort("P")
    exposure[0, "A1"], exposure[0, "A2"] = "A", "T"
    outcome = exposure.drop("EAF")
    outcome[1, "A2"] = "N"
    estimate(exposure, outcome.filter(pl.int_range(pl.len()) != 2))
    for reason in ["A/T and C/G", "variants whose alleles differ", "significant variants that"]:
        assert f"Dropped 1 {reason}" in notes.text
