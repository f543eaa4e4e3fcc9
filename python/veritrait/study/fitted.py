"""The fitted study: all that the first stage hands to the other two."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from veritrait import archive
from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, Floats, Indices
from veritrait.archive import storable
from veritrait.association.design import Design
from veritrait.correction.analyses import ScanPlan
from veritrait.dataset.selection import Selection
from veritrait.runtime.destinations import STAGES
from veritrait.runtime.digests import digest, sample_file
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.record import Tallies
from veritrait.study.polygenic import Polygenic
from veritrait.study.protocol import Screen
from veritrait.study.result import Gain

KIND = "fitted study"
VERSION = 1
CONTENTS = "fitted.safetensors"
AGAIN = "run `--stage fit` with the same arguments and --out"


@storable
@dataclass(frozen=True, kw_only=True)
class Fitted:
    """One target. Arrays have a value for each scanned person."""

    name: str
    plan: ScanPlan
    precision: float
    """Of the corrected scan over the observed one."""
    among: Flags
    """Which of `Selection.people` are scanned."""
    folds: Indices
    weights: Floats
    """Of the labelled, for how unlikely they were to be."""
    mixed: bool
    related: bool
    """Whether that model has relatives or ancestry to allow for."""
    polygenic: Polygenic | None
    inflated: bool
    distant_ld: tuple[float, float, float] | None
    approach: dict[str, Any]
    """Those fields of `Approach` that the fit settles."""
    gain: Gain
    checks: pl.DataFrame
    inputs: pl.DataFrame
    input_design: Design
    """To scan the normal scores of the most important inputs, which come first."""
    said: dict[str, Any]
    """Of this target, as `Record.said` gives it."""

    @property
    def is_driven(self) -> bool:
        """Whether the labelling can bias the observed scan."""
        return bool(self.approach["drivers"]) or not self.checks["PASSED"][-1]


@storable
@dataclass(frozen=True)
class Entry:
    """Where a `Fitted` is, and what it takes to scan it."""

    file: str
    covariates: str
    """A digest. Those with the same are scanned as one."""
    cost: int
    """In bytes."""
    trial: str | None
    """A file of its scans, if it was tried on every variant."""
    tallies: Tallies
    """Of that trial."""


def half_of(name: str) -> str:
    """The name under which a target is fitted again, with half of its labelled hidden."""
    return f"{name}\0half"


@storable
@dataclass(frozen=True, kw_only=True)
class FittedStudy:
    """Its files are working files, which only the code that wrote them reads."""

    code: str
    settings: dict[str, Any]
    tables: dict[str, str]
    """A digest of each table that is a file."""
    genotypes: str
    stamps: str
    """As `genotypes`, but it changes with any edit to the files, and differs for a copy."""
    screen: Screen
    covariates: int
    """How many there are."""
    failures: dict[str, str | None]
    """Of every target that was asked for, in order."""
    entries: dict[str, Entry]
    said: dict[str, Any]
    """Of all the targets, as `Record.said` gives it."""
    files: list[str]
    """Every step that it keeps."""

    @property
    def targets(self) -> list[str]:
        return [name for name, failure in self.failures.items() if not failure]

    @property
    def fingerprint(self) -> str:
        """The entries' files are named by their content."""
        return digest(self.stamps, {name: entry.file for name, entry in self.entries.items()})

    def save(self, out: FilePath) -> None:
        with Outputs(None) as outputs:
            staged = outputs.stage(Path(out, STAGES, CONTENTS), private=True)
            archive.save(self, staged, KIND, VERSION)

    @classmethod
    def open(cls, out: FilePath) -> FittedStudy:
        if not (path := Path(out, STAGES, CONTENTS)).exists():
            raise InputError(f"{out} holds no fitted study; first {AGAIN}")
        study: FittedStudy = archive.load(path, KIND, VERSION)
        if study.code != digest():
            raise InputError(f"the study in {out} was fitted by another version; {AGAIN}")
        return study

    def check_arguments(self, settings: dict[str, Any], tables: Mapping[str, object]) -> None:
        """The `tables` are not needed, but one that is there must be the one that was fitted."""
        for name, value in settings.items():
            if value != self.settings[name]:
                raise InputError(
                    f"--{name.replace('_', '-')} is {value!r} here, but the study was fitted with "
                    f"{self.settings[name]!r}; give every stage the same arguments"
                )
        for name, content in table_digests(tables).items():
            if self.tables.get(name, content) != content:
                raise InputError(f"--{name} has changed since the study was fitted; {AGAIN}")

    def screened(self, selection: Selection) -> Selection:
        """Applies the study's filters, and checks that it is of these people and variants."""
        self.screen.apply(selection)
        if selection.fingerprint() != self.genotypes:
            raise InputError(
                "the genotypes, samples or filters are not those that the study was fitted with; "
                f"give every stage the same ones, or {AGAIN}"
            )
        return selection

    def load(self, out: FilePath, names: Sequence[str]) -> list[Fitted]:
        """What those of one file have in common is loaded once."""
        # A worker may not have met the classes that a fit stores, and an archive imports nothing.
        import_module("veritrait.study.fit")
        by_file = defaultdict(list)
        for name in names:
            by_file[self.entries[name].file].append(name)
        found: dict[str, Fitted] = {}
        for file, keys in by_file.items():
            if not (path := Path(out, STAGES, file)).exists():
                raise InputError(f"{path} is missing; {AGAIN}")
            found |= archive.load(path, KIND, VERSION, keys)
        return [found[name] for name in names]


def table_digests(tables: Mapping[str, object]) -> dict[str, str]:
    paths = {name: Path(x) for name, x in tables.items() if isinstance(x, str | os.PathLike)}
    return {name: digest(sample_file(x, stamps=False)) for name, x in paths.items() if x.is_file()}
