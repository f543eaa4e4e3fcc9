"""Runs of variants that one scanner can take."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Flags, Floats, Indices
from veritrait.dataset.filters import Filters
from veritrait.dataset.person_table import take
from veritrait.io.genotypes.part import Part
from veritrait.runtime.resources import Resources

type Inheritance = Literal["diploid", "X", "Y", "MT"]
INHERITANCES: dict[str, Inheritance] = {"X": "X", "Y": "Y", "MT": "MT"}


@dataclass(frozen=True)
class Segment:
    """Consecutive variants of one file that are inherited alike."""

    part: Part
    inheritance: Inheritance
    variants: NDArray[np.uint32]
    people: Indices
    """For each sample of the file, its row in `Selection.people`."""
    kept: Flags
    haploid: Flags

    @property
    def founders(self) -> Flags:
        return self.part.samples["FOUNDER"].to_numpy()

    @property
    def chromosome(self) -> str:
        """Of its first variant."""
        runs = self.part.variants.chromosome_runs(self.variants[:1])
        return runs[0][0] if runs else self.part.variants.chromosomes[0]

    def exclusions(self, filters: Filters, resources: Resources) -> NDArray[np.int8]:
        """For each variant, the first of `_core.EXCLUSIONS` that it fails, or -1."""
        people = self.kept, self.founders, self.haploid
        scanner = _core.Scanner(*people, [], [], [], filters, resources.threads)
        advance = resources.stage("Filtering", len(self.variants))
        return scanner.scan(self.part.source, self.variants, advance)["exclusions"]

    def places_of(self, people: Indices, everyone: int) -> Indices:
        """Where some rows of `Selection.people` are among the file's samples, or -1."""
        places = np.full(everyone, -1)
        places[self.people] = np.arange(len(self.people))
        return np.asarray(places[people])

    def in_file_order(self, columns: Iterable[Floats]) -> list[Floats]:
        """From a value for each of `Selection.people` to one for each sample of the file."""
        if np.array_equal(self.people, np.arange(len(self.people))):
            return [np.ascontiguousarray(column[: len(self.people)]) for column in columns]
        return [take(column, self.people) for column in columns]
