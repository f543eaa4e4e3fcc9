"""Output files that appear under their names only when all of them are whole."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.runtime import log


class Outputs:
    """Stages files beside their destinations; a failure leaves what was there before."""

    def __init__(self, record_path: FilePath | None) -> None:
        self.staged: dict[Path, Path] = {}
        self._new_folders: list[Path] = []
        self._record_path = record_path

    def __enter__(self) -> Self:
        try:
            self._record_file = None if self._record_path is None else self.stage(self._record_path)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def stage(self, destination: FilePath, *, private: bool = False) -> Path:
        """A file that will become `destination`; only its owner may read a private one."""
        path = Path(destination)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device; the output needs a file name")
        inputs = (source for source in log.record().inputs if source.exists())
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise InputError(f"{path} is one of the inputs; choose another output name")
        if path in self.staged:
            raise InputError(f"two outputs would both be named {path}; choose another name")
        self.make_folder(path.parent)
        self.staged[path] = self._staging_path(path)
        self.staged[path].touch(0o600 if private else 0o666)
        return self.staged[path]

    def make_folder(self, folder: Path) -> None:
        """It is removed again if nothing comes of it."""
        self._new_folders += [path for path in [folder, *folder.parents][::-1] if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)

    def _staging_path(self, path: Path) -> Path:
        return path.with_name(f".{path.name}.{os.getpid()}.partial")

    def _discard(self, error: BaseException | None) -> None:
        for staged in self.staged.values():
            staged.unlink(missing_ok=True)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                if self._record_file:
                    content = json.dumps(log.record().content(), indent=2)
                    self._record_file.write_text(content + "\n")
                # The record was staged first and moves last, so it marks a finished command.
                for path, staged in reversed(self.staged.items()):
                    staged.replace(path)
        except BaseException as failure:
            error = failure
            raise
        finally:
            self._discard(error)
            for folder in reversed(self._new_folders):
                with suppress(OSError):
                    folder.rmdir()
        # polars reports a full disk as an error of its own, and without the file's name.
        if (
            isinstance(error, OSError | pl.exceptions.PolarsError)
            and self.staged
            and (code := re.search(r"\(os error (\d+)\)", str(error)))
        ):
            folder = next(iter(self.staged)).parent
            raise OSError(int(code[1]), os.strerror(int(code[1])), os.fspath(folder)) from None
