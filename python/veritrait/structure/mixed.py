"""The infinitesimal mixed model, with each chromosome left out in turn.

A trait has the covariance V = h2 K + (1 - h2) I, with K = Z Z' / M from the other chromosomes'
markers. A variant's score is g'V^-1 y, and its variance g'V^-1 g is nearly a fixed multiple of
g'g, as in BOLT-LMM (Loh et al. 2015). So a plain scan of V^-1 y gives the mixed model's test.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veritrait._core import InputError
from veritrait.io.selection import Selection
from veritrait.io.types import Flags, Floats, Indices
from veritrait.statistics.regression import scatter
from veritrait.structure.components import leading
from veritrait.structure.markers import Singles, common_variants, hold, thin
from veritrait.structure.relatives import SECOND_DEGREE

MARKERS = 100_000
LEAST_MARKERS = 100
GROUPS = 40
"""Beyond this many chromosomes or contigs, several are left out together."""
HERITABILITIES = np.linspace(0, 0.95, 191)
MAX_STEPS = 300
ANCESTRY_SHARE = 0.01
"""A component with more of the genotypes' variance makes g'V^-1 g vary too much among variants."""
PAIRED_SAMPLES = 30_000
PAIRED_MARKERS = 4_096

Operator = Callable[[Singles, Indices], Singles]
"""Multiplies some of the right-hand sides, given with their places among all."""


class UnfitMarkers(InputError):
    """The genotypes cover too little of the genome for the mixed model."""


@dataclass(frozen=True)
class Whitened:
    """A trait whose plain scan gives the mixed model's BETA, and its SE up to a factor."""

    heritability: float
    has: Flags
    values: Singles
    """By group of chromosomes, and then by person who has the trait."""
    se_factors: Floats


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
        self._selection, self._people = selection, people
        self._markers = hold(selection, variants, people)
        self._places = {name: at % GROUPS for at, name in enumerate(names)}
        self._count = min(len(names), GROUPS)
        self._groups = variants["CHR"].replace_strict(self._places).to_numpy()

    @property
    def markers(self) -> int:
        return len(self._groups)

    def group_of(self, chromosome: str) -> int:
        """For a chromosome without markers, such as X, none is left out."""
        return self._places.get(chromosome, self._count)

    @cached_property
    def ancestry(self) -> list[Floats]:
        """The strong components, to be adjusted for as covariates."""
        values, vectors = leading(self._markers, 10, 3, np.random.default_rng(0))
        loadings = self._markers.matrix.over_samples(np.ascontiguousarray(vectors, np.float32)) ** 2
        shares, strong = np.bincount(self._groups) / self.markers, []
        samples = len(self._people)
        noise = (1 + np.sqrt(samples / self.markers)) ** 2
        for value, vector, own in zip(values, vectors.T, loadings.T, strict=True):
            # One that rests on a single chromosome is a stretch of LD, and would hide its loci.
            local = (np.bincount(self._groups, own) / own.sum() > shares + 0.25).any()
            if value > max(ANCESTRY_SHARE * samples, 3 * noise) and not local:
                strong.append(np.ascontiguousarray(vector))
        return strong

    def whiten(self, trait: Floats, design: Floats) -> Whitened:
        """`design` is a `basis` for the people who have the trait."""
        has, rng = ~np.isnan(trait), np.random.default_rng(0)
        count = len(design)
        unit = np.zeros((len(has), design.shape[1]), np.float32)
        unit[has] = design / np.sqrt(count)

        def project(x: Singles) -> Singles:
            x -= unit @ (unit.T @ x)
            x[~has] = 0
            return x

        def covariance(heritability: float, weights: Singles) -> Operator:
            scaled = heritability * weights
            return lambda x, own: (
                project(self._markers.times(x, scaled.take(own, axis=1))) + (1 - heritability) * x
            )

        residuals = trait[has] - design @ (design.T @ trait[has]) / count
        scale, probes = residuals.std(), int(np.clip(200_000 // count, 5, 96))
        y = np.nan_to_num(scatter(residuals / scale, has)).astype(np.float32)[:, None]
        noise = project(rng.choice(np.array([-1, 1], np.float32), (len(has), probes)))
        even = np.full((1, 1 + probes), 1 / self.markers, np.float32)
        heritability = _reml(covariance(0.5, even), np.hstack([y, noise]))

        # Random sums of a chromosome's markers have the covariance of its typical variant.
        tested = self._groups[np.linspace(0, self.markers - 1, probes + 2).astype(int)[1:-1]]
        signs = rng.choice(np.array([-1, 1], np.float32), (self.markers, probes))
        typical = project(
            self._markers.matrix.over_variants(signs * (self._groups[:, None] == tested))
        )
        kept = self._groups[:, None] != np.append(np.arange(self._count + 1), tested)
        solved = _conjugate_gradients(
            covariance(heritability, (kept / kept.sum(axis=0)).astype(np.float32)),
            np.hstack([np.repeat(y, self._count + 1, axis=1), typical]),
            np.append(np.full(self._count + 1, 2e-3), np.full(probes, 2e-2)),
        )[0]
        scores, answers = solved[:, :-probes], solved[:, -probes:]
        ratio = _dots(typical, answers).sum() / _dots(typical, typical).sum()
        inflation = ratio * _dots(scores, np.broadcast_to(y, scores.shape)) / _dots(scores, scores)
        inflation = np.maximum(inflation, self._resemblance(scores))
        return Whitened(
            heritability, has, scores[has].T * np.float32(scale / ratio), np.sqrt(inflation)
        )

    @cached_property
    def _relatives(self) -> tuple[Indices, Indices, Floats]:
        """Close relatives among a sample of the people, and the weight of each pair."""
        count, rng = len(self._people), np.random.default_rng(0)
        some = np.sort(rng.permutation(count)[:PAIRED_SAMPLES])
        variants = thin(self._markers.variants, PAIRED_MARKERS)
        matrix = hold(self._selection, variants, self._people[some]).matrix
        # With few markers, chance alone would make strangers look related.
        low, middle = np.quantile(matrix.relatives(0, 300, -1e9, None)[1], [0.5, 0.8])
        least = max(SECOND_DEGREE, low + 7 * (middle - low))
        pairs, kinships = matrix.relatives(0, len(some), least, None)
        return some[pairs[:, 0]], some[pairs[:, 1]], 4 * kinships * (count / len(some)) ** 2

    def _resemblance(self, scores: Singles) -> Floats:
        """How far close relatives' alike scores inflate a null variant's variance.

        Markers that are few for the cohort's size leave much of that likeness unexplained.
        """
        first, second, weights = self._relatives
        return np.asarray(1 + weights @ (scores[first] * scores[second]) / _dots(scores, scores))


def _dots(first: Singles, second: Singles) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second, dtype=np.float64))


