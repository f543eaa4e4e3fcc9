import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from veritrait.runtime import pages
from veritrait.runtime.page_files import PageFiles, append_page

SCHEMA = {"text": pl.String, "float": pl.Float64, "count": pl.UInt32}
ROWS = st.tuples(st.none() | st.text(), st.none() | st.floats(), st.none() | st.integers(0, 99))


@given(st.lists(st.lists(ROWS, max_size=5), min_size=1, max_size=4), st.permutations([*SCHEMA]))
def test_any_columns_come_back_as_they_were_appended(tmp_path_factory, pieces, order):
    path = tmp_path_factory.mktemp("pages") / "rows"
    frames = [pl.DataFrame(rows, SCHEMA, orient="row") for rows in pieces]
    for frame in frames:
        append_page(path, frame)
    assert_frame_equal(PageFiles([path]).collect(order[:2]), pl.concat(frames)[order[:2]])


@pytest.mark.parametrize("rows", [[7], [7, 8], [7, 30]])
def test_a_few_rows_of_a_long_table_do_not_keep_their_page_in_memory(monkeypatch, rows):
    class OnePage(pages.Paged):
        starts = np.array([0, 100])

        def page(self, index, columns):
            return pl.DataFrame({"x": values})

    monkeypatch.setattr(pages, "HELD", 10)
    values = np.arange(100.0)
    taken = OnePage().take(np.array(rows), ["x"])["x"].to_numpy()
    assert taken.tolist() == rows
    assert not np.shares_memory(taken, values)
