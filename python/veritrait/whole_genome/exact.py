"""The mixed model with each variant's own variance and h2, as in GEMMA (Zhou and Stephens 2012).

K is the centred kinship, with missing calls at the mean. It is decomposed once for a set of people.
Leaving out a chromosome is then an update of low rank, and a person who lacks the trait is one
more covariate. Work that does not depend on a trait's values is shared between the traits.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from weakref import WeakValueDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.archive import storable
from veritrait.dataset.selection import Selection
from veritrait.dataset.tiles import BLOCK, Tile, centred, read_panel
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import residualise
from veritrait.whole_genome.heritability import Heritability
from veritrait.whole_genome.profile import NODES, STEP, at_minimum, best_window
from veritrait.whole_genome.spectrum import Covariance, Rotated, Spectrum, squares

FEW_GAPS = 0.12
"""Up to this share of the rank, a covariate for each gap costs less than a decomposition."""
ROUGH_GAPS = 0.4
"""The same for a trait that is tested at only one node."""
LOW_RANK = 0.6
"""Likewise for an update by a chromosome's markers."""
VANISHED = 1e-5
"""Below this share of a sum of squares, what is left of it is rounding."""
ALLELE = 127
"""A dosage is held in one byte, as this many parts of an allele."""
NO_CALL = 255
CURVED_NODES = -4, 5
"""Beyond them the nodes' h2 are too close for a second difference."""

type Dosages = dict[str, NDArray[np.uint8]]
"""By chromosome, markers by people. A stored model needs them to leave a chromosome out."""


class ExactModel:
    """`people` are the rows in `genome.people` of those `among` the scanned selection's."""

    def __init__(
        self, genome: Selection, people: Indices, among: Flags, variants: pl.DataFrame
    ) -> None:
        self._dosages = {
            chromosome: np.concatenate([*map(_as_bytes, read_panel(genome, group, people))])
            for (chromosome,), group in variants.partition_by("CHR", as_dict=True).items()
        }
        self._among = among
        self.variants = pl.concat(variants.partition_by("CHR"))
        self._kinships: WeakValueDictionary[bytes, Kinship] = WeakValueDictionary()
        self._rank = min(len(people), len(variants))

    def kinship_for(self, has: Flags, rough: bool = False) -> Kinship:
        """One that covers the people who have a trait."""
        most_gaps = (ROUGH_GAPS if rough else FEW_GAPS) * self._rank
        covered = self._among if (self._among & ~has).sum() <= most_gaps else has
        key = covered.tobytes()
        kinship = self._kinships.get(key) or Kinship(self._dosages, self._among, covered)
        return self._kinships.setdefault(key, kinship)


def _as_bytes(dosages: Floats) -> NDArray[np.uint8]:
    return np.nan_to_num(np.rint(ALLELE * dosages), copy=False, nan=NO_CALL).astype(np.uint8)


@storable
class Kinship:
    """Of the people `covered`, scaled to a mean diagonal of 1. `dosages` are of those `among`."""

    def __init__(self, dosages: Dosages, among: Flags, covered: Flags) -> None:
        self._dosages = dosages
        self._columns = covered[among]
        self._covered = covered
        count = int(covered.sum())
        if sum(map(len, dosages.values())) < count:
            spectrum = Spectrum.over_markers(self._read(dosages))
        else:
            spectrum = Spectrum.over_people(self._read(dosages), count)
        self._diagonal = float(spectrum.values.sum() / count) or 1.0
        self._spectrum = replace(spectrum, values=spectrum.values / self._diagonal)

    @cached_property
    def whole(self) -> Background:
        return Background(self._spectrum, self._covered)

    @cached_property
    def _latest(self) -> dict[str, Background]:
        """Only one is kept, as a scan takes one chromosome at a time."""
        return {}

    def without(self, chromosome: str) -> Background:
        if chromosome not in self._latest:
            self._latest.clear()
            self._latest[chromosome] = self._leave_out(chromosome)
        return self._latest[chromosome]

    def effects(self, whole: ExactFit, node: int) -> Floats:
        """The best linear prediction of each marker's, from a fit with none left out."""
        scores = whole.scores(node) * np.exp(STEP * node) / self._diagonal
        return np.concatenate([block @ scores for block in self._read(self._dosages)])

    def _read(self, chromosomes: Iterable[str]) -> Iterator[Floats]:
        """Blocks of centred genotypes."""
        values = np.append(np.arange(NO_CALL) / ALLELE, np.nan)
        for chromosome in chromosomes:
            held = self._dosages[chromosome]
            for start in range(0, len(held), BLOCK):
                block = centred(values[held[start : start + BLOCK]]).compress(self._columns, axis=1)
                yield block - block.mean(axis=1, keepdims=True)

    def _leave_out(self, chromosome: str) -> Background:
        if chromosome not in self._dosages:
            return self.whole
        spectrum = self._spectrum
        blocks = (block / np.sqrt(self._diagonal) for block in self._read([chromosome]))
        markers = np.concatenate([spectrum.rotate(block).coordinates for block in blocks])
        if len(markers) > LOW_RANK * len(spectrum.values):
            return Background(spectrum.without(markers), self.whole.covered)
        return Background(spectrum, self.whole.covered, markers)


