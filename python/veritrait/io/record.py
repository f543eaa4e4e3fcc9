"""The record of one command: what it was asked, what it found, and what it dropped."""

import dataclasses
import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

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
        self._log = logger.debug if silent else logger.info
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
        self.results: dict[str, Any] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def read(self, *paths: Path) -> None:
        self.inputs |= {path: path.stat().st_size for path in paths}

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            self._log(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warnings.warn(message, InputWarning, stacklevel=2)

    def drop(self, reason: str, count: int) -> None:
        if count:
            with self._lock:
                self.dropped[reason] = self.dropped.get(reason, 0) + int(count)
            self._log("Dropped %s %s.", f"{count:,}", reason)

    def stage(self, name: str, total: int) -> Callable[[int], None]:
        """A function to call with each further number of steps done."""
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if self.progress:
                self.progress(name, done, total)

        return advance

    def write(self, path: Path) -> None:
        content = {
            "version": _core.__version__,
            "command": self.command,
            "arguments": self.arguments,
            "seed": self.arguments.get("seed"),
            "input_bytes": {str(name): size for name, size in self.inputs.items()},
            "counts": self.counts,
            "dropped": self.dropped,
            "results": _describe(self.results),
            "notes": self.notes,
            "warnings": self.warnings,
        }
        path.write_text(json.dumps(content, indent=2) + "\n")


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
