"""The infinitesimal mixed model, with each chromosome left out in turn.

A trait has the covariance V = h2 K + (1 - h2) I, with K = Z Z' / M from the other chromosomes'
markers. A variant's score is g'V^-1 y, and its variance g'V^-1 g is nearly a fixed multiple of
g'g, as in BOLT-LMM (Loh et al. 2015). So a plain scan of V^-1 y gives the mixed model's test.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.dataset.matrix import hold
from veritrait.dataset.panel import thin
from veritrait.dataset.selection import Selection
from veritrait.statistics.regression import residualise
from veritrait.structure.kinship import SECOND_DEGREE
from veritrait.structure.pca import leading
from veritrait.whole_genome.markers import common_variants
from veritrait.whole_genome.reml import Operator, dots, restricted_likelihood, solve

MARKERS = 100_000
LEAST_MARKERS = 100
GROUPS = 40
"""Beyond this many chromosomes or contigs, several are left out together."""
ANCESTRY_SHARE = 0.005
"""A component with more of the genotypes' variance is allowed for variant by variant."""
PLAUSIBLE_EXCESS = 0.05
PAIRED_SAMPLES = 20_000
PAIRS = 200_000
PAIRED_MARKERS = 4_096


class UnfitMarkers(InputError):
    """The genotypes cover too little of the genome for the mixed model."""


@dataclass(frozen=True)
class Whitened:
    """A trait whose plain scan gives the mixed model's BETA and SE, up to known factors."""

    heritability: float
    values: Singles
    """By group of chromosomes, and then by person who has the trait."""
    se_factors: Floats
    axes: Floats
    """Orthonormal axes of ancestry, by axis and then by person who has the trait."""
    discounts: Floats
    """The share of its information that a variant loses along each axis."""


