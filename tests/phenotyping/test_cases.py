import polars as pl
import pytest
import veritrait as vt

HEADER = "eid,20002-0.0,20002-1.3,p41202,p41204,participant.p41270,f.20003.0.1,p200020\n"
PEOPLE = {
    "self-report": (",1466,,,,,", 1),
    "as a float": ("1466.0,,,,,,", 1),
    "a longer number": ("14660,,,,,,", 0),
    "another field": (",,,,,,1466", 0),
    "ICD": (",,M109,,,,", 1),
    "ICD in a list": (",,,I10|M10.0,,,", 1),
    "ICD in JSON": (',,,,"[""I10"", ""M1007""]",,', 1),
    "ICD described": (',,,,"I10 Hypertension|M10.9 Gout, unspecified",,', 1),
    "a description only": (',,,,"I10 Unlike M10, C81",,', 0),
    "a neighbour": (",,M11,,,,", 0),
    "drug": (",,,,,1140909890,", 1),
    "lymphoma": ("1466,,C819,,,,", None),
    "the last of the range": (",,M10,,C96.9,,", None),
    "past the range": (",,M10,C97,C80,,", 1),
    "lymphoma alone": (",,C85,,,,", 0),
    "nothing": (",,,,,,", 0),
}


def test_the_papers_gout(cli, tmp_path):
    (tmp_path / "t.csv").write_text(
        HEADER + "".join(f"{name},{cells}\n" for name, (cells, _) in PEOPLE.items())
    )
    assert "8 cases, 6 controls, and 2 left missing" in cli(
        "cases", tmp_path / "t.csv", "gout", "--out", tmp_path / "g.tsv"
    )
    written = pl.read_csv(tmp_path / "g.tsv", separator="\t", null_values="NA")
    assert dict(written.rows()) == {name: status for name, (_, status) in PEOPLE.items()}


def test_own_definitions_and_absent_fields():
    table = pl.DataFrame({"IID": ["a", "b", "c"], "dx": [[250, 17], [2501], []]})

    def found(*codes, fields=("d?",), **options):
        definition = {"y": {"any_of": [{"fields": fields, "codes": codes}]}}
        return vt.cases(table, definition, **options)["y"].to_list()

    assert (found(250), found("250*"), found("10-20")) == ([1, 0, 0], [1, 1, 0], [1, 0, 0])
    with pytest.raises(vt.InputError, match=r"lacks the fields 41270.*--skip-absent"):
        found(250, fields=["dx", 41270])
    assert found(250, fields=["dx", 41270], skip_absent=True) == [1, 0, 0]
    table = table.rename({"dx": "p41270"})
    assert found(250, fields=[41202, 41204, 41270]) == [1, 0, 0]
    with pytest.raises(vt.InputError, match="none of the fields"):
        found(250, fields=[20002])


@pytest.mark.parametrize(("code", "expected"), [("274.0", [1, 1, 0, 0]), ("274", [0, 1, 1, 0])])
def test_an_icd9_code_may_end_in_zero(code, expected):
    table = pl.DataFrame({"eid": [1, 2, 3, 4], "dx": ["2740", "274.0", "274", "2741"]})
    definition = {"y": {"any_of": [{"fields": ["dx"], "codes": [code]}]}}
    assert vt.cases(table, definition)["y"].to_list() == expected


@pytest.mark.parametrize("cell", ["1,466", "1\N{NO-BREAK SPACE}466", "1.14088E+09"])
def test_a_code_that_a_spreadsheet_has_formatted_is_refused(cell):
    table = pl.DataFrame({"eid": [1, 2], "P20002": ["1065", cell]})
    with pytest.raises(vt.InputError, match="formatted as a number"):
        vt.cases(table, {"y": {"any_of": [{"fields": [20002], "codes": [1466]}]}})
