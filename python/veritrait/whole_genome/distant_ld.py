"""A quick test for relatives or mixed ancestry that needs no trait."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Floats, Indices
from veritrait.dataset.matrix import hold
from veritrait.dataset.selection import Selection
from veritrait.whole_genome.markers import common_variants

VARIANTS = 4_000
PROBES = 256
"""Variants that are paired with all of the others."""
BATCH = 32
DISTANT = 2_000_000, 10_000_000
"""Bases; the shorter where the variants span little of a chromosome."""
LEAST_PAIRS = 500
NEGLIGIBLE = 0.01
"""Relatives who add this much inflate a wholly heritable trait's chi2 by as little."""


@dataclass(frozen=True)
class DistantLd:
    """The mean of n r2 between variants too far apart to be linked, after covariates.

    It is 1 in unrelated people of one ancestry, however polygenic their traits, and rises with
    the variance of their kinship.
    """

    mean: float
    se: float

    @property
    def shows_structure(self) -> bool:
        return self.mean - 1 > max(NEGLIGIBLE, 4 * self.se)


def distant_ld(selection: Selection, people: Indices, design: Floats) -> DistantLd | None:
    """`design` is a `basis` for these rows of `selection.people`. None with too few pairs."""
    variants, count = common_variants(selection, VARIANTS), len(design)
    probes = np.unique(np.linspace(0, max(len(variants) - 1, 0), PROBES).astype(int))
    if len(variants) < 2:
        return None
    chromosomes, positions = variants["CHR"].rank("dense").to_numpy(), variants["BP"].to_numpy()
    apart = np.abs(positions[:, None] - positions[probes]) > np.clip(
        np.ptp(positions) / 3, *DISTANT
    )
    pairs = apart | (chromosomes[:, None] != chromosomes[probes])
    markers = hold(selection, variants, people)
    unit = np.ascontiguousarray(design / np.sqrt(count), np.float32)
    explained, batches = markers.matrix.over_samples(unit), []
    squares = markers.matrix.squares() - (explained**2).sum(axis=1)
    for some in np.array_split(probes, -(-len(probes) // BATCH)):
        picks = (np.arange(len(variants))[:, None] == some).astype(np.float32)
        products = markers.matrix.over_samples(markers.matrix.over_variants(picks))
        batches.append(products - explained @ explained[some].T)
    varies = squares > 0.05 * count
    pairs &= np.outer(varies, varies[probes])
    if pairs.sum() < 2 * LEAST_PAIRS:
        return None
    r2 = np.hstack(batches) ** 2 / np.outer(squares, squares[probes]).clip(1e-12)
    used = pairs.any(axis=0)
    means = (r2 * pairs).sum(axis=0)[used] / pairs.sum(axis=0)[used] * (count - design.shape[1])
    # A pair of probes is counted from both ends, which the spread of their means does not show.
    repeats = 1 + len(probes) / len(variants)
    return DistantLd(float(means.mean()), float(means.std() * np.sqrt(repeats / len(means))))
