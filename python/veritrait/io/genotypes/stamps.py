"""Notices that an open file has changed, which would mix two files' genotypes in one result."""

from collections.abc import Iterable
from pathlib import Path

from veritrait._core import InputError


class Stamps:
    """Take them before the files are opened."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {path.absolute(): _stamp(path) for path in paths if path.is_file()}

    def check(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise InputError(
                    f"{path} was changed, replaced or removed while it was in use; "
                    "run again once nothing is writing it"
                )


def _stamp(path: Path) -> tuple[int, ...]:
    """Not the time of any change, which moves when a pipeline merely links to the file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
