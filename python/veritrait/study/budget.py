"""How many targets are fitted, scanned or concluded at once. No result depends on it."""

from collections.abc import Mapping

from veritrait.association import groups
from veritrait.association.design import Design
from veritrait.dataset.selection import Selection

TORCH = 500 * 2**20
BYTES_PER_CELL = 32
"""Of the phenotype table: as it was read, as numbers, lined up, and as the networks see it."""
BYTES_PER_ROW = 400
"""Of a target's four scans."""
TRAITS = 8
"""The most that one target needs scanned."""
MIXED_BYTES = 40
"""For each person and trait."""
LOCUS_BYTES = 2**29
"""The genotypes of a large locus."""
MOST_CONCLUDED = 4
"""More threads would only wait for Python's lock."""


def bytes_to_scan(design: Design) -> int:
    people = len(design.traits[0].values)
    weights = len(design.weights.linear) + len(design.weights.squared)
    return people * _bytes_per_person(len(design.traits), weights, len(design.covariates))


def bytes_to_fit(people: int, covariates: int, rows: int) -> int:
    """`rows` are those of its trial scans. Two methods may be held at once."""
    return 2 * (people * _bytes_per_person(TRAITS, covariates, covariates) + BYTES_PER_ROW * rows)


def concluded_at_once(
    scan_bytes: int, selection: Selection, covariates: int, memory: float | None
) -> int:
    """`scan_bytes` are those of the largest target."""
    room = groups.allowed_bytes(memory) - groups.fixed_bytes(selection, covariates)
    fitting = int(room // (2 * scan_bytes + LOCUS_BYTES))
    return max(min(fitting, selection.resources.threads, MOST_CONCLUDED), 1)


def _bytes_per_person(traits: int, weights: int, covariates: int) -> int:
    return traits * (88 + MIXED_BYTES + 6 * (covariates + 1)) + 32 * weights


def in_groups(
    costs: Mapping[str, int], selection: Selection, covariates: int, held: int, memory: float | None
) -> list[list[str]]:
    """`costs` are bytes by name, `held` the bytes that all share, and `memory` is in MiB."""
    fixed = groups.fixed_bytes(selection, covariates) + held
    spare = groups.spare_bytes(memory, fixed, max(costs.values(), default=0))
    return groups.in_groups(costs, spare)
