"""Keeps the slow stages of a study, under a digest of everything that each depends on."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import polars as pl

from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.outputs import Outputs

FILE_NAME = re.compile(r"\.?[\w -]+\.[0-9a-f]{32}\.parquet(\.\w+\.partial)?")
"""Of a stage, whole or as a killed run left it."""


class Stages:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._used: set[Path] = set()

    @property
    def are_kept(self) -> bool:
        return self._folder is not None

    def get(self, name: str, inputs: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """`inputs` of None mean that some cannot be told from others, so nothing is kept."""
        path = None
        if self._folder and inputs is not None:
            path = self._folder / f"{name}.{digest(inputs)}.parquet"
            self._used.add(path)
            # A file that is absent or damaged is simply made again.
            with suppress(OSError, KeyError, pl.exceptions.PolarsError):
                said = json.loads(pl.read_parquet_metadata(path)["veritrait"])
                table = pl.read_parquet(path, glob=False).rechunk()
                log.info(f"Reusing the {name} of an earlier run.")
                log.record().results.setdefault("reused", []).append(name)
                log.replay(said)
                return table
        with log.section() as said:
            table = compute()
        if path:
            with Outputs(None) as outputs:
                staged = outputs.stage(path, private=True)
                metadata = {"veritrait": json.dumps(said)}
                table.write_parquet(staged, compression="lz4", metadata=metadata)
        return table

    def remove_unused(self) -> None:
        """They may hold the data of people who have since withdrawn. The record lists the rest."""
        if self._folder is None:
            return
        for path in self._folder.glob("*"):
            if FILE_NAME.fullmatch(path.name) and path not in self._used:
                path.unlink()
        log.results(stages=sorted(path.name for path in self._used))
