"""Looking ahead to pick a file's encoding loses none of its text."""

import bz2
import gzip
import lzma
import os
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import pytest
from veritrait.io import text

LINES = "".join(f"person{at}\t{at}\r\n" for at in range(30_000)) + "café\t1\r\n"
"""Its one accent comes after several steps of plain ASCII."""
PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "gzip in two members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("packer", PACKERS)
def test_a_file_and_a_pipe_give_the_whole_text(tmp_path, packer, encoding):
    content = PACKERS[packer](LINES.encode(encoding))
    expected = LINES.replace("\r\n", "\n").encode()
    (tmp_path / "file").write_bytes(content)
    assert text.read_utf8(tmp_path / "file") == expected
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit((tmp_path / "pipe").write_bytes, content)
        assert text.read_utf8(tmp_path / "pipe") == expected


@pytest.mark.parametrize("packer", PACKERS)
def test_a_file_longer_than_the_look_ahead_comes_whole(tmp_path, monkeypatch, packer):
    monkeypatch.setattr(text, "CHUNK_BYTES", 2 * text.STEP_BYTES)
    (tmp_path / "file").write_bytes(PACKERS[packer](LINES.encode()))
    pieces = list(text.chunks(tmp_path / "file"))
    assert len(pieces) > 2
    assert b"".join(pieces) == LINES.replace("\r\n", "\n").encode()
