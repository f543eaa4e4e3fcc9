"""Passes of the variational fit over markers that stream from their files, within some memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.dataset.matrix import pieces_of
from veritrait.dataset.selection import Selection
from veritrait.runtime.digests import digest
from veritrait.whole_genome.reml import dots
from veritrait.whole_genome.sizes import cohort_bytes, trait_bytes

type Terms = tuple[float, float, float, float]
"""A prior's small and large variances over the noise's, its chance of the large, and the noise."""

LANES = 16
"""Columns cost the same up to a multiple of this."""
TOLERANCE = 5e-4
"""For a fit whose residuals are scanned."""
MOST_PASSES = 30
SPARE_COHORTS = 2
"""Kept from earlier fits: a study goes back and forth between the labelled and everyone."""


@dataclass(frozen=True)
class People:
    """Those who have a trait."""

    has: Flags
    basis: Singles
    """Their covariates, as orthonormal columns."""

    @cached_property
    def key(self) -> str:
        return digest(self.has, self.basis)

    def project(self, columns: Floats | Singles) -> Singles:
        singles = columns.astype(np.float32, order="C")
        singles -= self.basis @ (self.basis.T @ singles)
        return singles


@dataclass(frozen=True, eq=False)
class Cohort:
    """The markers, as some people have them."""

    people: People
    markers: _core.MarkerCohort
    held_bytes: int

    @cached_property
    def scales(self) -> Singles:
        """One over each marker's standard deviation, or zero."""
        return self.markers.scales()

    @cached_property
    def free_shares(self) -> Singles:
        """The share of each marker's variance that the covariates leave."""
        return self.markers.free_shares()


@dataclass(frozen=True, eq=False)
class Problem:
    """Regressions on all markers, one a column."""

    cohort: Cohort
    traits: Singles
    """Free of the covariates, with a variance of about 1."""
    weights: Singles
    """Markers by columns: what multiplies the prior's variances."""
    priors: Sequence[Terms]
    tolerance: float
    """It is solved when a pass moves no column's residuals by this mean square."""


@dataclass(frozen=True)
class Solution:
    residuals: Singles
    effects: Singles
    """Of the standardised markers."""
    scores: Singles
    """Their products with the residuals."""


class _Running:
    """The unsolved problems of one cohort, side by side as the columns of one fit."""

    def __init__(self, problems: list[Problem]) -> None:
        traits = np.ascontiguousarray(np.hstack([x.traits for x in problems]))
        weights = np.ascontiguousarray(np.hstack([x.weights for x in problems]))
        priors = [terms for x in problems for terms in x.priors]
        self.fit = _core.VariationalFit(problems[0].cohort.markers, traits, weights, priors)
        self.latest = {problem: problem.traits for problem in problems}

    def take_solved(self, *, is_last: bool) -> dict[Problem, Solution]:
        residuals = self.fit.residuals()
        edges = accumulate((len(problem.priors) for problem in self.latest), initial=0)
        finished = {}
        kept: list[int] = []
        for problem, (start, end) in zip([*self.latest], pairwise([*edges]), strict=True):
            latest = problem.cohort.people.project(residuals[:, start:end])
            change = latest - self.latest[problem]
            self.latest[problem] = latest
            if is_last or dots(change, change).max() < problem.tolerance * len(change):
                finished[problem] = slice(start, end)
            else:
                kept += range(start, end)
        if not finished:
            return {}
        effects = self.fit.effects()
        scores = self.fit.scores()
        self.fit.keep(kept)
        return {
            problem: Solution(self.latest.pop(problem), effects[:, at].copy(), scores[:, at].copy())
            for problem, at in finished.items()
        }


