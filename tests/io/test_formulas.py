"""Result tables hold no text that a spreadsheet would run."""

import csv

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.io.writers import table_writer, write_tsv

FORMULAS = ['=HYPERLINK("x")', "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", "=1"]
PLAIN = ["-", "+", "-AT", "+-?", "-1", "-1.5e-8", "a=b", "1e-400", "<DEL>", ".", "rs1", "1:2"]


def cells(path, delimiter="\t"):
    with path.open(newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize("others", [[], ["1"], ["1", "z"], [None, "z"]])
def test_a_formula_is_defused_in_a_cell_or_a_heading(text, others, tmp_path):
    frame = pl.DataFrame({text: [text, *others]}).with_columns(
        LEVEL=pl.first().cast(pl.Categorical)
    )
    table_writer("t.csv")(frame, tmp_path / "t.csv")
    rest = [[other or "NA"] * 2 for other in others]
    assert cells(tmp_path / "t.csv", ",") == [[f"'{text}", "LEVEL"], [f"'{text}"] * 2, *rest]


def test_alleles_numbers_and_peoples_ids_are_written_as_they_are(tmp_path):
    write_tsv(pl.DataFrame({"A1": PLAIN}).with_columns(IID=pl.lit("-x7_Q")), tmp_path / "t")
    assert cells(tmp_path / "t")[1:] == [[text, "-x7_Q"] for text in PLAIN]


def test_a_columns_name_is_defused_in_results_and_kept_in_data(tmp_path):
    traits = {"y": {}, "=1+1": {"parents": {"y": 0.7}}}
    model = {"samples": 260, "traits": traits, "missing": [{"traits": ["y"], "share": 0.4}]}
    vt.simulate(model, out=tmp_path / "c", threads=1)
    pheno = tmp_path / "c.pheno.tsv"
    vt.impute(pheno, effort=0.01, out=tmp_path / "filled.tsv", threads=1)
    imputer = vt.baseline("softimpute")
    study = vt.run(tmp_path / "c", pheno, "y", imputer=imputer, out=tmp_path, threads=1)
    assert "=1+1" in study.inputs.to_series()
    for name in ["y.inputs.tsv", "filled.tsv.quality.tsv", "c.traits.tsv", "c.correlations.tsv"]:
        assert "'=1+1" in np.array(cells(tmp_path / name))
    assert cells(pheno)[0] == cells(tmp_path / "filled.tsv")[0] == ["FID", "IID", *traits]
