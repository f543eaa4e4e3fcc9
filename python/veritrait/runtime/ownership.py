"""Which files at a destination are Veritrait's own, so that it may replace or remove them."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from veritrait._core import InputError
from veritrait.runtime import unlisted
from veritrait.runtime.destinations import Destination

JOURNAL = "moving"
"""In the work folder: the files that were about to take their names when a job was killed."""
STRETCH = 2**14
SHARD = re.compile(r"\.shard\d+of\d+\.")
"""No one else gives such names, and a damaged shard must be run again."""


def mark(path: Path) -> str:
    """The size, and a hash of the start, middle and end: cheap, and the same for a copy."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        starts = [0, size // 2, max(size - STRETCH, 0)]
        sample = b"".join(os.pread(file.fileno(), STRETCH, start) for start in starts)
    return f"{size}-{hashlib.sha256(sample).hexdigest()[:16]}"


class Earlier:
    """What earlier jobs wrote, by their record. Make it under the destination's lock."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._journal = destination.work_folder / JOURNAL
        record = _read_record(destination.record)
        listed = record.get("outputs", {}) | record.get("earlier_outputs", {})
        if record and "outputs" not in record:
            paths = filter(Path.is_file, unlisted.files_of(record, destination))
            listed = {destination.name_of(path): mark(path) for path in paths}
        self._names = set(listed)
        self._marks = set(listed.values())
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else []:
            with suppress(ValueError):
                moving = json.loads(line)
                self._names.update(moving)
                self._marks.update(moving.values())

    def files_besides(self, paths: Iterable[Path]) -> list[Path]:
        """Those that are still there, whether or not someone has changed them."""
        names = sorted(self._names - set(map(self._destination.name_of, paths)))
        return list(filter(Path.is_file, map(self._destination.record.parent.joinpath, names)))

    def wrote(self, path: Path) -> bool:
        if path == self._destination.record:
            return bool(_read_record(path)) or bool(SHARD.search(path.name))
        if not path.is_file():
            return False
        if SHARD.search(path.name) or mark(path) in self._marks:
            return True
        is_listed = self._destination.name_of(path) in self._names
        return not is_listed and unlisted.is_scan_table(path)

    def check(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path.exists(follow_symlinks=False) and not self.wrote(path):
                raise InputError(
                    f"{path} would be replaced, and no record shows that Veritrait wrote it as it "
                    "is now; choose another --out, or move that file away"
                )

    def announce(self, marks: dict[str, str]) -> None:
        """Files take their names before the record that lists them does."""
        with self._journal.open("a") as journal:
            journal.write(f"\n{json.dumps(marks)}")


def _read_record(path: Path) -> dict[str, Any]:
    """Empty unless it is one of Veritrait's."""
    with suppress(ValueError):
        content = json.loads(path.read_bytes()) if path.is_file() else None
        if isinstance(content, dict) and {"command", "arguments", "input_bytes"} <= content.keys():
            return content
    return {}
