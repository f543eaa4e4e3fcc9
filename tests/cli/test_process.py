"""The command as a process: its imports, instructions and terminal."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from programs import COMMAND
from scans import scan_flags


def test_every_instruction_set_writes_the_same_bytes(cli, plink2, prefix, tmp_path):
    plink2("--bfile", prefix, "--export", "bgen-1.2", "ref-first", "--out", tmp_path / "c")
    bgen = ["--bgen", tmp_path / "c.bgen", "--sample", tmp_path / "c.sample"]
    flags = [*scan_flags(prefix)[3:], "--out", tmp_path / "s"]
    for source in (["--bfile", prefix], bgen):
        written = set()
        for simd in ("portable", "avx2", "avx512"):
            cli("scan", *source, *flags, env={"VERITRAIT_SIMD": simd})
            written.add(tuple(path.read_bytes() for path in sorted(tmp_path.glob("s.*.tsv"))))
        assert len(written) == 1
    assert "portable" in cli("--version", env={"VERITRAIT_SIMD": "portable"})


@pytest.mark.parametrize(("name", "flag"), [("score", "--weights"), ("finemap", "--stats")])
def test_scores_and_credible_sets_do_not_depend_on_the_instructions(
    cli, prefix, tmp_path, name, flag
):
    written = set()
    for simd in ("portable", "avx2", "avx512"):
        out = tmp_path / f"{simd}.tsv"
        cli(
            name,
            "--bfile",
            prefix,
            flag,
            f"{prefix}.y.tsv",
            "--out",
            out,
            env={"VERITRAIT_SIMD": simd},
        )
        written.add(out.read_text())
    (text,) = written
    assert text.count("\n") > 1


def test_a_scan_imports_no_heavy_library(cli, prefix, tmp_path):
    said = cli(*scan_flags(prefix), "--out", tmp_path / "s", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in said.splitlines()}
    assert "polars" in imported
    assert not imported & {"torch", "scipy", "matplotlib", "pydantic", "pandas"}


def test_a_terminal_shows_progress_and_time_remaining(prefix, tmp_path):
    terminal, child = pty.openpty()
    command = [*COMMAND, *scan_flags(prefix), "--out", tmp_path / "s"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=child, env=os.environ | {"TERM": "xterm"}
    ):
        shown = b""
        while b"100%" not in shown:
            shown += os.read(terminal, 65536)
    os.close(terminal)
    os.close(child)
    assert b"Scanning" in shown
    assert b"0:00:00" in shown


@pytest.mark.parametrize(("flags", "expected"), [([], "3"), (["--threads=5"], "5")])
def test_threads_in_a_config_file_size_the_pool_of_polars_unless_a_flag_does(
    tmp_path, flags, expected
):
    (tmp_path / "job.toml").write_text("threads = 3")
    code = "import atexit, sys, veritrait.cli\n"
    code += "atexit.register(lambda: print(sys.modules['polars'].thread_pool_size()))\n"
    code += "veritrait.cli.main()"
    words = [sys.executable, "-c", code, "scan", "--config", tmp_path / "job.toml", *flags]
    unset = {name: value for name, value in os.environ.items() if name != "POLARS_MAX_THREADS"}
    assert (
        subprocess.run(words, env=unset, capture_output=True, text=True).stdout.strip() == expected
    )


def test_a_command_that_ends_at_once_still_prints_and_clears_up():
    """The scratch folder stands for any that a command leaves to an exit handler."""
    code = "import veritrait.cli as cli\n"
    code += "def main():\n"
    code += "    from veritrait.runtime.scratch import Scratch\n"
    code += "    cli.kept = Scratch()\n"
    code += "    print(cli.kept.path)\n"
    code += "cli.main = main\n"
    code += "cli.as_process()"
    folder = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert folder
    assert not Path(folder).exists()


def test_a_command_whose_output_is_closed_ends_cleanly(prefix, tmp_path):
    words = [*COMMAND, *scan_flags(prefix), "--out", tmp_path / "s", "--quiet"]
    done = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *words], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
