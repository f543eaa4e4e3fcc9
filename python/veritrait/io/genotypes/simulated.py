"""Simulated genotypes kept as the few numbers that make them, in place of a .bed file."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Floats

SUFFIX = "generator.npz"
FORMAT_VERSION = 1
"""Rises if the simulator ever makes other genotypes from the same numbers."""


@dataclass(frozen=True)
class Generator:
    samples: int
    frequencies: Floats
    segments: NDArray[np.uint32]
    starts: NDArray[np.uint16]
    """Both are empty for independent variants."""
    missing: float
    seed: int

    def source(self) -> _core.Source:
        linkage = (self.segments, self.starts) if len(self.segments) else None
        return _core.Source.simulated(
            int(self.samples), self.frequencies, linkage, float(self.missing), int(self.seed)
        )

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **vars(self))


def load_generator(path: Path, samples: int, variants: int) -> _core.Source:
    try:
        with np.load(path) as file:
            content = dict(file)
        if (version := content.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"format {version} is from a newer Veritrait")
        generator = Generator(**content)
        if (generator.samples, len(generator.frequencies)) != (samples, variants):
            raise InputError("it does not fit the .fam and .bim beside it")
        return generator.source()
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be used: {error}") from None