class MixedModel:
    """`people` are rows of `selection.people`; every array here has a value for each of them."""

    def __init__(self, selection: Selection, people: Indices) -> None:
        variants = common_variants(selection, MARKERS)
        names = variants["CHR"].unique(maintain_order=True).to_list()
        if len(names) < 2 or len(variants) < LEAST_MARKERS:
            raise UnfitMarkers(
                f"the mixed model needs {LEAST_MARKERS} common variants on two or more autosomes, "
                f"and there are {len(variants):,} on {len(names)}; give whole-genome genotypes "
                "with --model-genotypes"
            )
        self._selection = selection
        self._people = people
        self._markers = hold(selection, variants, people)
        self._places = {name: at % GROUPS for at, name in enumerate(names)}
        self._count = min(len(names), GROUPS)
        self._groups = variants["CHR"].replace_strict(self._places).to_numpy()
        self.markers = len(variants)

    def group_of(self, chromosome: str) -> int:
        """For a chromosome without markers, such as X, none is left out."""
        return self._places.get(chromosome, self._count)

    @cached_property
    def ancestry(self) -> Floats:
        """The strong principal components, people by components."""
        values, vectors = leading(self._markers, 10, 3, np.random.default_rng(0))
        noise = (1 + np.sqrt(len(vectors) / self.markers)) ** 2
        return vectors[:, values > max(ANCESTRY_SHARE * len(vectors), 3 * noise)]

    def whiten(self, trait: Floats, design: Floats) -> Whitened:
        """`design` is a `basis` for the people who have the trait."""
        has = ~np.isnan(trait)
        rng = np.random.default_rng(0)
        count = len(design)
        probes = int(np.clip(200_000 // count, 4, 48))
        unit = _zero_padded(design / np.sqrt(count), has)

        def project(x: Singles) -> Singles:
            x *= has[:, None]
            x -= unit @ (unit.T @ x)
            return x

        def covariance(h2: float, kept: Flags) -> Operator:
            weights = (h2 * kept / kept.sum(axis=0)).astype(np.float32)
            return lambda x, at: project(self._markers.times(x, weights.take(at, 1))) + (1 - h2) * x

        def signs(rows: int) -> Singles:
            return rng.choice(np.array([-1, 1], np.float32), (rows, probes))

        residuals = residualise(trait[has], design)
        y = _zero_padded(residuals[:, None] / residuals.std(), has)
        noise = project(signs(len(has)))
        every = np.ones((self.markers, 1 + probes), bool)
        h2 = restricted_likelihood(covariance(0.5, every), np.hstack([y, noise]))

        # Random sums of a chromosome's markers have the covariance of its typical variant.
        tested = self._groups[np.linspace(0, self.markers - 1, probes + 2).astype(int)[1:-1]]
        picks = signs(self.markers) * (self._groups[:, None] == tested)
        typical = project(self._markers.matrix.over_variants(picks))
        groups = self._count + 1
        noise = noise if len(self._relatives[0]) else noise[:, :0]
        left_out = np.concatenate([np.arange(groups), tested, np.full(noise.shape[1], -1)])
        solved = solve(
            covariance(h2, self._groups[:, None] != left_out),
            np.hstack([np.repeat(y, groups, axis=1), typical, noise]),
            np.where(np.arange(len(left_out)) < groups, 2e-3, 1e-2),
        )[0]
        scores, answers, echoes = np.hsplit(solved, [groups, groups + probes])

        # Along a strong axis, whose eigenvalue is known, V^-1 is far smaller than elsewhere.
        directions, lengths, _ = np.linalg.svd(residualise(self.ancestry[has], design), False)
        axes = _zero_padded(directions[:, lengths**2 > 0.1 * has.mean()], has)
        inverses = np.empty(0)
        if axes.shape[1]:
            eigenvalues = (self._markers.matrix.over_samples(axes) ** 2).mean(axis=0, dtype=float)
            inverses = 1 / (h2 * eigenvalues + 1 - h2)
        along = ((axes.T @ typical) ** 2).sum(axis=1, dtype=np.float64)
        ratio = dots(typical, answers).sum() - inverses @ along
        ratio /= dots(typical, typical).sum() - along.sum()

        scales = y[:, 0].astype(np.float64) @ scores / count
        excess = self._excess(scores, scales, noise, echoes)
        values = scores[has].T * np.float32(residuals.std() / ratio)
        factors = np.sqrt((ratio * scales * count + excess) / dots(scores, scores))
        return Whitened(h2, values, factors, axes[has].T.astype(float), 1 - inverses / ratio)

    @cached_property
    def _relatives(self) -> tuple[Indices, Indices, Floats]:
        """Close relatives among a sample of the people, and the weight of each pair."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self._people))[:PAIRED_SAMPLES])
        variants = thin(self._markers.variants, PAIRED_MARKERS)
        matrix = hold(self._selection, variants, self._people[rows]).matrix
        # With few markers, chance alone would make strangers look related.
        kinships = matrix.relatives(max(len(rows) - 20, 0), len(rows), -1e9, None)[1]
        middle, high = np.quantile(kinships, [0.5, 0.9]) if len(kinships) else (0, 0)
        least = max(SECOND_DEGREE, middle + 4.5 * (high - middle))
        pairs, kinships = matrix.relatives(0, len(rows), least, None)
        step = len(pairs) // PAIRS + 1
        weights = 4 * kinships[::step] * step * (len(self._people) / len(rows)) ** 2
        return rows[pairs[::step, 0]], rows[pairs[::step, 1]], weights

    def _excess(self, scores: Singles, scales: Floats, noise: Singles, echoes: Singles) -> Floats:
        """What close relatives add to a null variant's variance by being more alike than V says.

        They are when the markers are few for the cohort's size. `echoes` are V^-1 `noise`.
        """
        first, second, weights = self._relatives
        if not len(weights):
            return np.zeros(len(scales))
        products = scores[first] * scores[second]
        expected = weights @ (noise[first] * echoes[second] + noise[second] * echoes[first]) / 2
        excess = weights @ products - scales * expected.mean()
        error = weights**2 @ products**2
        plausible = (PLAUSIBLE_EXCESS * dots(scores, scores)) ** 2
        shrunk = excess.clip(0) * plausible / (plausible + error)
        return np.asarray(np.where(excess > 3 * np.sqrt(error), excess, shrunk))


def _zero_padded(values: Floats, has: Flags) -> Singles:
    padded = np.zeros((len(has), values.shape[1]), np.float32)
    padded[has] = values
    return padded
