"""A long table in files that grow a page at a time. Cut after any page, a file is still whole."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Indices
from veritrait.runtime.digests import stamp_of
from veritrait.runtime.pages import PAGE, Paged
from veritrait.runtime.shelf import packed, unpacked


def append_page(path: Path, page: pl.DataFrame) -> None:
    """Each column can be read without the others. Only text shrinks enough to repay compressing."""
    blobs = {column.name: packed(column, compress=column.dtype == pl.String) for column in page}
    sizes = {name: len(blob) for name, blob in blobs.items()}
    with path.open("ab") as file:
        file.writelines([json.dumps([len(page), sizes]).encode(), b"\n", *blobs.values()])


@dataclass(frozen=True)
class _Piece:
    """What one call of `append_page` wrote."""

    file: int
    bounds: Indices
    """Where each column starts, and where the last one ends."""


class PageFiles(Paged):
    """The rows of some files, end to end. Short pages are joined, as each costs the same."""

    def __init__(self, paths: Sequence[Path], owner: object = None) -> None:
        """`owner` is kept alive for as long as the files may be read."""
        self._sources: list[Path | bytes] = [path.absolute() for path in paths]
        self._stamps = [*map(stamp_of, paths)]
        self.size = sum(path.stat().st_size for path in paths)
        """In bytes."""
        self._owner = owner
        self._pages: list[list[_Piece]] = []
        heights: list[int] = []
        for at in range(len(paths)):
            with self._opened(at) as file:
                while header := file.readline():
                    height, sizes = json.loads(header)
                    piece = _Piece(at, np.cumsum([file.tell(), *sizes.values()]))
                    file.seek(piece.bounds[-1])
                    if not heights or (height and heights[-1] >= PAGE // 4):
                        self._pages.append([])
                        heights.append(0)
                    self._pages[-1].append(piece)
                    heights[-1] += height
        self.columns = list(sizes)
        self.starts = np.cumsum([0, *heights])

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        first, *others = (self._read(piece, columns) for piece in self._pages[index])
        return pl.concat([first, *others], rechunk=True) if others else first

    def _read(self, piece: _Piece, columns: Sequence[str]) -> pl.DataFrame:
        found = []
        with self._opened(piece.file) as file:
            for at in map(self.columns.index, columns):
                start, end = piece.bounds[at : at + 2]
                file.seek(start)
                found.append(unpacked(file.read(end - start)))
        return pl.DataFrame(found)

    @contextmanager
    def _opened(self, at: int) -> Iterator[IO[bytes]]:
        source = self._sources[at]
        if isinstance(source, Path) and stamp_of(source) != self._stamps[at]:
            raise InputError(
                f"{source} has been removed or replaced since these results were made; "
                "read the tables that were written, or run again"
            )
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            yield file

    def hold(self) -> None:
        """Reads the files into memory, after which they may go."""
        vars(self).update(self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        contents = []
        for at in range(len(self._sources)):
            with self._opened(at) as file:
                contents.append(file.read())
        return vars(self) | {"_sources": contents, "_owner": None}
