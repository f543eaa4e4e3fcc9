"""Fingerprints, which say whether earlier work still applies."""

import dataclasses
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from veritrait import _core

SAMPLES = 64
SAMPLE_BYTES = 2**18


def digest(*values: Any) -> str:
    """Of arrays, frames, dataclasses, text and numbers, in any nesting of lists and dicts."""
    hasher = hashlib.sha256(_code())
    # Hundreds of targets may share the same columns. Each array is held, so that its id stays its.
    arrays: dict[int, tuple[object, bytes]] = {}

    def add(value: Any) -> None:
        hasher.update(type(value).__name__.encode())
        if isinstance(value, pl.DataFrame):
            add([pl.__version__, value.columns, value.hash_rows().to_numpy()])
        elif isinstance(value, np.ndarray):
            hasher.update(f"{value.dtype}{value.shape}".encode())
            if id(value) not in arrays:
                content = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
                arrays[id(value)] = value, hashlib.sha256(content).digest()
            hasher.update(arrays[id(value)][1])
        elif isinstance(value, list | tuple):
            hasher.update(f"{len(value)}:".encode())
            for item in value:
                add(item)
        elif isinstance(value, dict) or dataclasses.is_dataclass(value):
            add(list((value if isinstance(value, dict) else vars(value)).items()))
        else:
            hasher.update(value if isinstance(value, bytes) else repr(value).encode())

    add(values)
    return hasher.hexdigest()[:32]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> tuple[int, ...]:
    """Not the time of any change, which moves when a pipeline merely links to the file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def sample_file(path: Path, stamps: bool) -> list[object]:
    """A file's size and 16 MiB from all over it, which copies on other machines share.

    With `stamps`, also when it last changed, which no edit can leave as it was.
    """
    status = path.stat()
    with path.open("rb") as file:
        size = min(SAMPLE_BYTES, status.st_size // SAMPLES + 2)
        starts = np.linspace(0, max(status.st_size - size, 0), SAMPLES).astype(int)
        stretches = [hashlib.sha256(os.pread(file.fileno(), size, at)).digest() for at in starts]
    times = [status.st_ino, status.st_mtime_ns, status.st_ctime_ns] if stamps else []
    return [status.st_size, *stretches, *times]


@cache
def _code() -> bytes:
    """Work done by other code is never reused, even under the same version number."""
    package = Path(__file__).parents[1]
    files = [*sorted(package.rglob("*.py")), Path(_core.__file__)]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()