class Background:
    """A kinship with some markers `left_out`, and its covariance at each node."""

    def __init__(self, spectrum: Spectrum, covered: Flags, left_out: Singles | None = None) -> None:
        self.spectrum = spectrum
        self.covered = covered
        markers = np.empty((0, len(spectrum.values)), np.float32) if left_out is None else left_out
        self.covariance = cache(
            lambda node: Covariance(spectrum.values, markers, np.exp(STEP * node))
        )
        self._nulls: WeakValueDictionary[bytes, Null] = WeakValueDictionary()

    def null(self, has: Flags, design: Floats) -> Null:
        key = has.tobytes() + design.tobytes()
        return self._nulls.setdefault(key, self._nulls.get(key) or Null(self, has, design))

    def rotate(self, tile: Tile) -> Rotated:
        return tile.once(
            self, lambda: self.spectrum.rotate(centred(tile.dosages.compress(self.covered, axis=1)))
        )

    def whiten(self, tile: Tile, node: int) -> Singles:
        return tile.once((self, node), lambda: self.covariance(node).whiten(self.rotate(tile)))


class Null:
    """The covariates of the people who have a trait, whatever its values."""

    def __init__(self, background: Background, has: Flags, design: Floats) -> None:
        self.background = background
        self.present = has[background.covered]
        self.freedom = len(design) - design.shape[1]
        gaps = np.flatnonzero(~self.present)
        padded = np.zeros((design.shape[1], len(self.present)))
        padded[:, self.present] = design.T / np.sqrt(len(design))
        rotated = background.spectrum.rotate(padded)
        self._covariates = Rotated(
            np.vstack([rotated.rows, gaps[:, None] == np.arange(len(self.present))]),
            np.vstack([rotated.coordinates, background.spectrum.vectors[gaps]]),
        )
        self._factors: dict[int, tuple[Singles, Floats]] = {}

    def _factor(self, node: int) -> tuple[Singles, Floats]:
        """The whitened covariates, and the inverse of the Cholesky factor of X'V^-1 X."""
        if node not in self._factors:
            whitened = self.background.covariance(node).whiten(self._covariates)
            wide = whitened.astype(float)
            gram = wide @ wide.T + self._covariates.rest_products(self._covariates)
            self._factors[node] = (whitened, np.linalg.inv(np.linalg.cholesky(gram)))
        return self._factors[node]

    def log_determinant(self, node: int) -> float:
        """Of V, and of X'V^-1 X."""
        of_covariates = -2 * np.log(self._factor(node)[1].diagonal()).sum()
        return float(self.background.covariance(node).log_determinant + of_covariates)

    def project(self, rotated: Rotated, whitened: Singles, node: int) -> tuple[Floats, Floats]:
        """The part of each row that the covariates explain, and x'P x, which is what they leave."""
        covariates, inverse = self._factor(node)
        explained = inverse @ (covariates @ whitened.T + self._covariates.rest_products(rotated))
        total = squares(whitened) + rotated.rest_squares
        left = total - (explained**2).sum(axis=0)
        return explained, np.where(left > VANISHED * total, left, np.nan)

    def times(self, rotated: Rotated, node: int) -> Floats:
        """P times each row, for the people who have the trait."""
        covariance = self.background.covariance(node)
        explained = self.project(rotated, covariance.whiten(rotated), node)[0]
        slopes = explained.T @ self._factor(node)[1]
        coordinates = rotated.coordinates - slopes @ self._covariates.coordinates
        change = (covariance.solve(coordinates) - coordinates).astype(np.float32)
        rows = rotated.rows - slopes @ self._covariates.rows
        return np.asarray(rows + change @ self.background.spectrum.vectors.T)[:, self.present]


