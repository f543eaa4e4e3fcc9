"""Finding the IDs of a table, with a header of any kind or none."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import assert_fits, least_squares
from people import AGE, CALLS, SIZE, Y
from veritrait.io import text

IDS = [f"S{at}" for at in range(SIZE)]
SEX = np.arange(SIZE) % 3 == 0
VALUES = {
    "id": IDS,
    "y": Y,
    "age": AGE,
    "sex": np.where(SEX, "F", "M"),
    "row": range(1, SIZE + 1),
    "family": [f"F{at // 4}" for at in range(SIZE)],
    "zero": [0] * SIZE,
}
TRAITS = pl.DataFrame({"IID": IDS, "y": Y})


@pytest.fixture
def table(tmp_path):
    def write(header, columns, separator="\t", values=VALUES):
        rows = [[str(values[name][at]) for name in columns.split()] for at in range(SIZE)]
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        rows = [header.split("|"), *rows] if header else rows
        path.write_text("".join(separator.join(row) + "\n" for row in rows))
        return path

    return write


def check(pheno, covariates, ids=IDS, **options):
    found = vt.scan(vt.from_array(CALLS, samples=ids), pheno, threads=1, **options)
    assert found["TRAIT"].n_unique() == 1
    assert_fits(found, least_squares, CALLS, Y, covariates, 1e-6)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("y|SampleID|age", "y id age"),
        ("person_id|y|age", "id y age"),
        ("Participant ID|y|age", "id y age"),
        ("person_id|Sample.ID|y|age", "row id y age"),
        ("barcode|y|age", "id y age"),
        ("|y|age", "id y age"),
        ("y|age", "id y age"),
        ("IID|y|age", "row id y age"),
    ],
)
def test_the_ids_are_found(table, header, columns):
    check(table(header, columns), AGE, covar_name="age")


def test_numbered_people_are_never_joined_on_a_guess(table):
    ids = [str(at) for at in VALUES["row"]]
    values = VALUES | {"other": ids[::-1]}
    check(table("record_id|y|age", "row y age"), AGE, ids, covar_name="age")
    for header in ["sample id|person_id|y|age", "line|person_number|y|age"]:
        path = table(header, "other row y age", values=values)
        with pytest.raises(vt.InputError, match="--id-column"):
            check(path, AGE, ids, covar_name="age")
        settings = vt.Columns(id_column=header.split("|")[1])
        check(path, AGE, ids, pheno_name="y", covar_name="age", columns=settings)


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("ids", ["id id", "family id", "zero id", "id"])
def test_a_table_without_a_header_keeps_its_first_row(table, ids, separator):
    pheno = table("", f"{ids} y", separator)
    check(pheno, AGE, covar=table("", f"{ids} age", separator), covar_name="COVAR1")
    check(TRAITS, SEX, covar=table("", f"{ids} sex", separator))
    check(TRAITS, np.column_stack([SEX, AGE]), covar=table("", f"{ids} sex age", separator))


def test_a_title_and_trailing_tabs_need_no_header(table):
    path = table("", "id id age")
    path.write_text("Ages\t\t\t\n" + path.read_text().replace("\n", "\t\n"))
    check(TRAITS, AGE, covar=path)


def test_sexes_need_no_header_but_must_match_someone(table, tmp_path):
    vt.simulate("null", samples=SIZE, variants=2, out=tmp_path / "g")
    ids = vt.GenotypeFiles(bfile=tmp_path / "g").open().samples["IID"]
    path = table("", "id id sex", values=VALUES | {"id": ids})
    opened = vt.GenotypeFiles(bfile=tmp_path / "g", update_sex=path).open()
    assert (opened.samples["SEX"].to_numpy() == 1 + SEX).all()
    for content, message in [("IID SEX\n", "nobody has a sex"), ("IID SEX\nx F\n", "no IDs")]:
        path.write_text(content)
        with pytest.raises(vt.InputError, match=message):
            vt.GenotypeFiles(bfile=tmp_path / "g", update_sex=path).open()


@pytest.mark.parametrize("chunk", [256, 258, 2**20])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("first", [0, SIZE - 1])
def test_greek_ids_are_kept_in_any_chunk(table, monkeypatch, chunk, encoding, first):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
    ids = [*IDS[:first], *(f"\N{GREEK SMALL LETTER BETA}≥{at}" for at in range(first, SIZE))]
    path = table("IID|y|age", "id y age", values=VALUES | {"id": ids})
    path.write_bytes(path.read_text().encode(encoding))
    check(path, AGE, ids, covar_name="age")


@pytest.mark.parametrize("label", ["≥60", "±", "µ", "°C", "# coding: cp1252 ≥"])
def test_valid_utf8_is_read_as_utf8_wherever_a_chunk_ends(tmp_path, monkeypatch, label):
    (tmp_path / "t").write_bytes(content := f"{label}\t1\n".encode() * 20)
    for chunk in range(2, 60, 2):
        monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
        assert text.read_utf8(tmp_path / "t") == content


def test_a_file_of_two_encodings_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 64)
    (tmp_path / "t").write_bytes("é\n".encode() * 50 + "é\n".encode("cp1252"))
    with pytest.raises(vt.InputError, match="save it as UTF-8"):
        text.read_utf8(tmp_path / "t")


def test_a_very_long_cell_is_read_or_plainly_refused(table):
    values = VALUES | {"note": ["x" * 200_000, *"x" * SIZE]}
    path = table("IID|y|age|note", "id y age note", values=values)
    check(path, AGE, covar_name="age")
    path.write_text(path.read_text().replace("S9\t", '"S9"\t'))
    with pytest.raises(vt.InputError, match=r"line 2: field larger.*Parquet"):
        check(path, AGE, covar_name="age")
