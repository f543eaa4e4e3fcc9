"""The record of one command: what it was asked, what it found, and what it dropped."""

import dataclasses
import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.types import Progress

logger = logging.getLogger("veritrait")


class InputWarning(UserWarning):
    """The input was used, but something in it deserves a look."""


class Record:
    """Counts and notes that can be shared: none of them names a person."""

    def __init__(
        self, command: str, arguments: Mapping[str, Any] | None = None, *, silent: bool = False
    ) -> None:
        self.log = logger.debug if silent else logger.info
        given = dict(arguments or {})
        self.command = command
        self._lock = threading.Lock()
        self.progress: Progress | None = given.pop("progress", None)
        self.arguments = {name: _describe(value) for name, value in given.items()}
        self.threads: int = given.get("threads") or _core.available_threads()
        if self.threads < 1:
            raise InputError(f"--threads is {self.threads}; it must be at least 1")
        self.inputs: dict[Path, int] = {}
        self.counts: dict[str, int] = {}
        self.dropped: dict[str, int] = {}
        self.tallies: dict[str, dict[str, int]] = {"counts": {}, "dropped": {}}
        self._shared_notes: list[str] | None = None
        self.shard: dict[str, Any] = {}
        self.results: dict[str, Any] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._logged: set[str] = set()

    def read(self, *paths: Path) -> None:
        self.inputs |= {path: path.stat().st_size for path in paths}

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
        if message not in self._logged:
            self._logged.add(message)
            self.log(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warnings.warn(message, InputWarning, stacklevel=2)

    def drop(self, reason: str, count: int) -> None:
        if count:
            with self._lock:
                self.dropped[reason] = self.dropped.get(reason, 0) + int(count)
            self.log("Dropped %s %s.", f"{count:,}", reason)

    def tally(self, section: Literal["counts", "dropped"], name: str, count: int) -> None:
        """Adds to a count that is summed over batches, resumed attempts and shards."""
        if count:
            self.tallies[section][name] = self.tallies[section].get(name, 0) + int(count)

    @contextmanager
    def capture(self, *, keep: bool = True, inherit: bool = False) -> Iterator[dict[str, Any]]:
        """Collects some work's notes and tallies for `replay`; or, without `keep`, drops them.

        It starts with no notes, unless it may `inherit` those from before the first such work.
        """
        before, said = (self.notes, self.tallies, self.dropped, self.log), dict[str, Any]()
        if inherit and self._shared_notes is None:
            self._shared_notes = list(self.notes)
        self.notes = list(self._shared_notes or []) if inherit else []
        self.tallies = {"counts": {}, "dropped": {}}
        if not keep:
            self.dropped, self.log = {}, logger.debug
        try:
            yield said
        finally:
            said |= {"notes": self.notes, "tallies": self.tallies}
            self.notes, self.tallies, self.dropped, self.log = before
        if keep:
            self.replay(said)

    def replay(self, said: dict[str, Any]) -> None:
        """Tallies replace earlier ones, as they come from another pass over the same variants."""
        self.notes = list(dict.fromkeys(self.notes + said["notes"]))
        self.tallies = said["tallies"] if any(said["tallies"].values()) else self.tallies

    def aside(self) -> "Record":
        """For work whose notes and counts would only repeat or confuse this command's."""
        other = Record(
            self.command, {"threads": self.threads, "progress": self.progress}, silent=True
        )
        other.inputs, other.warnings = self.inputs, self.warnings
        return other

    def stage(self, name: str, total: int) -> Callable[[int], None]:
        """A function to call with each further number of steps done."""
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if self.progress:
                self.progress(name, done, total)

        return advance

    def content(self) -> dict[str, Any]:
        tallies = {name: dict(sorted(own.items())) for name, own in self.tallies.items()}
        return {
            "version": _core.__version__,
            "command": self.command,
            "arguments": self.arguments,
            "seed": self.arguments.get("seed"),
            "input_bytes": {str(name): size for name, size in sorted(self.inputs.items())},
            "counts": self.counts | tallies["counts"],
            "dropped": self.dropped | tallies["dropped"],
            "results": _describe(self.results),
            "notes": self.notes,
            "warnings": self.warnings,
        } | ({"shard": self.shard | {"tallies": tallies}} if self.shard else {})

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.content(), indent=2) + "\n")

    def progress_so_far(self) -> dict[str, Any]:
        """What `restore` needs to go on from here."""
        return {"tallies": self.tallies, "results": _describe(self.results), "notes": self.notes}

    def restore(self, saved: dict[str, Any]) -> None:
        self.results = saved["results"]
        self.replay(saved)

    @classmethod
    def combined(cls, shards: list[dict[str, Any]]) -> "Record":
        """The record of one run, from the `content` of each of its shards."""
        first = shards[0]
        record = cls(first["command"], first["arguments"] | {"shard": None})
        record.inputs = {Path(name): size for name, size in first["input_bytes"].items()}
        record.counts, record.dropped = (
            {k: v for k, v in first[section].items() if k not in first["shard"]["tallies"][section]}
            for section in ("counts", "dropped")
        )
        record.results = first["results"]
        record.notes, record.warnings = (
            list(dict.fromkeys(line for shard in shards for line in shard[kind]))
            for kind in ("notes", "warnings")
        )
        for shard in shards:
            for section, own in shard["shard"]["tallies"].items():
                for name, count in own.items():
                    record.tally(section, name, count)
        return record


def _describe(value: Any) -> Any:
    """A value as JSON can hold it. Tables, arrays and lists of people appear by type only."""
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, dict):
        return {name: _describe(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):
        described = {}
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            listed = field.metadata.get("ids") and not isinstance(item, str | os.PathLike | None)
            described[field.name] = f"<{len(item)} IDs>" if listed else _describe(item)
        return described
    return f"<{type(value).__name__}>"
