"""Which label is the case, and which labels a record may show."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from people import GENOTYPES, SIZE, Y, scan, table_of
from polars.testing import assert_frame_equal
from veritrait.io import names

IS_CASE = (Y > 5).astype(int)


def labelled(control, case):
    return table_of([case if flag else control for flag in IS_CASE])


@pytest.mark.parametrize("declared", ["", "y"])
@pytest.mark.parametrize(
    "pair",
    [
        ("unaffected", "affected"),
        ("Controls", "Cases"),
        ("CONTROL", "cases"),
        ("healthy", "Patients"),
        ("negative", "positive"),
        ("F", "T"),
    ],
)
def test_a_known_pair_gives_the_effect_on_the_case(pair, declared):
    found = scan(labelled(*pair), columns=vt.Columns(binary=declared))
    assert_frame_equal(found, scan(table_of(IS_CASE)))


@pytest.mark.parametrize("pair", [("well", "ill"), ("Alive", "Dead"), ("aa", "AA")])
def test_an_unknown_pair_needs_its_case_named(pair):
    table = labelled(*pair)
    with pytest.raises(vt.InputError, match="--case-label 'y=LABEL'"):
        scan(table, pheno_name=None, columns=vt.Columns(binary="y"))
    with pytest.raises(vt.InputError, match="no 'other'"):
        scan(table, columns=vt.Columns(case_label="y=other"))
    for label, flags in zip(pair, [1 - IS_CASE, IS_CASE], strict=True):
        found = scan(table, columns=vt.Columns(case_label=f"y={label}"))
        assert_frame_equal(found, scan(table_of(flags)))


def test_one_may_be_named_as_the_case_of_one_and_two():
    found = scan(labelled(2, 1), columns=vt.Columns(case_label="y=1"))
    assert_frame_equal(found, scan(table_of(IS_CASE)))


def test_a_covariate_needs_no_case():
    table = table_of(Y).with_columns(sex=pl.Series(["F", "M"] * (SIZE // 2)))
    declared = scan(table, covar_name="sex", columns=vt.Columns(binary="sex"))
    assert_frame_equal(declared, scan(table, covar_name="sex"))


def test_a_record_names_no_level_that_few_hold(tmp_path, notes):
    mothers = ["common"] * 40 + ["usual"] * 25 + ["MUM1"] * 8 + ["MUM2"] * 7
    table = table_of(Y).with_columns(
        mother=pl.Series(mothers),
        father=pl.Series(mothers),
        sire=pl.Series(np.where(np.arange(SIZE) < 3, 7654321, 1234567)),
    )
    settings = vt.Columns(binary="sire")
    vt.scan(GENOTYPES, table, covar_name="mother-sire", columns=settings, out=tmp_path / "s")
    shared = (tmp_path / "s.scan.json").read_text() + notes.text
    assert "father=(rare 1), father=(rare 2), father=usual" in shared
    assert "MUM" not in shared and "7654" not in shared.replace(".", "")


def test_a_glob_is_matched_once_for_each_column(monkeypatch):
    table = table_of(Y).with_columns(pl.col("y").alias(f"y{at}") for at in range(100))
    tried = []
    monkeypatch.setattr(names.fnmatch, "fnmatchcase", lambda x, _: tried.append(x) or x[0] == "y")
    found = scan(table, pheno_name=None, columns=vt.Columns(quantitative="y*", missing_code="y*=0"))
    assert found["TRAIT"].n_unique() == 101 and len(tried) < table.width**2 / 5
