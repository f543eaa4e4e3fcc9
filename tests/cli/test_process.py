"""The command as a process: its imports, instructions and terminal."""

import os
import pty
import subprocess
import sys

from scans import scan_flags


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
