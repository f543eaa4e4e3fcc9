"""What a shard's passes over its variants and over its genes both keep track of."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from veritrait.dataset.selection import Selection
from veritrait.runtime.checkpoints import Resumable
from veritrait.study.budget import in_groups
from veritrait.study.fitted import FittedStudy


class ShardPass:
    """Appends to a file for each target, from where a killed attempt stopped."""

    UNIT: str
    """What `span` counts: a key of the outputs' position."""
    STAGE: str

    def __init__(
        self,
        study: FittedStudy,
        selection: Selection,
        span: slice,
        files: Mapping[str, Path],
        outputs: Resumable,
    ) -> None:
        self.study = study
        self.span = span
        self.files = files
        self._outputs = outputs
        self._done: dict[str, int] = outputs.position[self.UNIT]
        total = span.stop - span.start
        self._advance = selection.resources.stage(self.STAGE, total * len(files))
        self._advance(sum(self._done.values()))
        # Progress is reported here, for all of the targets.
        self.selection = copy.copy(selection)
        self.selection.resources = replace(selection.resources, progress=None)

    def unfinished(self, memory: float | None) -> list[list[str]]:
        """The targets, in groups that fit in `memory`."""
        total = self.span.stop - self.span.start
        entries = self.study.entries
        costs = {name: entries[name].cost for name in self.files if self._done.get(name) != total}
        return in_groups(costs, self.selection, self.study.covariates, 0, memory)

    def next_of(self, name: str) -> int:
        """The first variant or gene that a target lacks."""
        return int(self.span.start) + self._done.get(name, 0)

    def wrote(self, names: Sequence[str], count: int) -> None:
        self._done |= {name: self._done.get(name, 0) + count for name in names}
        self._advance(count * len(names))

    def checkpoint(self) -> None:
        self._outputs.checkpoint(self._outputs.position)
