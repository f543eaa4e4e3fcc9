"""Files as UTF-8 text with plain line ends, whatever their compression and encoding."""

import io
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from veritrait._core import InputError
from veritrait.runtime import log

CHUNK_BYTES = 24 * 2**20
STEP_BYTES = 2**16
"""Text is recoded this much at a time, so that it stays in cache."""
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_utf8(path: Path) -> bytes:
    return b"".join(chunks(path))


def require_file(path: Path, kind: str) -> None:
    """For a `kind` of table that is recognised in one reading and parsed in a second."""
    if not path.is_file():
        raise InputError(f"{path}: {kind} cannot come through a pipe; save it as a file")


def chunks(path: Path) -> Generator[bytes]:
    """Pieces that end where a row does."""
    log.read(path)
    try:
        # Given a path, xopen would leave a compressed pipe open.
        with path.open("rb") as raw:
            stream: Any = xopen(raw, "rb", threads=0)
            with io.BufferedReader(stream, CHUNK_BYTES) as file:
                encoding = "utf_8" if _starts_as_ascii(raw) else _encoding(file.peek())
                text = io.TextIOWrapper(file, encoding)
                yield from iter(lambda: _next_rows(text), b"")
    except PermissionError:
        raise
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8, Parquet or xlsx") from None
    except Exception as error:  # Each compression library has an error class of its own.
        raise InputError(f"{path}: cannot be read ({error}); is it truncated?") from error


def _next_rows(text: io.TextIOBase) -> bytes:
    rows = io.BytesIO()
    quotes = 0
    while quotes % 2 or rows.tell() < CHUNK_BYTES:
        wanted = min(CHUNK_BYTES - rows.tell(), STEP_BYTES)
        if not (lines := text.read(max(wanted, 0)) + text.readline()):
            break
        quotes += lines.count('"') if '"' in lines else 0
        rows.write((lines if rows.tell() else lines.removeprefix("\ufeff")).encode())
    return rows.getvalue()


def _starts_as_ascii(file: BinaryIO) -> bool:
    """As it lies on disk. Peeking would hold two more copies of a chunk, which takes time."""
    steps = (os.pread(file.fileno(), STEP_BYTES, at) for at in range(0, CHUNK_BYTES, STEP_BYTES))
    return file.seekable() and all(map(bytes.isascii, steps))


def _encoding(head: bytes) -> str:
    if head.isascii():  # Spares most commands a slow import.
        return "utf_8"
    from charset_normalizer import from_bytes

    if len(head) == CHUNK_BYTES:
        # A character that the cut has split would make valid text look invalid.
        ends = (end for end in range(len(head), 0, -2) if head[end - 2 : end].isascii())
        head = head[: next(ends, 0)]
    # With no sample to judge by its looks, the first encoding in which all is valid wins.
    match = from_bytes(
        head, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"
