"""What a scan is asked for: traits, covariates, weighted sums, and a test for each trait."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.archive import storable
from veritrait.association.fits import Fit, Sums
from veritrait.association.retests import Retest
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.phenotypes import Sheet, analysed
from veritrait.dataset.selection import Selection
from veritrait.statistics.regression import rank_normal


@storable
@dataclass(frozen=True)
class Weights:
    """Columns w to sum over people, where c is the centred genotype and 0 for a missing call.

    NaN counts as 0. Columns of one name are the same column, and are summed once.
    """

    linear: Mapping[str, Floats] = field(default_factory=dict)
    """For the sum of w c."""
    squared: Mapping[str, Floats] = field(default_factory=dict)
    """For the sum of w c^2."""

    def __or__(self, other: Weights) -> Weights:
        return Weights({**self.linear, **other.linear}, {**self.squared, **other.squared})

    def map(self, change: Callable[[Floats], Floats]) -> Weights:
        linear = {name: change(column) for name, column in self.linear.items()}
        return Weights(linear, {name: change(column) for name, column in self.squared.items()})


@dataclass(frozen=True)
class Request:
    """What the scanner must do for one trait on one chromosome."""

    values: Floats
    binary: bool = False
    offsets: Floats | None = None
    """Log odds that a logistic model holds fixed."""
    weights: Weights = field(default_factory=Weights)
    retest: Retest | None = None
    """Replaces the scan's BETA and SE, before `finish`."""
    finish: Callable[[Fit, Sums], Fit] = lambda fit, _: fit
    """The trait's result, from the scan of `values` and the sums."""
    finishes_p: bool = False
    """Whether `finish` gives its own P, which spares the scanner working one out."""
    outcome: Request | None = None
    """If `values` stand for a 0/1 trait: that trait, to count cases and test rare variants."""


type Test = Callable[[str], Request]
"""Given the chromosome."""


@storable
@dataclass(frozen=True)
class PlainTest:
    trait: Column

    def __call__(self, chromosome: str) -> Request:
        return Request(self.trait.values, self.trait.kind == Kind.BINARY)


@storable
@dataclass(frozen=True)
class Design:
    """Every column has a value for each of `Selection.people`."""

    traits: list[Column]
    covariates: dict[str, Floats]
    tests: Sequence[Test] | None = None
    """For each trait, if the tests change with the chromosome."""
    weights: Weights = field(default_factory=Weights)
    """Sums that the caller wants, besides those of the tests."""

    def requests(self, chromosome: str) -> list[Request]:
        return [test(chromosome) for test in self.tests or map(PlainTest, self.traits)]

    def only(self, places: Sequence[int]) -> Design:
        """Of some of the traits."""
        tests = self.tests and [self.tests[at] for at in places]
        return replace(self, traits=[self.traits[at] for at in places], tests=tests)


def joined(designs: Sequence[Design], weights: Weights) -> Design:
    """The traits of designs that have the same covariates, to scan in one pass."""
    traits = [trait for design in designs for trait in design.traits]
    tests = [test for design in designs for test in design.tests or map(PlainTest, design.traits)]
    is_plain = not any(design.tests for design in designs)
    return replace(designs[0], traits=traits, tests=None if is_plain else tests, weights=weights)


def read_design(selection: Selection, sheet: Sheet) -> Design:
    """The target comes before the other traits."""
    if len(sheet.targets) != 1:
        raise InputError(f"--target picks {len(sheet.targets)} columns; name exactly one")
    names = list(dict.fromkeys(sheet.targets + sheet.names))
    return Design(sheet.traits(names, sheet.rows_of(selection)), sheet.covariates(selection))


def normalised(selection: Selection, design: Design) -> Design:
    among = analysed(selection, design.covariates)
    traits = [
        x if x.kind == Kind.BINARY else replace(x, values=rank_normal(x.values, among))
        for x in design.traits
    ]
    return replace(design, traits=traits)
