"""Files as UTF-8 text with plain line ends, whatever their compression and encoding."""

from collections.abc import Generator
from pathlib import Path

from xopen import xopen

from veritrait._core import InputError

CHUNK_BYTES = 24 * 2**20


def read_utf8(path: Path) -> bytes:
    return b"".join(chunks(path))


def chunks(path: Path) -> Generator[bytes]:
    """Pieces that end where a row does."""
    path.stat()
    try:
        with xopen(path, "rb", threads=0) as file:
            while data := file.read(CHUNK_BYTES):
                # UTF-16 cannot be cut at a byte, nor a row inside its quotes.
                pieces = [data, file.read() if b"\0" in data[:4096] else file.readline()]
                quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
                while quotes % 2 and (line := file.readline()):
                    pieces.append(line)
                    quotes += line.count(b'"')
                yield _decoded(b"".join(filter(None, pieces)), path)
    except PermissionError, InputError:
        raise
    except Exception as error:  # Each compression library has an error class of its own.
        raise InputError(f"{path}: cannot be read ({error}); is it truncated?") from error


def _decoded(data: bytes, path: Path) -> bytes:
    if not data.isascii():
        from charset_normalizer import from_bytes

        text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if text is None:
            raise InputError(f"{path}: not a text table; save it as UTF-8 text, Parquet or xlsx")
        data = str(text).encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