class Sweeps:
    """`room` is in bytes. What the fits leave of it holds genotypes, which changes no result."""

    def __init__(
        self, selection: Selection, people: Indices, variants: pl.DataFrame, room: float
    ) -> None:
        self._pieces = pieces_of(selection, variants, people)
        self._resources = selection.resources
        self.threads = selection.resources.threads
        self._markers = len(variants)
        self._room = room
        self._cohorts: dict[str, Cohort] = {}

    def batches(self, wanted: Sequence[People]) -> Iterator[dict[int, Cohort]]:
        """The traits that can be fitted together, by their places in `wanted`."""
        batch: dict[int, People] = {}
        for at, people in sorted(enumerate(wanted), key=lambda item: item[1].key):
            if batch and self._needs([*batch.values(), people]) > self._room / 2:
                yield self._prepare(batch)
                batch = {}
            batch[at] = people
        if batch:
            yield self._prepare(batch)

    def release(self) -> None:
        self._cohorts.clear()

    def solve(self, problems: Iterable[Problem]) -> dict[Problem, Solution]:
        """Each stops by its own progress, so its result does not depend on the others."""
        by_cohort = defaultdict(list)
        for problem in dict.fromkeys(problems):
            by_cohort[problem.cohort].append(problem)
        running = [*map(_Running, by_cohort.values())]
        solved: dict[Problem, Solution] = {}
        for passes in range(1, MOST_PASSES + 1):
            if not (running := [x for x in running if x.latest]):
                break
            advance = self._resources.stage("Fitting the whole-genome model", self._markers)
            fits = [x.fit for x in running]
            _core.VariationalFit.sweep(self._pieces, fits, self.threads, advance)
            for together in running:
                solved |= together.take_solved(is_last=passes == MOST_PASSES)
        return solved

    def predict(self, cohort: Cohort, effects: Singles) -> Singles:
        """Before covariates. Only the chunks that have effects are read."""
        return cohort.markers.predict(self._pieces, effects, self.threads)

    def _needs(self, batch: Sequence[People]) -> float:
        shapes = {people.key: people.basis.shape for people in batch}
        shared = sum(cohort_bytes(shape, self._markers) for shape in shapes.values())
        return shared + sum(trait_bytes(len(people.basis), self._markers) for people in batch)

    def _prepare(self, batch: dict[int, People]) -> dict[int, Cohort]:
        wanted = {people.key: people for people in batch.values()}
        fresh = {key: people for key, people in wanted.items() if key not in self._cohorts}
        spare = [key for key in self._cohorts if key not in wanted]

        def left() -> float:
            held = sum(cohort.held_bytes for cohort in self._cohorts.values())
            shapes = [self._cohorts[key].people.basis.shape for key in spare]
            idle = sum(cohort_bytes(shape, self._markers) for shape in shapes)
            return self._room - self._needs([*batch.values()]) - held - idle

        genotypes = {key: self._genotype_bytes(people) for key, people in fresh.items()}
        while spare and (len(spare) > SPARE_COHORTS or left() < sum(genotypes.values())):
            del self._cohorts[spare.pop(0)]
        if left() < 0:
            # They were made for fewer traits, and hold too much.
            self._cohorts = {key: x for key, x in self._cohorts.items() if not x.held_bytes}
            fresh = {key: people for key, people in wanted.items() if key not in self._cohorts}
        room = max(left(), 0)
        rooms = []
        for people in fresh.values():
            rooms.append(int(min(self._genotype_bytes(people), room)))
            room -= rooms[-1]
        if fresh:
            advance = self._resources.stage("Reading the model's variants", self._markers)
            chosen = [(x.has, x.basis, held) for x, held in zip(fresh.values(), rooms, strict=True)]
            made = _core.MarkerCohort.prepare(self._pieces, chosen, self.threads, advance)
            cohorts = map(Cohort, fresh.values(), made, rooms, strict=True)
            self._cohorts.update(zip(fresh, cohorts, strict=True))
        for key in wanted:
            self._cohorts[key] = self._cohorts.pop(key)
        return {at: self._cohorts[people.key] for at, people in batch.items()}

    def _genotype_bytes(self, people: People) -> int:
        """Both sides are padded to whole tiles."""
        return (len(people.basis) + 256) * (self._markers + 256 * len(self._pieces)) // 4
