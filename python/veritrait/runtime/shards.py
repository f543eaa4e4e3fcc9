"""One share of a genome-wide command, and the checks that let shares be merged."""

import glob
import json
import os
import re
from dataclasses import asdict, dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.runtime import log
from veritrait.runtime.digests import checksum
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.record import Record

MAX_SHARDS = 100_000
type ShardLike = str | tuple[int, int]
"""The third of ten is "3/10" or (3, 10)."""


@dataclass(frozen=True, order=True)
class Shard:
    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, given: ShardLike) -> Shard:
        text = given if isinstance(given, str) else "/".join(map(str, given))
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
            raise InputError(
                f"--shard {text}: give I/N, with I from 1 to N and N at most {MAX_SHARDS:,}"
            )
        return cls(int(found[1]), int(found[2]))

    def span(self, total: int) -> slice:
        return slice(total * (self.index - 1) // self.count, total * self.index // self.count)

    def prefix(self, out: FilePath) -> str:
        return f"{_stem(out)}.shard{self.index}of{self.count}"

    def sign(self, out: FilePath, outputs: Outputs, fingerprint: str) -> None:
        """Lists the staged files in the shard's record, which `Shards` checks them against."""
        start = len(Path(self.prefix(out)).name) + 1
        files = {path.name[start:]: staged for path, staged in outputs.staged.items()}
        checksums = {name: checksum(staged) for name, staged in files.items() if name != "json"}
        log.record().shard = asdict(self) | {"fingerprint": fingerprint, "files": checksums}


class Shards:
    """Every shard of one run, each present once and as it was written."""

    def __init__(self, out: FilePath, count: int | None = None, *, fresh: bool = False) -> None:
        """With `count`, the shards of a run that was split any other way are ignored.

        `fresh` ones have just been written or checked by this process, and are not read again.
        """
        self.out = out
        stem = _stem(out)
        found = [(shard, path) for shard, path in records_of(out) if count in (None, shard.count)]
        if not found:
            raise InputError(f"there is no {stem}.shard*.json; give the --out of the shards")
        if len(counts := sorted({shard.count for shard, _ in found})) > 1:
            raise InputError(
                f"{stem} has shards of runs split {counts[0]} ways and {counts[1]} ways; "
                "remove those of one"
            )
        self.shards = [shard for shard, _ in found]
        contents = [read_record(shard, path) for shard, path in found]
        if not fresh:
            for shard, content in zip(self.shards, contents, strict=True):
                check_files(out, shard, content)
        present = {shard.index for shard in self.shards}
        if absent := [at for at in range(1, counts[0] + 1) if at not in present]:
            raise InputError(
                f"{stem}: {len(absent):,} of {counts[0]:,} shards are missing or unfinished "
                f"({log.examples(absent, 10)}); run those first"
            )
        if len(found) > counts[0]:
            raise InputError(f"{stem}: a shard is repeated under two spellings of its number")
        for (_, path), content in zip(found, contents, strict=True):
            if content["shard"]["fingerprint"] != contents[0]["shard"]["fingerprint"]:
                raise InputError(
                    f"{path} does not match {found[0][1]}: their inputs, settings or versions "
                    "differ; run every shard with the same command"
                )
        self.names = list(contents[0]["shard"]["files"])
        """What follows the prefix in the name of each file."""
        self.fingerprint: str = contents[0]["shard"]["fingerprint"]
        self.checksums = [content["shard"]["files"] for content in contents]
        self.record = Record.combined(contents)

    def files(self, name: str) -> list[Path]:
        return [Path(f"{shard.prefix(self.out)}.{name}") for shard in self.shards]

    def remove(self) -> None:
        for name in ["json", *self.names]:
            for path in self.files(name):
                path.unlink()


def records_of(out: FilePath) -> list[tuple[Shard, Path]]:
    """Every shard that has finished, however its run was split."""
    stem = _stem(out)
    found = []
    for name in glob.glob(f"{glob.escape(stem)}.shard*of*.json"):  # noqa: PTH207
        if numbers := re.fullmatch(r"\.shard(\d+)of(\d+)\.json", name.removeprefix(stem)):
            found.append((Shard(int(numbers[1]), int(numbers[2])), Path(name)))
    return sorted(found)


def read_record(shard: Shard, path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        index, count, _ = itemgetter("index", "count", "files")(content["shard"])
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is not the record of a shard; run that shard again") from None
    if Shard(index, count) != shard:
        raise InputError(f"{path} repeats shard {index}/{count}; run shard {shard.index}")
    return content


def check_files(out: FilePath, shard: Shard, record: dict[str, Any]) -> None:
    for name, written in record["shard"]["files"].items():
        if checksum(file := Path(f"{shard.prefix(out)}.{name}")) != written:
            raise InputError(f"{file} is not the file that shard {shard.index} wrote; run it again")


def _stem(out: FilePath) -> str:
    return os.fspath(out).replace("{chr}", "all")
