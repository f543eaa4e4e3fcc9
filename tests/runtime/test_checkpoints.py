"""Interrupted scans resume."""

import signal
import subprocess

import numpy as np
import pytest
import veritrait as vt
from programs import COMMAND
from scans import counts, scan, tables, wait_for
from veritrait.association import groups, scanner
from veritrait.runtime import checkpoints


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_scan_resumes_to_the_same_bytes(slow, cli, tmp_path, signal_number):
    flags = [*map(str, slow[0]), "--out", str(tmp_path / "r")]
    with subprocess.Popen([*COMMAND, *flags], stderr=subprocess.DEVNULL) as child:
        wait_for((tmp_path / ".r.scan.partial/checkpoint").exists)
        with pytest.raises(vt.InputError, match="another process is writing"):
            vt.scan(np.eye(9), np.arange(9.0), out=tmp_path / "r")
        child.send_signal(signal_number)
    assert child.returncode
    assert [path.name for path in tmp_path.iterdir()] == [".r.scan.partial"]
    # As if the kill had come in the middle of a line.
    with (tmp_path / ".r.scan.partial/r.case1.tsv").open("a") as file:
        file.write("1\t12")
    assert "Resuming" in cli(*flags, "--threads", 2)
    assert tables(tmp_path) == tables(slow[1])
    assert counts(tmp_path) == counts(slow[1])


@pytest.mark.parametrize(("format", "ahead"), [("tsv", False), ("tsv", True), ("parquet", False)])
def test_only_the_same_scan_is_resumed_and_from_any_block(
    prefix, tmp_path, monkeypatch, notes, format, ahead
):
    scan(prefix, out=tmp_path / "whole/r", format=format)
    monkeypatch.setattr(scanner, "_runs_ahead", lambda _: ahead)
    monkeypatch.setattr(scanner, "FITS_PER_BATCH", 1)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    monkeypatch.setattr(groups.TraitGroups, "_budget", lambda *_: 1)

    def interrupted(after, **options):
        calls = iter(range(after))
        with pytest.raises(KeyboardInterrupt):
            scan(
                prefix,
                out=tmp_path / "split/r",
                format=format,
                progress=lambda *_: _step(calls),
                **options,
            )

    interrupted(3, covar_name="PC1")
    interrupted(3)
    assert "Resuming" not in notes.text
    interrupted(4)
    scan(prefix, out=tmp_path / "split/r", format=format)
    assert notes.text.count("Resuming") == 2
    assert tables(tmp_path / "split") == tables(tmp_path / "whole")
    assert counts(tmp_path / "split") == counts(tmp_path / "whole")


def _step(calls):
    if next(calls, None) is None:
        raise KeyboardInterrupt
