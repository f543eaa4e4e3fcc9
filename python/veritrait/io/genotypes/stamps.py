"""Notices that an open file has changed, which would mix two files' genotypes in one result."""

from collections.abc import Iterable
from pathlib import Path

from veritrait._core import InputError
from veritrait.runtime.digests import stamp_of


class Stamps:
    """Take them before the files are opened."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {path.absolute(): stamp_of(path) for path in paths if path.is_file()}

    def check(self) -> None:
        for path, stamp in self._stamps.items():
            if stamp_of(path) != stamp:
                raise InputError(
                    f"{path} was changed, replaced or removed while it was in use; "
                    "run again once nothing is writing it"
                )
