"""Frames kept on disk for as long as a command runs."""

import io
from collections.abc import Sequence

import polars as pl

from veritrait.runtime.spool import Spool


class Shelf:
    """Frames of one schema. Each column is stored apart, and an empty one not at all."""

    def __init__(self, schema: pl.Schema, spool: Spool) -> None:
        self._schema = schema
        self._spool = spool
        self._heights: list[int] = []
        self._places: list[dict[str, tuple[int, int]]] = []

    def __len__(self) -> int:
        return len(self._heights)

    def put(self, frame: pl.DataFrame) -> None:
        places = {}
        for column in frame:
            if column.count():
                data = packed(column)
                places[column.name] = self._spool.append(data), len(data)
        self._places.append(places)
        self._heights.append(len(frame))

    def get(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        places = self._places[index]
        return pl.DataFrame(
            unpacked(self._spool.read(*places[name]))
            if name in places
            else pl.Series(name, [], self._schema[name]).clear(self._heights[index])
            for name in columns
        )

    def has(self, column: str) -> bool:
        return any(column in places for places in self._places)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy. A few rows may otherwise keep all of their source in memory."""
    return pl.DataFrame(unpacked(packed(column)) for column in frame)


def packed(column: pl.Series, *, compress: bool = False) -> bytes:
    """Compressed text takes a fifth of the room, and three times as long to read."""
    buffer = io.BytesIO()
    frame = column.rechunk().to_frame()
    # Arrow's newer layout of text compresses better. The older one is smaller as it stands.
    if compress:
        frame.write_ipc_stream(buffer, compression="lz4", compat_level=pl.CompatLevel.newest())
    else:
        frame.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def unpacked(data: bytes) -> pl.Series:
    return pl.read_ipc_stream(data).to_series()
