import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from polars.testing import assert_frame_equal

MODEL = {
    "samples": 5000,
    "genotypes": {
        "variants": 600,
        "maf": [0.001, 0.5],
        "spectrum": "neutral",
        "ld": True,
        "missing": 0.01,
    },
    "variant_sets": {"causal": 10},
    "traits": {
        "PC": {"role": "covariate", "copies": 3},
        "y": {"variants": ["causal"], "heritability": 0.3, "copies": 2},
        "case": {"variants": ["causal"], "heritability": 0.3, "prevalence": 0.1},
    },
    "missing": [{"traits": ["y"], "share": 0.2, "together": False}],
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("cohort") / "c"
    vt.simulate(MODEL, out=prefix)
    return prefix


def scan_flags(prefix):
    return [
        "scan",
        "--bfile",
        prefix,
        "--pheno",
        f"{prefix}.pheno.tsv",
        "--covar",
        f"{prefix}.covar.tsv",
    ]


def test_scan_clump_and_overlap_write_their_tables_and_records(cli, prefix, tmp_path):
    cli(*scan_flags(prefix), "--maf", 0.01, "--seed", 1, "--out", tmp_path / "s")
    table = pl.read_csv(tmp_path / "s.y1.tsv", separator="\t", null_values="NA")
    assert " ".join(table.columns) == "CHR BP SNP A1 A2 EAF N BETA SE P LOG10P STATUS"
    record = json.loads((tmp_path / "s.scan.json").read_text())
    assert record["version"] == vt.__version__ and record["arguments"]["filters"]["maf"] == 0.01
    assert record["dropped"]["variants failing --maf"] == 600 - len(table)
    said = cli(
        "clump", "--bfile", prefix, "--stats", tmp_path / "s.y1.tsv", "--out", tmp_path / "c.tsv"
    )
    assert f"{len(vt.clump(prefix, tmp_path / 's.y1.tsv'))} clumps" in said
    studies = ["--target-stats", tmp_path / "s.y1.tsv", "--proxy-stats", tmp_path / "s.y1.tsv"]
    assert cli("overlap", "--bfile", prefix, *studies, "--out", tmp_path / "o", "--quiet") == ""
    assert pl.read_csv(tmp_path / "o.overlap.tsv", separator="\t").select("TPR", "FDR").row(0) == (
        1,
        0,
    )


def test_every_instruction_set_writes_the_same_bytes(cli, plink2, prefix, tmp_path):
    plink2("--bfile", prefix, "--export", "bgen-1.2", "ref-first", "--out", tmp_path / "c")
    for source in (
        ["--bfile", prefix],
        ["--bgen", tmp_path / "c.bgen", "--sample", tmp_path / "c.sample"],
    ):
        written = set()
        for simd in ("portable", "avx2", "avx512"):
            cli(
                "scan",
                *source,
                *scan_flags(prefix)[3:],
                "--out",
                tmp_path / "s",
                env={"VERITRAIT_SIMD": simd},
            )
            written.add(tuple(path.read_bytes() for path in sorted(tmp_path.glob("s.*.tsv"))))
        assert len(written) == 1
    assert "portable" in cli("--version", env={"VERITRAIT_SIMD": "portable"})


def test_an_error_is_one_plain_line_and_leaves_nothing(cli, prefix, tmp_path):
    said = cli(*scan_flags(prefix), "--pheno-name", "y3", "--out", tmp_path / "new/s", fails=True)
    assert said.startswith("Error: --pheno-name") and "'y1'" in said and said.count("\n") == 1
    assert "absent.bed: No such file" in cli(
        *scan_flags(tmp_path / "absent"), "--out", tmp_path / "s", fails=True
    )
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(prefix, tmp_path):
    pheno = tmp_path / "s.y1.tsv"
    pheno.write_bytes(content := prefix.with_suffix(".pheno.tsv").read_bytes())
    with pytest.raises(vt.InputError, match="one of the inputs"):
        vt.scan(prefix, pheno, out=tmp_path / "s")
    assert pheno.read_bytes() == content and list(tmp_path.iterdir()) == [pheno]


def test_trait_names_cannot_escape_or_collide(prefix, tmp_path):
    pheno = pl.read_csv(f"{prefix}.pheno.tsv", separator="\t", null_values="NA")
    files = vt.scan(
        prefix, pheno.rename({"y1": "../a/b", "y2": ".._a_B", "case": "^.*$"}), out=tmp_path / "s"
    )["FILE"]
    assert sorted(files) == sorted(map(str, tmp_path.glob("*.tsv"))) and len(files) == 3


def test_a_scan_imports_no_heavy_library(prefix, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "veritrait",
        *scan_flags(prefix),
        "--out",
        tmp_path / "s",
    ]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "polars" in imported and not imported & {
        "torch",
        "scipy",
        "matplotlib",
        "pydantic",
        "pandas",
    }


def test_batches_add_up_to_the_frame(prefix, monkeypatch):
    whole = vt.scan(prefix, f"{prefix}.pheno.tsv")
    monkeypatch.setattr("veritrait.association.scanner.FITS_PER_BATCH", 1)
    batches = list(vt.scan_batches(prefix, f"{prefix}.pheno.tsv", threads=1))
    assert len(batches) == 3
    assert_frame_equal(pl.concat(batches), whole, check_row_order=False, check_exact=True)


def test_ctrl_c_is_answered_within_a_second_while_other_threads_run(tmp_path):
    cohort = vt.simulate("null", samples=200_000, variants=200_000)
    trait, sent = (np.random.default_rng(0).random(200_000) < 0.1).astype(float), []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # The timer's thread can fire mid-scan only if the scan has released the GIL.
    timer = threading.Timer(0.5, interrupt)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        vt.scan(cohort.genotypes, trait, out=tmp_path / "s")
    assert time.monotonic() - sent[0] < 1 and not list(tmp_path.iterdir())


def test_a_terminal_shows_progress_and_time_remaining(prefix, tmp_path):
    terminal, child = pty.openpty()
    command = [sys.executable, "-m", "veritrait", *scan_flags(prefix), "--out", tmp_path / "s"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=child, env=os.environ | {"TERM": "xterm"}
    ):
        shown = b""
        while b"100%" not in shown:
            shown += os.read(terminal, 65536)
    os.close(terminal)
    os.close(child)
    assert b"Scanning" in shown and b"0:00:00" in shown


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
    assert (tmp_path / "a.y1.tsv").read_bytes() == (tmp_path / "b.y1.tsv").read_bytes()


def test_an_output_never_replaces_a_pipe_or_a_device(prefix, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(vt.InputError, match="folder or a device"):
        vt.clump(prefix, pl.DataFrame({"SNP": ["v1"], "P": [0.5]}), out=tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
