"""What is left of a variant's association, given others that it is in LD with.

Summary statistics and an LD matrix would do only if the two agreed exactly: a z of 40 turns an
error of 0.15 in r into a new hit. Missing calls, a mixed model and a logistic one all bring such
errors. So each scan's trait is regressed on the variants themselves, where a signal of any strength
cancels, and the scan's own z keeps the share that survives.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.dataset.selection import Selection
from veritrait.dataset.tiles import centred, read_panel
from veritrait.statistics.spacing import spaced

LINKING_SAMPLES = 50_000
LINKED_Z = 4
"""An r within this many standard errors of zero is chance."""
HIDDEN_CHI2 = 0.5
"""The most that a variant's missing calls may pass on to another unchecked."""
LEAST_Z = 2
MOST_SCALE = 1.4
"""These bound the ratio of a scan's z to the regression's, which is noise where either is small."""
RIDGE = 1e-4
"""Of a variant's sum of squares: above the rounding of single precision."""


@dataclass(frozen=True)
class Regression:
    """Every array has a row for each of `people`, who are rows of `selection.people`."""

    selection: Selection
    people: Indices
    labelled: Flags
    traits: Mapping[str, Floats]
    """By scan, a trait whose plain scan is close to it. NaN leaves a person out."""
    design: Callable[[str], Floats]
    """The covariates, for a chromosome."""
    modelled: Callable[[str], Mapping[str, Floats]] | None = None
    """For a chromosome, the `traits` less what a whole-genome model predicts from the others."""

    def traits_on(self, chromosome: str) -> Mapping[str, Floats]:
        return self.modelled(chromosome) if self.modelled else self.traits

    @cached_property
    def known(self) -> dict[str, bytes]:
        """Who has each trait, as a key under which scans of the same people share their work."""
        return {scan: (~np.isnan(values)).tobytes() for scan, values in self.traits.items()}

    def freeing(self, chromosome: str, people: Flags) -> Callable[[Floats | Singles], Singles]:
        """Takes the covariates out of rows that cover those `people`. Gaps get their means."""
        design = self.design(chromosome)
        key = people.tobytes()
        known, axes = self._axes.get(key, (None, None))
        if axes is None or known is not design:
            axes = axes_of(design[people])
            # Most groups lack some variant's calls, and are not met again.
            if key in self.known.values():
                self._axes[key] = design, axes
        return partial(without, axes)

    @cached_property
    def _axes(self) -> dict[bytes, tuple[Floats, Singles]]:
        return {}

    def read(self, variants: pl.DataFrame, among: slice = slice(None)) -> Singles:
        blocks = read_panel(self.selection, variants, self.people[among])
        return np.concatenate([block.astype(np.float32) for block in blocks])


@dataclass(frozen=True)
class _Products:
    """Of the variants in some people, after covariates."""

    everyone: Floats
    labelled: Floats
    scores: Mapping[str, Floats]
    """With each scan's standardised trait: a row for everyone, and a row for the labelled."""

    def alone(self, scan: str, tested: Indices) -> Floats:
        return np.asarray(
            self.scores[scan][0, tested] / np.sqrt(self.everyone[tested, tested] + RIDGE)
        )

    def z(self, scan: str, tested: Indices, given: Indices) -> Floats:
        """A given variant has a second slope in the labelled, as some traits weigh them more."""
        squares = self.everyone.diagonal()
        pairs = np.ix_(given, given)
        gram = np.tile(self.labelled[pairs], (2, 2))
        gram[: len(given), : len(given)] = self.everyone[pairs]
        gram += np.diag(RIDGE * np.tile(squares[given] + 1, 2))
        crossed = np.vstack([x[np.ix_(given, tested)] for x in (self.everyone, self.labelled)])
        slopes = np.linalg.solve(gram, crossed)
        score = self.scores[scan][0, tested] - self.scores[scan][:, given].ravel() @ slopes
        information = squares[tested] - np.vecdot(crossed, slopes, axis=0)
        return np.asarray(score / np.sqrt(information + RIDGE * (squares[tested] + 1)))


