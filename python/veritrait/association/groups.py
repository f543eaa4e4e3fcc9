"""A scan's traits, in groups that fit in memory. No trait's result depends on its group."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from veritrait._core import BLOCK_BYTES, BLOCK_VARIANTS, InputError
from veritrait.aliases import FilePath, Floats
from veritrait.association.condition import conditioned
from veritrait.association.design import Design, normalised
from veritrait.association.offsets import with_predictions
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.phenotypes import Sheet, analysed
from veritrait.dataset.selection import Selection
from veritrait.io.loco import loco_files
from veritrait.runtime import log
from veritrait.runtime.digests import digest, sample_file
from veritrait.runtime.executors import PATH
from veritrait.runtime.resources import available_mebibytes
from veritrait.whole_genome.sizes import GROUPS, exact_bytes, least_room

if TYPE_CHECKING:
    from veritrait.association.mixed import Mixed

LIBRARIES = 330 * 2**20
"""Bytes that Python, its libraries and a chunk of a table take."""
BYTES_PER_VARIANT = 20
"""Its row number and, in BGEN, its place in the file."""
BYTES_PER_ROW = 330
"""Of the variants and results in hand, which are at most about a million."""


def fixed_bytes(selection: Selection, covariates: int) -> float:
    """What a scan takes, whatever its traits."""
    variants = selection.variants_read
    people = len(selection.people)
    blocks = selection.resources.threads * min(BLOCK_VARIANTS * people / 4, BLOCK_BYTES)
    fixed = LIBRARIES + blocks + people * (400 + 40 * covariates)
    return fixed + BYTES_PER_VARIANT * variants + BYTES_PER_ROW * min(variants, 10**6)


def allowed_bytes(memory: float | None) -> float:
    """`memory` is in MiB. By default it is half of what there is."""
    return 2**20 * (available_mebibytes() / 2 if memory is None else memory)


def spare_bytes(memory: float | None, fixed: float, largest: float) -> float:
    """What `memory` MiB leave for traits, which must be enough for the `largest`."""
    least = fixed + largest
    if memory is None:
        return max(allowed_bytes(memory), 2 * least) - fixed
    if not allowed_bytes(memory) >= least:
        raise InputError(
            f"--memory is {memory:g} MiB, and these samples, covariates and variants need "
            f"{least / 2**20 + 1:.0f}"
        )
    return allowed_bytes(memory) - fixed


def in_groups(costs: Mapping[str, float], budget: float) -> list[list[str]]:
    """Runs of names whose costs add up to at most the `budget`."""
    groups: list[list[str]] = []
    room = 0.0
    for name, cost in costs.items():
        if cost > room or not groups:
            groups.append([])
            room = budget
        groups[-1].append(name)
        room -= cost
    return groups


def model_names(mixed: bool) -> pl.Expr:
    """From the column BINARY."""
    binary = pl.when("BINARY").then(pl.lit("binary mixed" if mixed else "logistic"))
    return binary.otherwise(pl.lit("linear mixed" if mixed else "linear"))


@dataclass(frozen=True)
class Adjustments:
    """What is done to the traits before they are scanned."""

    rank_normalise: bool
    mixed: bool
    model_genotypes: GenotypesLike | None = field(metadata=PATH)
    pred: FilePath | None = field(metadata=PATH)
    condition: list[str]
    """The IDs of variants that join the covariates."""
    model: FilePath | None = field(default=None, metadata=PATH)
    save_model: FilePath | None = field(default=None, metadata=PATH)

    @property
    def fits_model(self) -> bool:
        return self.mixed or self.model_genotypes is not None or self.save_model is not None

    def check(self) -> None:
        if self.fits_model and self.pred is not None:
            raise InputError("give either --mixed or --pred: each is a whole-genome model")
        others = {
            "--model-genotypes": self.model_genotypes,
            "--pred": self.pred,
            "--condition": self.condition or None,
            "--save-model": self.save_model,
        }
        for flag, value in others.items():
            if self.model is not None and value is not None:
                raise InputError(f"--model is already fitted, so {flag} cannot go with it")


class TraitGroups:
    def __init__(
        self, selection: Selection, tables: Sheet, adjustments: Adjustments, memory: float | None
    ) -> None:
        self.selection = selection
        self._tables = tables
        self.rank_normalise = adjustments.rank_normalise
        self._pred = adjustments.pred
        self._memory = memory
        self._genome = None
        if adjustments.fits_model:
            self._genome = selection.whole_genome(adjustments.model_genotypes)
        self._rows = tables.rows_of(selection)
        covariates = tables.covariates(selection)
        self.covariates = conditioned(selection, covariates, adjustments.condition)
        self._among = analysed(selection, self.covariates)
        if self._genome is not None:
            # A saved model must not hold the values of anyone who was left out.
            self.covariates = {name: self._masked(x) for name, x in self.covariates.items()}
        self._room = 0.0
        """The bytes for fitting the whole-genome model."""
        budget = self._budget(memory)
        # Every trait is checked now, so that none fails after hours of work on the others.
        size = max(int(budget // self._bytes(True, False)), 1)
        rows = []
        self._digests: list[str] = []
        self._held = None
        self.measured = np.zeros(len(self._rows), bool)
        """Who has at least one of the traits."""
        if size < len(tables.names):
            tables.cells.table.expect(tables.names)
        for start in range(0, len(tables.names), size):
            traits = self._read(tables.names[start : start + size])
            for trait in traits:
                count = int((self._among & ~np.isnan(trait.values)).sum())
                rows.append((trait.name, trait.kind == Kind.BINARY, count))
                self.measured |= ~np.isnan(trait.values)
            if size >= len(tables.names):
                self._held = traits
            else:
                self._digests += map(digest, traits)
        if not rows:
            raise InputError(f"{tables.cells.table.label} has no trait to scan")
        summary = pl.DataFrame(rows, ["TRAIT", "BINARY", "N"], orient="row")
        self.summary = summary.with_columns(MODEL=model_names(self._genome is not None))
        self.costs = {}
        """The bytes of each trait."""
        for name, binary, count in rows:
            self.costs[name] = self._bytes(count == self._among.sum(), binary)
            if self._genome is not None and count < self._among.sum():
                self.costs[name] += exact_bytes(count)
        self.names = in_groups(self.costs, budget)
        if len(self.names) > 1:
            log.info(f"To fit in memory, the traits are scanned in {len(self.names)} groups.")

    def _bytes(self, complete: bool, binary: bool) -> float:
        """For one trait. One with gaps, or a binary one, needs its own copy of the covariates."""
        covariates = len(self.covariates) + 1
        per_person = 64 if complete else 136 + 10 * covariates
        if binary:
            per_person += 40 + 4 * covariates
        if self._genome is not None or self._pred:
            per_person += 4 * GROUPS
        per_thread = BLOCK_VARIANTS * (100 + 8 * covariates)
        return len(self._rows) * per_person + per_thread * self.selection.resources.threads

    def _budget(self, memory: float | None) -> float:
        """The bytes left for traits."""
        people = len(self._rows)
        fixed = fixed_bytes(self.selection, len(self.covariates))
        largest = self._bytes(False, True)
        if self._genome is None:
            return spare_bytes(memory, fixed, largest)
        least = least_room(people, len(self.covariates) + 1, len(self._genome))
        spare = spare_bytes(memory, fixed + least, largest)
        for_traits = min(largest * len(self._tables.names), max(spare / 2, largest))
        self._room = least + spare - for_traits
        return for_traits

    def _masked(self, values: Floats) -> Floats:
        return np.where(self._among, values, np.nan)

    def _read(self, names: list[str]) -> list[Column]:
        return self._tables.traits(names, self._rows)

    @cached_property
    def mixed(self) -> Mixed:
        # They would slow the start of every plain scan.
        from veritrait.association.mixed import Mixed
        from veritrait.whole_genome.model import WholeGenome

        assert self._genome is not None
        genome = WholeGenome(self.selection, self._genome, self._among, self._memory, self._room)
        return Mixed(self.selection, genome, self.covariates)

    def design(self, group: int) -> Design:
        wanted = set(self.names[group])
        traits = [x for x in self._held or self._read(self.names[group]) if x.name in wanted]
        design = Design(traits, self.covariates)
        if self.rank_normalise:
            design = normalised(self.selection, design)
        if self._genome is not None:
            self.mixed.forget()
            traits = [replace(trait, values=self._masked(trait.values)) for trait in design.traits]
            design = self.mixed.design(traits)
            self.mixed.record(traits)
            self.mixed.release()
        return with_predictions(self.selection, design, self._pred) if self._pred else design

    def fingerprint(self, *, stamps: bool = False) -> str:
        traits = self._digests or list(map(digest, self._held or []))
        model = None if self._genome is None else self._genome.fingerprint(stamps=stamps)
        paths = loco_files(self._pred).values() if self._pred else []
        return digest(
            self.selection.fingerprint(stamps=stamps),
            [traits, self.covariates, self.rank_normalise],
            [model, *(sample_file(path, stamps) for path in paths if path.exists())],
        )
