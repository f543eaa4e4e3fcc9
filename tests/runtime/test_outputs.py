"""Outputs are whole or absent, and replace nothing but earlier outputs."""

import os
import resource
import subprocess
import sys

import polars as pl
import pytest
import veritrait as vt
from scans import scan, tables


def test_an_input_is_never_overwritten(prefix, tmp_path):
    pheno = tmp_path / "s.y.tsv"
    pheno.write_bytes(content := prefix.with_suffix(".pheno.tsv").read_bytes())
    with pytest.raises(vt.InputError, match="one of the inputs"):
        vt.scan(prefix, pheno, out=tmp_path / "s")
    assert pheno.read_bytes() == content
    assert list(tmp_path.iterdir()) == [pheno]


def test_trait_names_cannot_escape_or_collide(prefix, tmp_path):
    pheno = pl.read_csv(f"{prefix}.pheno.tsv", separator="\t", null_values="NA")
    files = vt.scan(
        prefix,
        pheno.rename({"y": "../a/b", "extreme": ".._a_B", "case": "^.*$"}),
        out=tmp_path / "s",
    )["FILE"]
    assert sorted(files) == sorted(map(str, tmp_path.glob("*.tsv")))
    assert len(files) == 3


def test_an_output_never_replaces_a_pipe_or_a_device(prefix, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(vt.InputError, match="folder or a device"):
        vt.clump(prefix, pl.DataFrame({"SNP": ["v1"], "P": [0.5]}), out=tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_a_full_disk_is_a_plain_error_and_keeps_the_earlier_output(prefix, tmp_path, format):
    scan(prefix, out=tmp_path / "r", format=format)
    before = tables(tmp_path)
    # Past this limit a write fails with an OS error, as it does on a full disk.
    limited = f"import resource as r; r.setrlimit({resource.RLIMIT_FSIZE}, (20000, 20000)); "
    command = [
        sys.executable,
        "-c",
        limited + "import veritrait.cli as c; c.main()",
        "scan",
        "--quiet",
    ]
    command += ["--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--format", format]
    done = subprocess.run([*command, "--out", tmp_path / "r"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error:")
    assert "too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert tables(tmp_path) == before
