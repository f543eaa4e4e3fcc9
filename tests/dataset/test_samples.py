"""Matching a table's rows to the genotyped."""

import numpy as np
import polars as pl
import veritrait as vt
from people import AGE, CALLS, SIZE, Y, scan, table_of
from polars.testing import assert_frame_equal


def test_matches_and_drops_are_counted(notes):
    scan(table_of(Y)[10:].with_columns(pl.Series("age", AGE[10:]).scatter([0, 1], None)))
    assert "70 of its 70 samples matched the 80" in notes.text
    assert "10 samples without a row" in notes.text
    assert "12 samples without every" in notes.text


def test_repeated_iids_are_told_apart_by_family():
    people = pl.DataFrame({"FID": np.arange(SIZE) // 2, "IID": np.arange(SIZE) % 2})
    genotypes = vt.from_array(CALLS, samples=people)
    assert_frame_equal(
        vt.scan(genotypes, people.with_columns(V1=Y).reverse()), vt.scan(genotypes, Y)
    )


def test_sexes_that_were_saved_as_floats_are_known():
    samples = pl.DataFrame({"IID": ["a", "b", "c"], "SEX": [1.0, 2.0, None]})
    assert vt.from_array(np.ones((3, 1)), samples=samples).samples["SEX"].to_list() == [1, 2, 0]
