"""What the commands read, write and say."""

import json

import polars as pl
import pytest
import veritrait as vt
from scans import scan_flags


def test_scan_clump_and_overlap_write_their_tables_and_records(cli, prefix, tmp_path):
    cli(*scan_flags(prefix), "--maf", 0.01, "--seed", 1, "--out", tmp_path / "s")
    table = pl.read_csv(tmp_path / "s.y.tsv", separator="\t", null_values="NA")
    assert " ".join(table.columns) == "CHR BP SNP A1 A2 EAF N BETA SE P LOG10P STATUS"
    record = json.loads((tmp_path / "s.scan.json").read_text())
    assert record["version"] == vt.__version__
    assert record["arguments"]["filters"]["maf"] == 0.01
    assert record["dropped"]["variants failing --maf"] == 2000 - len(table)
    said = cli(
        "clump", "--bfile", prefix, "--stats", tmp_path / "s.y.tsv", "--out", tmp_path / "c.tsv"
    )
    assert f"{len(vt.clump(prefix, tmp_path / 's.y.tsv'))} clumps" in said
    studies = ["--target-stats", tmp_path / "s.y.tsv", "--proxy-stats", tmp_path / "s.y.tsv"]
    assert cli("overlap", "--bfile", prefix, *studies, "--out", tmp_path / "o", "--quiet") == ""
    assert pl.read_csv(tmp_path / "o.overlap.tsv", separator="\t").select("TPR", "FDR").row(0) == (
        1,
        0,
    )


def test_an_error_is_one_plain_line_and_leaves_nothing(cli, prefix, tmp_path):
    said = cli(*scan_flags(prefix), "--pheno-name", "y3", "--out", tmp_path / "new/s", fails=True)
    assert said.startswith("Error: --pheno-name")
    assert "'y'" in said
    assert said.count("\n") == 1
    assert "absent.bed: No such file" in cli(
        *scan_flags(tmp_path / "absent"), "--out", tmp_path / "s", fails=True
    )
    assert not list(tmp_path.iterdir())


def test_lists_of_columns_may_be_written_as_for_plink(cli, prefix, tmp_path):
    for name, covariates in [("a", ["PC1,PC2,PC3"]), ("b", ["PC1", "PC2-PC3"])]:
        cli(
            *scan_flags(prefix),
            "--covar-name",
            *covariates,
            "--missing-code",
            "-1,-3",
            "--out",
            tmp_path / name,
        )
    assert (tmp_path / "a.y.tsv").read_bytes() == (tmp_path / "b.y.tsv").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score --bfile {c} --weights {c}.y.tsv --thresholds 0.1", "--thresholds goes with"),
        ("mr --harmonised {c}.y.tsv --covar {c}.covar.tsv", "go with --pheno"),
        ("impute {c}.pheno.tsv --draw-name y", "picks the columns for --draws"),
        ("experiment imputers --table {c}.pheno.tsv --replicates 2", "cannot take --replicates"),
    ],
)
def test_an_option_that_would_do_nothing_is_an_error(cli, prefix, tmp_path, words, message):
    assert message in cli(*words.format(c=prefix).split(), "--out", tmp_path / "o", fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".bz2", ".xz"])
def test_a_compression_that_cannot_be_written_is_refused(cli, prefix, tmp_path, suffix):
    flags = ["--bfile", prefix, "--stats", f"{prefix}.y.tsv", "--out", tmp_path / f"c.tsv{suffix}"]
    assert f"{suffix} cannot be written" in cli("clump", *flags, fails=True)
    assert not list(tmp_path.iterdir())
