"""The whole-genome model of outbred people: a regression on all markers, with a mixture prior.

Each chromosome's scan is of the residuals r of a fit without it. In strangers a null variant is
independent of r, so a plain scan of r is right. The fit also takes up part of the tested variant's
effect, so r is divided by the fit's response (see `ridge.py`).
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats, Singles
from veritrait.statistics.regression import residualise, slope
from veritrait.whole_genome import adding_back
from veritrait.whole_genome.choice import choose
from veritrait.whole_genome.fitted import Fitted
from veritrait.whole_genome.leaving_out import LeavingOut
from veritrait.whole_genome.sample import Structure, new_axes
from veritrait.whole_genome.sweeps import Cohort, People, Sweeps
from veritrait.whole_genome.whitened import Whitened


@dataclass(frozen=True)
class Trait:
    has: Flags
    values: Floats
    """Like the `design`, which is a `basis`, they cover the people who have the trait."""
    design: Floats
    structure: Structure | None
    """None in strangers of one ancestry."""
    rough: bool = False
    """Takes the infinitesimal prior and, in strangers, needs no fit."""
    helper: Fitted | None = None
    """A trait of these people and more, whose prediction is taken out first."""

    @cached_property
    def axes(self) -> Singles:
        """Orthonormal rows: the strong axes of ancestry that the covariates lack."""
        if self.structure is None:
            return np.empty((0, len(self.values)), np.float32)
        return new_axes(self.structure.ancestry, self.has, self.design).T.astype(np.float32)

    @cached_property
    def people(self) -> People:
        basis = np.hstack([self.design / len(self.design) ** 0.5, self.axes.T])
        return People(self.has, np.ascontiguousarray(basis, np.float32))


class VariationalModel:
    """`groups` number the chromosomes. If `quick`, strangers are not fitted without each."""

    def __init__(
        self, sweeps: Sweeps, variants: pl.DataFrame, groups: dict[str, int], quick: bool
    ) -> None:
        self.sweeps = sweeps
        self._groups = groups
        self._marker_groups = variants["CHR"].replace_strict(groups).to_numpy()
        self._count = max(groups.values()) + 2
        self._quick = quick
        self._adds_back = quick and adding_back.suits(self._marker_groups)

    def fit(self, traits: Sequence[Trait]) -> list[Fitted]:
        """All in the same passes, as far as the memory allows."""
        needed = [at for at, trait in enumerate(traits) if trait.structure or not trait.rough]
        fitted: dict[int, Fitted] = {}
        for batch in self.sweeps.batches([traits[at].people for at in needed]):
            places = [needed[at] for at in batch]
            results = self._fit_batch([traits[at] for at in places], [*batch.values()])
            fitted.update(zip(places, results, strict=True))
            # The next batch's cohorts need the room.
            batch.clear()
        return [fitted.get(at) or self._unfitted(trait) for at, trait in enumerate(traits)]

    def _fit_batch(self, traits: list[Trait], cohorts: list[Cohort]) -> list[Fitted]:
        starts = [*map(self._unfitted, traits)]
        wholes = [start.whitened.whole / start.whitened.whole.std() for start in starts]
        rough = [trait.rough for trait in traits]
        choices = choose(self.sweeps, [*zip(cohorts, wholes, rough, strict=True)], self._quick)
        groups = self._marker_groups
        refits = {}
        strangers = defaultdict(list)
        for at, (trait, choice) in enumerate(zip(traits, choices, strict=True)):
            if trait.structure or (choice.helps and not self._adds_back):
                refit = LeavingOut(cohorts[at], starts[at], choice.prior, trait.structure, groups)
                refits[refit.problem()] = at, refit
            elif choice.helps:
                strangers[cohorts[at]].append(at)
        fitted = dict(enumerate(starts))
        for problem, solution in self.sweeps.solve(refits).items():
            at, refit = refits[problem]
            fitted[at] = refit.fitted(solution)
        for cohort, places in strangers.items():
            fits = [(starts[at], choices[at]) for at in places]
            added = adding_back.add_back(self.sweeps, cohort, fits, groups)
            fitted.update(zip(places, added, strict=True))
        return [replace(fitted[at], heritability=x.heritability) for at, x in enumerate(choices)]

    def _unfitted(self, trait: Trait) -> Fitted:
        """With only the covariates and the helper's prediction taken out."""
        people = trait.people
        free = people.project(residualise(trait.values, trait.design))
        ones = np.ones(self._count)
        helper = trait.helper
        if not (helper and helper.effects.any()):
            columns = np.broadcast_to(free[:, None], (len(free), self._count))
            effects = np.zeros(len(self._marker_groups), np.float32)
            return Fitted(
                people.has, free, Whitened.of(self._groups, columns, ones, trait.axes), effects
            )
        if np.array_equal(helper.has, people.has):
            # The groups then differ as the helper's do, and that array need be stored only once.
            followed = helper.whitened
            predicted = helper.free - followed.whole
            weight = slope(free.astype(float), predicted.astype(float))
            whole = free - weight * predicted
            whitened = replace(
                followed, whole=whole, units=weight * followed.units, se_factors=ones
            )
        else:
            predicted = people.project(helper.predictions(people.has))
            weight = slope(free.astype(float), predicted[:, -1].astype(float))
            columns = free[:, None] - weight * predicted
            whitened = Whitened.of(self._groups, columns, ones, trait.axes)
        return Fitted(people.has, free, whitened, weight * helper.effects)