def _conjugate_gradients(
    multiply: Operator, sides: Singles, tolerances: Floats
) -> tuple[Singles, list[list[tuple[float, float]]]]:
    """Solves for each column, and returns with each its steps' lengths and residual ratios."""
    solutions, running = np.zeros_like(sides), np.arange(sides.shape[1])
    residuals, directions, partial = sides.copy(), sides.copy(), np.zeros_like(sides)
    squares = _dots(sides, sides)
    enough, history = tolerances**2 * squares, [list[tuple[float, float]]() for _ in running]
    for _ in range(MAX_STEPS):
        if (done := squares <= enough[running]).any():
            solutions[:, running[done]] = partial[:, done]
            running, squares = running[~done], squares[~done]
            residuals, directions, partial = (
                x.compress(~done, axis=1) for x in (residuals, directions, partial)
            )
        if not len(running):
            return solutions, history
        images = multiply(directions, running)
        lengths = squares / _dots(directions, images)
        partial += lengths.astype(np.float32) * directions
        residuals -= lengths.astype(np.float32) * images
        ratios = _dots(residuals, residuals) / squares
        directions *= ratios.astype(np.float32)
        directions += residuals
        squares = squares * ratios
        for column, step in zip(running, zip(lengths, ratios, strict=True), strict=True):
            history[column].append(step)
    raise InputError(f"the mixed model did not converge in {MAX_STEPS} steps; adjust for `pca`")


def _reml(half: Operator, sides: Singles) -> float:
    """The heritability, by stochastic Lanczos quadrature (Border and Becker 2019).

    `half` is V at a heritability of 0.5, and `sides` the trait and then random signs. Conjugate
    gradients reveal each one's spectrum under K, which gives the likelihood at any heritability.
    """
    spectra = []
    for steps in _conjugate_gradients(half, sides, np.full(sides.shape[1], 1e-2))[1]:
        lengths, ratios = np.array(steps).T
        diagonal = 1 / lengths + np.append(0, (ratios / lengths)[:-1])
        beside = (np.sqrt(ratios) / lengths)[:-1]
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        variances = 1 + np.outer(HERITABILITIES, (2 * values - 1).clip(0) - 1)
        spectra.append((variances, vectors[0] ** 2))
    (variances, weights), *probes = spectra
    determinant = np.mean([np.log(own) @ shares for own, shares in probes], axis=0)
    return float(HERITABILITIES[np.argmin(np.log(1 / variances @ weights) + determinant)])
