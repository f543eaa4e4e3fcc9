"""Phenotype tables as people save them."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import veritrait as vt
import xlsxwriter
from oracles import assert_fits, least_squares
from people import AGE, CALLS, IDS, SIZE, Y, scan
from polars.testing import assert_frame_equal
from veritrait.io import text
from xopen import xopen

ROWS = [
    ["IID", "y", "age"],
    *([i, str(y), str(age)] for i, y, age in zip(IDS, Y, AGE, strict=True)),
]
ROWS[4][1] = "NA"


def joined(separator="\t", rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def clean(saved):
    return scan(saved(joined()))


def test_the_clean_table_is_read_correctly(clean):
    assert_fits(clean, least_squares, CALLS, np.where(np.arange(SIZE) == 3, np.nan, Y), AGE, 1e-6)


FORMS = {
    "comma": joined(","),
    "semicolon": joined(";"),
    "space": joined(" "),
    "padded": joined("   ", end=" \n  "),
    "tabs and spaces": joined(" ", ROWS[:1]) + joined("\t", ROWS[1:]),
    "comma and space": joined(", "),
    "quoted": joined(",", [[f'"{cell}"' for cell in row] for row in ROWS]),
    "gzip": gzip.compress(joined().encode()),
    "bom": joined(",").encode("utf-8-sig"),
    "crlf": joined(end="\r\n"),
    "cr": joined(end="\r"),
    "utf-16": joined(end="\r\n").encode("utf-16"),
    "windows-1252": joined(",", [[*row, "café"] for row in ROWS]).encode("cp1252"),
    "decimal commas": joined(";").replace(".", ","),
    "decimal commas in tabs": joined().replace(".", ","),
    "empty rows": "\n" + joined(",", [*ROWS[:9], [""], ["", "", ""], *ROWS[9:]]) + ",,\n\n",
    "title": "Lipid study, wave 2\n\n" + joined(","),
    "padded title": "Lipid study\t\t\n" + joined(),
    "no last newline": joined().rstrip(),
    "trailing separator": joined(",", end=",\n"),
    "row numbers": joined(",", [["" if at == 0 else str(at), *row] for at, row in enumerate(ROWS)]),
    "reordered": joined(rows=[ROWS[0], *ROWS[:0:-1], ["stranger", "1.5", "50"]]),
    **{
        f"missing as {token!r}": joined().replace("NA", token)
        for token in ["", "nan", ".", "-9", "#N/A"]
    },
    **{
        name: joined().replace("IID", name)
        for name in ["#IID", "ID", "eid", "participant.eid", "Iid"]
    },
    **{
        f"{name} IID": joined(rows=[[name, *ROWS[0]], *(["0", *row] for row in ROWS[1:])])
        for name in ["FID", "#FID"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(saved, clean, form):
    assert_frame_equal(scan(saved(FORMS[form])), clean, check_exact=True)


def test_other_containers_give_the_clean_result(tmp_path, clean):
    frame = pl.DataFrame({"IID": IDS, "y": Y, "age": AGE}).with_columns(
        pl.Series("y", Y).scatter(3, None)
    )
    frame.write_parquet(tmp_path / "t.parquet")
    with xopen(tmp_path / "t.tsv.zst", "wt") as file:
        file.write(joined())
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["Lipid study"], [], frame.columns, *frame.rows()], 1):
            sheet.write_row(at, 0, row)
    pandas = pd.DataFrame(frame.to_dict(as_series=False))
    files = [tmp_path / name for name in ("t.parquet", "t.tsv.zst", "t.xlsx")]
    for table in [*files, frame, pandas, pandas.convert_dtypes().set_index("IID")]:
        assert_frame_equal(scan(table), clean, check_exact=True)


def test_a_long_row_does_not_hide_a_short_one_when_columns_are_skipped(saved):
    path = saved(changed(70, "069", "5") + "x\t1\t2\t3\n")
    with pytest.raises(vt.InputError, match="line 71: 2 fields where 3"):
        vt.scan(vt.from_array(CALLS, samples=IDS), path, pheno_name="y")


def changed(row, *cells):
    return joined(rows=[*ROWS[:row], list(cells), *ROWS[row + 1 :]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            changed(70, "069", "<0.1", "50"),
            r"line 71, column 'y': '<0.1' is not a number.*--missing-code",
        ),
        (changed(2, "001", "5", "fifty"), "line 3, column 'age': 'fifty' is not a number"),
        (changed(2, "001", "1,234", "50"), "'1,234' is not a number"),
        (changed(2, "001", "inf", "50"), "infinite"),
        (changed(2, "000", "5", "50"), "1 IDs appear more than once, such as '000'"),
        (changed(70, "069", "5"), "line 71: 2 fields where 3"),
        (changed(70, "069", "5", "50", "7"), "line 71: 4 fields where 3"),
        (changed(2, "", "5", "50"), "1 rows have values but no ID"),
        (joined().replace("\n0", "\nx0"), "no IDs matched.*'x000'.*'000'"),
        (joined().replace("\n00", "\n"), "leading zeros"),
        (joined().replace("IID", "number"), "no ID column"),
        (joined(rows=[[*row, row[1]] for row in ROWS]), "more than one column is named 'y'"),
        (joined().replace("y", "Y"), "has no column 'y'"),
        (gzip.compress(joined().encode())[:-30], "truncated"),
        ("", "empty"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_table_gets_an_error_that_names_the_cause(saved, content, message):
    with pytest.raises(vt.InputError, match=message):
        scan(saved(content))


def test_dates_lists_and_thousands_of_columns_do_not_get_in_the_way(saved, clean):
    extra = ["2020-03-01", "M10|C81", '"[""a"", ""b""]"', *["text"] * 3000]
    names = [f"c{at}" for at in range(len(extra))]
    path = saved(joined(",", [ROWS[0] + names, *(row + extra for row in ROWS[1:])]))
    assert_frame_equal(scan(path), clean)
    assert_frame_equal(scan(path, pheno_name=None), clean)
    with pytest.raises(vt.InputError, match="holds dates"):
        scan(path, covar_name="c0")


@pytest.mark.parametrize("name", FORMS)
def test_a_table_of_many_chunks_is_read_as_one(saved, clean, monkeypatch, name):
    monkeypatch.setattr(text, "CHUNK_BYTES", 700)
    assert_frame_equal(scan(saved(FORMS[name])), clean)


def test_an_error_in_a_later_chunk_names_its_line(saved, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 200)
    for row, message in [
        (["x", "1"], "line 71: 2 fields"),
        (["x", "oops", "1"], "line 71, column 'y'"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            scan(saved(joined(rows=[*ROWS[:70], row, *ROWS[70:]])))