class Region:
    """Variants that LD joins, however far apart they are. Each is known by its ROW."""

    def __init__(self, regression: Regression, variants: pl.DataFrame, r: Floats) -> None:
        """`variants` are as for `regions`, and `r` is 0 where it could be chance."""
        self._regression = regression
        self._variants = variants
        self._places = {row: at for at, row in enumerate(variants["ROW"])}
        self._r = r
        self._z = {scan: variants[scan].to_numpy() for scan in regression.traits}
        self._products: dict[tuple[bytes, frozenset[int]], _Products] = {}

    @property
    def rows(self) -> list[int]:
        return list(self._places)

    def r(self, first: int, second: int) -> float:
        return float(self._r[self._places[first], self._places[second]])

    def z(self, scan: str, row: int, given: Sequence[int] = ()) -> float:
        if not given:
            return float(self._z[scan][self._places[row]])
        return float(self.conditional(scan, [row], given)[0])

    def conditional(self, scan: str, rows: Sequence[int], given: Sequence[int]) -> Floats:
        """The scan's z at `rows`. It is unchanged where none of the `given` is in LD."""
        tested = np.array([self._places[row] for row in rows], int)
        held = np.array([self._places[row] for row in given], int)
        z = self._z[scan][tested]
        r = self._r[tested][:, held]
        # Where a given variant is not called, its neighbours would stand in for it.
        by_needed = defaultdict(list)
        for at in np.flatnonzero(r.any(axis=1)):
            leaks = (r[at] * self._z[scan][held]) ** 2 * self._gaps[held] > HIDDEN_CHI2
            by_needed[frozenset(held[leaks])].append(at)
        for needed, alike in by_needed.items():
            products = self._among(self._regression.known[scan], needed)
            scale = np.abs(z[alike]).clip(LEAST_Z)
            scale /= np.abs(products.alone(scan, tested[alike])).clip(LEAST_Z)
            reached = self._reached(r[alike].any(axis=0), held)
            z[alike] = products.z(scan, tested[alike], reached) * np.minimum(scale, MOST_SCALE)
        return np.asarray(z)

    def _reached(self, flagged: Flags, held: Indices) -> Indices:
        """Those of `held` that are `flagged`, or joined to them by a chain of the others."""
        fresh = flagged
        while fresh.any():
            fresh = self._r[held[fresh]].any(axis=0)[held] & ~flagged
            flagged = flagged | fresh
        return held[flagged]

    @cached_property
    def _dosages(self) -> Singles:
        return self._regression.read(self._variants)

    @cached_property
    def _gaps(self) -> Floats:
        return np.asarray(np.isnan(self._dosages).mean(axis=1))

    def _among(self, known: bytes, needed: frozenset[int]) -> _Products:
        """In the people who have a trait, and calls at the `needed` variants."""
        if (known, needed) not in self._products:
            called = ~np.isnan(self._dosages[list(needed)]).any(axis=0)
            self._products[known, needed] = self._multiply(np.frombuffer(known, bool) & called)
        return self._products[known, needed]

    def _multiply(self, people: Flags) -> _Products:
        regression = self._regression
        chromosome = self._variants["CHR"][0]
        free = regression.freeing(chromosome, people)
        genotypes = free(self._dosages.compress(people, axis=1))
        traits = np.array([*regression.traits_on(chromosome).values()], np.float32)
        traits = free(traits.compress(people, axis=1))
        traits = _unit(traits) * np.sqrt(people.sum(), dtype=np.float32)
        labelled = regression.labelled[people]
        in_labelled = genotypes.compress(labelled, axis=1)
        scores = np.stack([traits @ genotypes.T, traits[:, labelled] @ in_labelled.T], axis=1)
        return _Products(
            (genotypes @ genotypes.T).astype(float),
            (in_labelled @ in_labelled.T).astype(float),
            dict(zip(regression.traits, scores.astype(float), strict=True)),
        )


def regions(regression: Regression, variants: pl.DataFrame) -> Iterator[Region]:
    """`variants` are rows of a `Panel` in its order, with a ROW and a column of z for each scan."""
    from scipy.sparse.csgraph import connected_components

    sample = spaced(len(regression.people), LINKING_SAMPLES)
    sampled = np.zeros(len(regression.people), bool)
    sampled[sample] = True
    for (chromosome,), group in variants.partition_by("CHR", as_dict=True).items():
        r = np.ones((1, 1))
        if len(group) > 1:
            free = regression.freeing(str(chromosome), sampled)
            genotypes = _unit(free(regression.read(group, sample)))
            r = (genotypes @ genotypes.T).astype(float)
            r[np.abs(r) < LINKED_Z / np.sqrt(sampled.sum())] = 0
        count, labels = connected_components(r, directed=False)
        for label in range(count):
            members = np.flatnonzero(labels == label)
            yield Region(regression, group[members], r[np.ix_(members, members)])


def axes_of(design: Floats) -> Singles:
    """An orthonormal basis of the columns."""
    values, vectors = np.linalg.eigh(design.T @ design)
    kept = values > 1e-9 * values.max(initial=0)
    return np.asarray(design @ (vectors[:, kept] / np.sqrt(values[kept])), np.float32)


def without(axes: Singles, rows: Floats | Singles) -> Singles:
    """The `rows` less their means and the `axes`. Gaps get the means."""
    means = rows.sum(axis=1, keepdims=True) / max(rows.shape[1], 1)
    free = np.asarray(rows - means, np.float32)
    for at in np.flatnonzero(np.isnan(means)):
        free[at] = centred(rows[at, None].astype(float))[0]
    free -= free @ axes @ axes.T
    return free


def _unit(rows: Singles) -> Singles:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
