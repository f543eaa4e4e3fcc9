"""What a scan fits: traits, covariates, and any adjustment for each chromosome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.phenotypes import Sheet, analysed
from veritrait.dataset.selection import Selection
from veritrait.statistics.regression import rank_normal

Fits = dict[str, Any]
"""One trait's results for a batch of variants, an array for each column."""


@dataclass(frozen=True)
class Adjusted:
    """A trait as the scanner takes it on one chromosome."""

    values: Floats
    binary: bool = False
    offsets: Floats | None = None
    """Log odds that a logistic model holds fixed."""
    companions: Sequence[Floats] = ()
    """Scanned beside it. Traits that hold the same arrays share the work."""
    finish: Callable[[Fits, list[Fits]], None] | None = None
    """Changes its results in place, given those of its companions."""

    @classmethod
    def plain(cls, trait: Column, chromosome: str = "") -> Adjusted:
        return cls(trait.values, trait.kind == Kind.BINARY)


Adjuster = Callable[[str], Adjusted]


@dataclass(frozen=True)
class Design:
    """Every column has a value for each of `Selection.people`."""

    traits: list[Column]
    covariates: dict[str, Floats]
    adjusters: Sequence[Adjuster] | None = None
    """For each trait, if the traits change with the chromosome."""

    def on(self, chromosome: str) -> list[Adjusted]:
        if self.adjusters is None:
            return [Adjusted.plain(trait) for trait in self.traits]
        return [adjuster(chromosome) for adjuster in self.adjusters]


def read_design(selection: Selection, sheet: Sheet) -> Design:
    """The target comes before the other traits."""
    if len(sheet.targets) != 1:
        raise InputError(f"--target picks {len(sheet.targets)} columns; name exactly one")
    names = list(dict.fromkeys(sheet.targets + sheet.names))
    return Design(sheet.traits(names, sheet.rows_of(selection)), sheet.covariates(selection))


def normalised(selection: Selection, design: Design) -> Design:
    among = analysed(selection, design.covariates)
    traits = [
        trait
        if trait.kind == Kind.BINARY
        else replace(trait, values=rank_normal(trait.values, among))
        for trait in design.traits
    ]
    return replace(design, traits=traits)
