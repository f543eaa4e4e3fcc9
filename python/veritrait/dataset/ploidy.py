"""Where a chromosome's name is not enough to say how many copies people have."""

import numpy as np
from numpy.typing import NDArray

from veritrait._core import InputError
from veritrait.aliases import Flags
from veritrait.io.genotypes.part import Part

STRETCHES = [
    (1, 2_699_520, True),
    (2_699_521, 2_781_479, False),
    (154_931_044, 155_270_560, False),
    (155_701_383, 156_040_895, True),
]
"""The first and last positions of human X that are pseudo-autosomal in GRCh37 or GRCh38, and
whether they are so in every build that reaches them."""
MOST_VARIANTS = 256
VARIANTS_AT_ONCE = 8
ENOUGH_EXPECTED = 200
LEAST_HETEROZYGOTES = 20
"""Fewer may be errors of calling."""

type Rows = NDArray[np.uint32]


def pseudoautosomal(part: Part, males: Flags, is_human: bool) -> Rows:
    """The file's rows on X at which males are diploid.

    Candidates are the runs without a haploid call, or if the file never has one, the human regions.
    The males' calls then decide, as the build is unknown and the species may be.
    """
    on_x = part.variants.rows_on("X")
    candidates: list[tuple[Rows, bool]] = []
    if part.has_haploid is not None and (single := part.has_haploid[on_x]).any():
        edges = np.flatnonzero(np.diff(single, prepend=True, append=True)).reshape(-1, 2)
        candidates = [(on_x[start:end], start == 0 or end == len(on_x)) for start, end in edges]
    elif is_human:
        positions = part.variants.take(on_x, named=False)["BP"].to_numpy()
        if positions.max() <= STRETCHES[-1][1]:
            for first, last, is_likely in STRETCHES:
                inside = (positions >= first) & (positions <= last)
                candidates.append((on_x[inside], is_likely))
    found = [on_x[:0]]
    for rows, is_likely in candidates:
        seen, expected = _heterozygotes(part, rows, males)
        if 2 * seen >= expected and (seen or is_likely):
            found.append(rows)
    return np.concatenate(found)


def check_number(part: Part, chromosome: str, rows: Rows, haploid: Flags) -> None:
    """Stops if a chromosome that was taken for X, Y or MT by its number is plainly diploid."""
    if number := part.variants.number_of(chromosome):
        seen, expected = _heterozygotes(part, rows, haploid)
        if seen >= max(expected / 2, LEAST_HETEROZYGOTES):
            raise InputError(
                f"chromosome {number} would be {chromosome} in humans, but the samples who should "
                "have one copy are often heterozygous; give the species' number of autosomes "
                "with --chr-set (22 for humans)"
            )


def _heterozygotes(part: Part, rows: Rows, samples: Flags) -> tuple[int, float]:
    """How many are called at a spread of the rows, and how many diploid samples would have."""
    rows = rows[:: len(rows) // MOST_VARIANTS + 1]
    rounds = -(-len(rows) // VARIANTS_AT_ONCE)
    seen = 0
    expected = 0.0
    for start in range(rounds):
        dosages = part.source.read(np.ascontiguousarray(rows[start::rounds]), 1)[:, samples]
        none, one, two = ((np.abs(dosages - count) <= 0.1).sum(axis=1) for count in range(3))
        seen += int(one.sum())
        expected += ((one + 2 * two) * (one + 2 * none) / (2 * (none + one + two)).clip(1)).sum()
        if expected > ENOUGH_EXPECTED:
            break
    return seen, expected
