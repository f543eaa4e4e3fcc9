"""Missing codes, and the kind of each column."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_fits, least_squares
from people import AGE, CALLS, SIZE, Y, scan, table_of
from polars.testing import assert_frame_equal


def test_minus_nine_is_a_value_only_where_the_column_ranges_over_it(notes):
    def people(values, **settings):
        return scan(table_of(values), columns=vt.Columns(**settings))["N"][0]

    change = np.arange(SIZE) % 40 - 20.0
    scores = np.append(Y[1:] - 5, -9)
    assert (people(change), people(change, missing_code="y=-9")) == (SIZE, SIZE - 2)
    assert (people(scores), people(scores, missing_code="y=none")) == (SIZE - 1, SIZE)
    assert people(np.where(np.arange(SIZE) < 20, -9, 20 * (Y - 5))) == SIZE - 20
    assert "-9 is read as a value" in notes.text
    assert "-9 is read as missing" in notes.text


def test_other_codes_stop_the_scan_and_are_never_blanked_by_guess():
    table = table_of(np.append(Y[2:], [-1, -818]))
    with pytest.raises(vt.InputError, match=r"-818, -1.*--missing-code"):
        scan(table)
    assert scan(table, columns=vt.Columns(missing_code="-1,y=-818"))["N"][0] == SIZE - 2


@pytest.mark.parametrize("labels", [(1, 2), ("false", "TRUE"), ("No", "Yes"), (False, True)])
def test_binary_codings_agree(notes, labels):
    is_case = (Y > 5).astype(int)
    assert_frame_equal(scan(table_of([labels[flag] for flag in is_case])), scan(table_of(is_case)))
    assert f"with {str(labels[1]).lower()} as the case value" in notes.text


def test_zero_one_two_needs_its_type():
    values = np.arange(SIZE) % 3
    with pytest.raises(vt.InputError, match=r"--binary 'y'.*--quantitative 'y'"):
        scan(table_of(values))
    assert_fits(
        scan(table_of(values), columns=vt.Columns(quantitative="y")),
        least_squares,
        CALLS,
        values,
        AGE,
        1e-6,
    )
    expected = scan(table_of(np.where(values == 0, np.nan, values - 1)))
    assert_frame_equal(scan(table_of(values), columns=vt.Columns(binary="y")), expected)
    with pytest.raises(vt.InputError, match="no column 'z'"):
        scan(table_of(values), columns=vt.Columns(binary="z"))


@pytest.mark.parametrize("labels", [["Leeds", "Bath", "York"], [11, 14, 27]])
def test_categorical_covariates_become_indicators(labels):
    centre = np.arange(SIZE) % 3
    table = table_of(Y).with_columns(centre=pl.Series(labels).gather(centre))
    settings = vt.Columns(categorical=[] if isinstance(labels[0], str) else "cen*")
    indicators = np.column_stack([centre == 1, centre == 2])
    assert_fits(
        scan(table, covar_name="centre", columns=settings),
        least_squares,
        CALLS,
        Y,
        indicators,
        1e-6,
    )


def test_labels_that_differ_only_in_spelling_are_not_split_unnoticed():
    table = table_of(Y).with_columns(area=pl.Series(["urban", "rural"] * 39 + ["Urban", "rural"]))
    with pytest.raises(vt.InputError, match="'Urban', 'urban', which look like one"):
        scan(table, covar_name="area")
    assert scan(table, covar_name="area", columns=vt.Columns(categorical="area"))["N"][0] == SIZE
