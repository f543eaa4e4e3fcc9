"""A study's default variant filters, each applied only where it suits the cohort."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, repeat

import polars as pl

from veritrait._core import InputError
from veritrait.archive import storable
from veritrait.dataset.filters import Filters
from veritrait.dataset.panel import PLACING, Panel
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.runtime import log
from veritrait.whole_genome.markers import passing

PROTOCOL = {"maf": 0.01, "hwe": 1e-10, "min_info": 0.8}
"""The variant filters of Mukherjee, McCaw et al."""
SAMPLED = 5_000
COMMON = Filters(maf=0.05)
DEPARTURE = Filters(hwe=1e-3)
WIDESPREAD = 0.2
"""Faulty calls spoil a few variants. Inbreeding, crossing and mixed ancestry move a great many."""
LEAST_DEPARTURES = 5
VARIANTS_AT_ONCE = 1_000


@storable
@dataclass(frozen=True)
class Screen:
    """The filters that a study settled on, which its later stages apply without deciding again."""

    thresholds: dict[str, float | None]
    tests_hwe: list[bool]
    """For each segment."""

    @classmethod
    def of(cls, selection: Selection) -> Screen:
        thresholds = {name: getattr(selection.filters, name) for name in PROTOCOL}
        return cls(thresholds, [segment.tests_hwe for segment in selection.segments])

    def apply(self, selection: Selection) -> None:
        selection.filters = selection.filters.with_defaults(self.thresholds)
        tests = chain(self.tests_hwe, repeat(True))
        selection.segments = [replace(x, tests_hwe=next(tests)) for x in selection.segments]


def apply_protocol(selection: Selection) -> None:
    """Sets the filters that the user has not, and checks that they leave something to scan."""
    given = selection.filters
    unset = {name: value for name, value in PROTOCOL.items() if getattr(given, name) is None}
    if not any(part.source.has_dosages for part in selection.parts):
        unset.pop("min_info", None)
    for name in _unsuitable(selection, unset):
        del unset[name]
    if "hwe" in unset:
        _spare_x_if_it_departs(selection)
    if unset:
        flags = " ".join(f"{_flag(name)} {value:g}" for name, value in unset.items())
        log.note(f"Variants are filtered by default with {flags}.")
    selection.filters = given.with_defaults(unset)
    _require_a_variant(selection)


def _unsuitable(selection: Selection, defaults: dict[str, float]) -> list[str]:
    """Those of the `defaults` that take Hardy-Weinberg proportions for granted, if these fail."""
    names = [name for name in defaults if name != "maf"]
    if not names:
        return []
    sample = _common(selection, AUTOSOMAL)
    informative = passing(selection, sample, Filters(min_info=defaults.get("min_info")))
    # In a backcross INFO is 2/3 at best. Elsewhere, badly imputed variants must not be the judges.
    if informative.sum() >= WIDESPREAD * len(sample):
        sample = sample.filter(informative)
        names = [name for name in names if name != "min_info"]
    if names and (share := _departing(selection, sample)):
        _note_departures(share, "autosomal variants", " or ".join(map(_flag, names)))
        return names
    return []


def _spare_x_if_it_departs(selection: Selection) -> None:
    """In a cross it does even where the autosomes do not, as the fathers may all have one X."""
    if share := _departing(selection, _common(selection, pl.col("CHR") == "X")):
        _note_departures(share, "variants on X", "--hwe on X")
        segments = selection.segments
        selection.segments = [replace(x, tests_hwe=x.inheritance != "X") for x in segments]


def _common(selection: Selection, where: pl.Expr) -> pl.DataFrame:
    step = max(len(selection) // SAMPLED, 1)
    sample = Panel(selection, screened=True, step=step).collect(["CHR", *PLACING]).filter(where)
    return sample.filter(passing(selection, sample, COMMON))


def _departing(selection: Selection, variants: pl.DataFrame) -> float:
    """The share out of Hardy-Weinberg proportions, or 0 if it is too small to be the cohort's."""
    count = int((~passing(selection, variants, DEPARTURE)).sum())
    is_widespread = count >= max(WIDESPREAD * len(variants), LEAST_DEPARTURES)
    return count / len(variants) if is_widespread else 0.0


def _note_departures(share: float, variants: str, filters: str) -> None:
    log.note(
        f"{share:.0%} of common {variants} depart from Hardy-Weinberg proportions, as in inbred "
        f"lines, crosses and mixed populations, so there is no default {filters}."
    )


def _require_a_variant(selection: Selection) -> None:
    failures = Counter[str]()
    for segment in selection.segments:
        for start in range(0, len(segment.variants), VARIANTS_AT_ONCE):
            piece = replace(segment, variants=segment.variants[start : start + VARIANTS_AT_ONCE])
            exclusions = piece.exclusions(selection.filters, selection.resources)
            if (exclusions < 0).any():
                return
            failures += Counter(selection.count_exclusions(exclusions))
    reasons = " and ".join(f"{count:,} {reason}" for reason, count in failures.items())
    raise InputError(f"nothing is left to scan, with {reasons}; set a looser filter")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
