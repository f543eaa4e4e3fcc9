"""A quick test for relatives or mixed ancestry that needs no trait."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.dataset.matrix import hold
from veritrait.dataset.panel import thin
from veritrait.dataset.selection import Selection
from veritrait.whole_genome.sizes import LEAST_SAMPLED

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
    """The mean n r2 of unlinked variants: 1 in strangers, rising with the variance of kinship."""

    mean: float
    se: float
    linkage: float
    """The mean r2 of any two variants, beyond chance: 1 over the number of independent segments."""

    @property
    def shows_structure(self) -> bool:
        return self.mean - 1 > max(NEGLIGIBLE, 4 * self.se)


def measure(
    selection: Selection, markers: pl.DataFrame, people: Indices, design: Floats
) -> DistantLd | None:
    """`design` is a `basis` for these rows of `selection.people`. None with too few pairs."""
    variants = thin(markers, LEAST_SAMPLED)
    if len(variants) < 2:
        return None
    count, parameters = design.shape
    probes = np.unique(np.linspace(0, len(variants) - 1, PROBES).astype(int))
    matrix = hold(selection, variants, people).matrix
    axes = np.ascontiguousarray(design / np.sqrt(count), np.float32)
    explained = matrix.over_samples(axes)
    squares = matrix.squares() - (explained**2).sum(axis=1)
    varies = squares > 0.05 * count
    pairs = _unlinked(variants, probes) & np.outer(varies, varies[probes])
    if pairs.sum() < 2 * LEAST_PAIRS:
        return None

    of_probes = hold(selection, variants[probes], people).matrix

    def products(batch: Indices) -> Singles:
        picks = (np.arange(len(probes))[:, None] == batch).astype(np.float32)
        genotypes = of_probes.over_variants(picks)
        return np.asarray(matrix.over_samples(genotypes) - explained @ (axes.T @ genotypes))

    batches = np.array_split(np.arange(len(probes)), -(-len(probes) // BATCH))
    r2 = np.hstack([*map(products, batches)]) ** 2 / np.outer(squares, squares[probes]).clip(1e-12)
    used = pairs.any(axis=0)
    means = (r2 * pairs).sum(axis=0)[used] / pairs.sum(axis=0)[used] * (count - parameters)
    # A pair of probes is counted from both ends, which the spread of their means does not show.
    repeats = 1 + len(probes) / len(variants)
    se = float(means.std() * np.sqrt(repeats / len(means)))
    linkage = r2[np.ix_(varies, varies[probes])].mean() - 1 / (count - parameters)
    return DistantLd(float(means.mean()), se, float(linkage))


def _unlinked(variants: pl.DataFrame, probes: Indices) -> Flags:
    chromosomes = variants["CHR"].rank("dense").to_numpy()
    bases = variants["BP"].to_numpy()
    apart = np.abs(bases[:, None] - bases[probes]) > np.clip(np.ptp(bases) / 3, *DISTANT)
    return np.asarray(apart | (chromosomes[:, None] != chromosomes[probes]))
