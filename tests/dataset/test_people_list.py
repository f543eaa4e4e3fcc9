"""Lists of people as they arrive: each removes exactly those it names, or stops."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources

NUMBERS = range(1, 21)
COHORTS = {
    "no families": pl.DataFrame({"IID": [f"S{at}" for at in NUMBERS]}),
    "families of one": pl.DataFrame({key: [f"S{at}" for at in NUMBERS] for key in ("FID", "IID")}),
    "families": pl.DataFrame(
        {"FID": [f"F{at // 2}" for at in NUMBERS], "IID": [f"S{at}" for at in NUMBERS]}
    ),
    "numbers": pl.DataFrame({key: [str(at) for at in NUMBERS] for key in ("FID", "IID")}),
}


@pytest.fixture
def select(tmp_path):
    def select(text, cohort, flag="remove"):
        (tmp_path / "list").write_text(text.replace("S", "") if cohort == "numbers" else text)
        genotypes = vt.from_array(np.ones((20, 1)), samples=COHORTS[cohort])
        return Selection(genotypes, vt.Filters(**{flag: tmp_path / "list"}), Resources(1))

    return select


@pytest.mark.parametrize("cohort", COHORTS)
@pytest.mark.parametrize(
    "text",
    [
        "S3,2024-01-05\nS5,2024-02-01\nS8,2024-02-01\nS99,2024-02-01\n",
        "S3\t5/1/2024\nS5\t6/1/2024 10:30\nS8\n",
        "2024-01-05 S3\n2024-01-05 S5\n2024-01-05 S8\n",
        "S3 moved away\nS5 asked\nS8\n",
        "S3 S5 S8\n",
        "S98,S99,S3,S5,S8",
        "S3; S5\nS8\n",
        '["S3", "S5", "S8"]',
        "withdrawn\nS3\nS5\n\n# not S4\nS8\n",
        "Participant ID\nS3\nS5\nS8\n",
        "S3\nS5\neid\nS8\n",
        "Date of letter,eid,note\n5 Jan 2024,S3,\n,S5,see S4\n,S8,\n",
        'eid,date\n"S3, S5",2024-01-05\nS8,2024-01-05\n',
        "S3 S3\nS5 S5\nS8 S8\n",
        "0 S3\n0 S5\n0 S8\n",
        "F1 S3 S1 S2 1 -9\nF2 S5 S1 S2 2 -9\nF4 S8 0 0 1 2\n",
    ],
)
def test_everyone_on_the_list_is_found(select, text, cohort):
    listed = np.isin(NUMBERS, [3, 5, 8])
    assert (select(text, cohort).kept == ~listed).all()
    assert (select(text, cohort, "keep").kept == listed).all()


@pytest.mark.parametrize(
    ("text", "cohort", "message"),
    [
        ("S3 S5\nS8 S9\n", "families of one", "one person or several"),
        ("S3 S5\n", "no families", "one person or several"),
        ("S3 S3 S5 S5\n", "families of one", "one person or several"),
        ("S13,1\nS15,2\n", "numbers", "one person or several"),
        ("FID IID\nS3 S3 S5\n", "families of one", "does not fit the header"),
        ("s3\nS5\n", "families", "capitals"),
        ("S3.0\nS5\n", "numbers", "a final .0"),
        ("ukb_3\nukb_5\n", "families", "nobody would be removed"),
    ],
)
def test_a_list_that_stays_doubtful_is_refused(select, text, cohort, message):
    with pytest.raises(vt.InputError, match=message):
        select(text, cohort)


def test_people_without_genotypes_are_found_too(select):
    selection = select("S98 S3 S99\n", "families")
    table = pl.DataFrame({"IID": ["S3", "S4", "S98", "S99"]})
    assert selection.excluded(table, "rows").tolist() == [True, False, True, True]


def test_a_list_of_other_people_removes_nobody(select):
    with pytest.warns(vt.InputWarning, match="names none"):
        assert select("S98\nS99\n", "families").kept.all()