class ExactFit:
    """One trait on one background. `values` and `design` cover the people who have the trait."""

    def __init__(self, background: Background, has: Flags, values: Floats, design: Floats) -> None:
        self._null = background.null(has, design)
        residuals = residualise(values, design)
        self._scale = residuals.std()
        row = np.zeros((1, len(self._null.present)))
        row[0, self._null.present] = residuals / self._scale
        self._trait = background.spectrum.rotate(row)
        self._nodes: dict[int, tuple[Singles, Floats, Floats]] = {}

    def _at(self, node: int) -> tuple[Singles, Floats, Floats]:
        if node not in self._nodes:
            whitened = self._null.background.covariance(node).whiten(self._trait)
            self._nodes[node] = (whitened, *self._null.project(self._trait, whitened, node))
        return self._nodes[node]

    def deviance(self, node: int) -> float:
        """-2 log of the restricted likelihood without a variant, but for a constant."""
        left = self._at(node)[2][0]
        return float(self._null.log_determinant(node) + self._null.freedom * np.log(left))

    @cached_property
    def best_node(self) -> int:
        """Over the whole range, in case the likelihood has two peaks."""
        return min(NODES[::2], key=self.deviance)

    @cached_property
    def log_ratio(self) -> float:
        """The REML estimate of log(h2 / (1 - h2))."""
        first = best_window(self.deviance, self.best_node)
        return float(
            at_minimum(lambda node: np.c_[[self.deviance(node), STEP * node]], first)[1, 0]
        )

    def heritability(self) -> Heritability:
        """The standard error is from the curvature of the restricted likelihood."""
        node = int(np.clip(round(self.log_ratio / STEP), *CURVED_NODES))
        nodes = node + np.arange(-1, 2)
        curve = np.polyfit(expit(STEP * nodes), [*map(self.deviance, nodes.tolist())], 2)[0]
        se = min(curve**-0.5, 1.0) if curve > 0 else 1.0
        return Heritability(float(expit(np.array(self.log_ratio))), float(se))

    def scores(self, node: int) -> Floats:
        """P y, for the people whom the kinship covers."""
        scores = np.zeros(len(self._null.present))
        scores[self._null.present] = self._scale * self._null.times(self._trait, node)[0]
        return scores

    def wald(self, tile: Tile, first: int) -> Floats:
        """BETA and SE by variant, each at its own h2, starting from the window at `first`."""
        return self._effects(at_minimum(partial(self._terms, tile), first))

    def rough_wald(self, tile: Tile, node: int) -> Floats:
        """The same, with every variant at one node's h2."""
        return self._effects(self._terms(tile, node))

    def _terms(self, tile: Tile, node: int) -> Floats:
        """The deviance, BETA and log SE^2 of each variant."""
        null = self._null
        rotated = null.background.rotate(tile)
        freedom = null.freedom - 1
        genotypes = null.background.whiten(tile, node)
        explained, information = tile.once(
            (null, node), lambda: null.project(rotated, genotypes, node)
        )
        trait, trait_explained, total = self._at(node)
        score = trait @ genotypes.T + self._trait.rest_products(rotated)
        beta = (score - trait_explained.T @ explained)[0] / information
        left = total - beta**2 * information
        left = np.where(left > VANISHED * total, left, np.nan)
        deviance = null.log_determinant(node) + np.log(information) + freedom * np.log(left)
        return np.array([deviance, beta, np.log(left / freedom / information)])

    def _effects(self, terms: Floats) -> Floats:
        _, beta, log_variance = terms
        return np.asarray(self._scale * np.array([beta, np.exp(log_variance / 2)]))
