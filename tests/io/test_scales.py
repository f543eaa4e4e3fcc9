"""Columns are checked against each other, and rows against the one analysis that they make."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from polars.testing import assert_frame_equal
from scipy.stats import norm, t
from studies import plain, study, write

STUDY = study()
VARIANT = "SNP=$SNP A1=$ALT A2=$REF"


def read(tmp_path, columns, table=STUDY, **fields):
    return vt.read_sumstats(write(tmp_path / "s", table, f"{VARIANT} {columns}"), fields=fields)


@pytest.mark.parametrize(
    "columns",
    [
        "BETA=$BETA SE=$SE log_p=$LN",
        "BETA=$BETA SE=$SE log_p=$LP",
        "Z=$Z logP=-$LP",
        "Z=$Z P=$LN",
        "Z=$Z P=$LP",
        "P=$P mlogp=$LN BETA=$BETA",
        "BETA=$BETA ln_p=$LN",
        "OR=$OR P=$P",
        "OR=$OR L95=$LOW U95=$HIGH",
    ],
)
def test_z_and_p_are_found_on_any_scale(tmp_path, columns):
    assert_frame_equal(read(tmp_path, columns)["Z", "P"], STUDY["Z", "P"], abs_tol=0, rel_tol=1e-5)


@pytest.mark.parametrize(
    ("columns", "role", "name"),
    [
        ("BETA=$BETA log_p=$LN", "LNP", "log_p"),
        ("BETA=$BETA SE=$SE LOG10P=$LN", "LNP", "LOG10P"),
        ("OR=$BETA SE=$SE P=$P", "BETA", "OR"),
        ("Effect=$OR SE=$SE P=$P", "OR", "Effect"),
        ("Effect=$OR P=$P", "OR", "Effect"),
        ("Effect=$OR SE=$SE", "OR", "Effect"),
        ("BETA=$BETA SE=$EAF P=$P", "SE", ""),
        ("OR=$OR SE=$OR_SE P=$P", "SE", ""),
        ("BETA=$MINUS Z=$Z OR=$OR", "OR", "OR"),
    ],
)
def test_columns_that_disagree_are_refused_with_a_way_out(tmp_path, columns, role, name):
    with pytest.raises(vt.InputError, match=f"--field {role}="):
        read(tmp_path, columns)
    stats = read(tmp_path, columns, **{role: name})
    assert_frame_equal(stats["BETA", "P"], STUDY["BETA", "P"], abs_tol=0, rel_tol=1e-5)


@pytest.mark.parametrize("columns", ["OR=$BETA SE=$SE P=$P", "OR=$BETA P=$P"])
def test_log_odds_of_risk_alleles_are_not_taken_for_odds_ratios(tmp_path, columns):
    with pytest.raises(vt.InputError, match="--field BETA=OR"):
        read(tmp_path, columns, STUDY.with_columns(pl.col("BETA").abs()))


def test_honest_differences_between_tests_pass():
    z = STUDY["Z"].abs().to_numpy()
    corrected = plain(STUDY).with_columns(P=2 * norm.sf(z / 1.2**0.5))
    floored = plain(STUDY).with_columns(pl.col("P").clip(0.05))
    few_people = plain(STUDY).with_columns(N=12, P=2 * t.sf(z, 10))
    for table in (corrected, floored, few_people):
        assert_frame_equal(vt.read_sumstats(table)["Z", "P"], table["Z", "P"])


def test_z_comes_from_whichever_was_rounded_less():
    table = plain(study(500)).drop("Z")
    exact = (table["BETA"] / table["SE"]).to_numpy()
    for rounded in [
        table.with_columns(pl.col("BETA", "SE").round(2)),
        table.with_columns(pl.col("BETA", "SE").round_sig_figs(1)),
        table.with_columns(pl.col("P").round(2)),
        table.with_columns(OR=pl.col("BETA").exp().round(2)).drop("BETA"),
    ]:
        z = vt.read_sumstats(rounded)["Z"].to_numpy()
        np.testing.assert_allclose(np.abs(z), np.abs(exact), rtol=1e-6)
        assert (z * exact > 0)[np.abs(exact) > 0.5].all()


def test_an_unsigned_z_takes_the_sign_of_the_effect():
    stats = vt.read_sumstats(plain(STUDY).with_columns(pl.col("Z").abs()))
    assert_frame_equal(stats["Z", "P"], STUDY["Z", "P"])


@pytest.mark.parametrize("heading", ["Ancestry", "sex", "phenotype", "gene", "cohort"])
def test_stacked_analyses_are_refused_by_the_column_that_tells_them_apart(heading):
    first = plain(STUDY).with_columns(pl.lit("a").alias(heading))
    second = first.with_columns(-pl.col("BETA", "Z"), pl.lit("b").alias(heading))
    with pytest.raises(vt.InputError, match=rf"'{heading}' \('a', 'b'\)"):
        vt.read_sumstats(pl.concat([first, second]))


@pytest.mark.parametrize(("heading", "value"), [("TEST", "DOM"), ("Model", "recessive")])
def test_other_tests_than_the_additive_one_are_never_mixed_in(heading, value):
    other = plain(STUDY).with_columns(-pl.col("BETA", "Z"), pl.lit(value).alias(heading))
    with pytest.raises(vt.InputError, match=f"no additive test: '{heading}'"):
        vt.read_sumstats(other)
    both = pl.concat([other, plain(STUDY).with_columns(pl.lit("additive").alias(heading))])
    assert vt.read_sumstats(both)["BETA"].equals(STUDY["BETA"])


@pytest.mark.parametrize("absent", [[], ["CHR", "BP"], ["SNP"]])
def test_repeated_rows_count_once_and_conflicting_ones_not_at_all(notes, absent):
    table = plain(STUDY).drop(absent)
    conflict = table[:1].with_columns(N=5)
    stats = vt.read_sumstats(pl.concat([table, table[5:8], conflict], how="vertical_relaxed"))
    assert stats["BETA"].equals(STUDY["BETA"][1:])
    assert "3 rows that repeat an identical row" in notes.text
    assert "2 rows that repeat a variant with other values" in notes.text


def test_a_frequency_in_percent_is_refused():
    with pytest.raises(vt.InputError, match=r"'EAF'.*not a frequency"):
        vt.read_sumstats(plain(STUDY).with_columns(pl.col("EAF") * 100))
