"""What a study's people call for: the mixed model, principal components, or neither."""

from collections.abc import Iterator
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.association.mixed import Mixed
from veritrait.correction.choice import Labellings
from veritrait.correction.scanned import Scanned
from veritrait.correction.target import Target
from veritrait.dataset.columns import Kind
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.stages import Stages
from veritrait.statistics.regression import basis, scatter
from veritrait.whole_genome.components import Components, shared_components
from veritrait.whole_genome.distant_ld import DistantLd
from veritrait.whole_genome.model import Regime, UnfitMarkers, WholeGenome


@dataclass(frozen=True)
class Population:
    scanned: Scanned
    """Its covariates include the `components`."""
    labellings: Labellings
    distant_ld: DistantLd | None
    components: tuple[str, ...] = ()
    """The names of the principal components that were added."""

    @property
    def uncorrected(self) -> bool:
        structured = self.distant_ld is not None and self.distant_ld.shows_structure
        return structured and self.scanned.mixed is None


class Ancestry:
    """What the genotypes say of some people. Every target that scans those people shares it."""

    def __init__(
        self, given: Scanned, genome: WholeGenome, mixed: bool | None, stages: Stages
    ) -> None:
        """`mixed` of None uses the model where it is needed, and wherever else it is cheap."""
        markers = genome.selection
        people = given.selection.people
        key = digest(markers.fingerprint(stamps=True), people, given.among, given.covariates)

        def measure() -> pl.DataFrame:
            found = genome.distant_ld(given.basis)
            return pl.DataFrame([vars(found)] if found else [], ["mean", "se", "linkage"])

        def find_components() -> pl.DataFrame:
            return _as_frame(shared_components(markers, genome.variants, genome.people).scores)

        self._given = given
        self._genome = genome
        rows = stages.get("structure", key, measure).rows()
        self._distant_ld = DistantLd(*rows[0]) if rows else None
        self._components = Components(_as_columns(stages.get("components", key, find_components)))
        self._regime = None if mixed is False else self._choose_regime(forced=bool(mixed))
        self._axes = []
        if regime := self._regime:
            self._axes = [scatter(axis, given.among) for axis in genome.ancestry(regime).T]
        self._populations: dict[tuple[int, ...], Population] = {}
        self._models: list[Mixed] = []
        self._context = copy_context()

    def _choose_regime(self, *, forced: bool) -> Regime | None:
        """In strangers the exact model costs much and gains little, so it is not the default."""
        found = self._distant_ld
        structured = bool(found and found.shows_structure)
        if not (forced or structured or self._genome.may_be_variational(found)):
            return None
        try:
            regime = self._genome.regime(self._given.basis, found)
        except UnfitMarkers as error:
            if forced:
                raise
            if structured:
                log.note(f"The genotypes show relatives or mixed ancestry, but {error}.")
            return None
        if structured:
            log.note("The genotypes show relatives or mixed ancestry, so the mixed model is used.")
        return regime if forced or structured or not regime.exact else None

    def forget_fits(self) -> None:
        """Those of targets that are done."""
        for model in self._models:
            model.forget()

    def _model(self, covariates: dict[str, Floats]) -> Mixed:
        self._models.append(Mixed(self._given.selection, self._genome, covariates, self._regime))
        return self._models[-1]

    def population(self, target: Target) -> Population:
        """Targets that need the same components get the same one, and so share its model."""
        # In strangers the model may take too little of a faint component to be relied on.
        is_mixed = bool(self._regime and not self._regime.strangers)
        flags = self._components.needed(_dependents(target), self._given.basis, mixed=is_mixed)
        needed = tuple(np.flatnonzero(flags).tolist())
        if needed not in self._populations:
            self._populations[needed] = self._with_components(needed)
        population = self._populations[needed]
        if population.components:
            log.note(
                f"Every scan is also adjusted for {', '.join(population.components)}: ancestry "
                "that the target, its inputs or being labelled depends on."
            )
        return population

    def _with_components(self, needed: tuple[int, ...]) -> Population:
        selection = self._given.selection
        among = self._given.among
        scores = self._components.scores
        added = {f"genotype PC{at + 1}": scatter(scores[:, at], among) for at in needed}
        covariates = self._given.covariates | added
        model = None
        if self._regime:
            # What the model says of itself is for every target, and not only the first to ask.
            model = cache(partial(self._context.run, self._model, covariates))
        strata = basis([*covariates.values(), *self._axes], among)
        scanned = Scanned(selection, among, covariates, model)
        return Population(scanned, Labellings(strata), self._distant_ld, tuple(added))


def _dependents(target: Target) -> Iterator[Floats]:
    """Whatever is scanned, or goes into the proxy."""
    yield target.labelled.astype(float)
    for column in [target.column, *target.outside, *(target.inputs if target.is_learnt else [])]:
        if column.kind == Kind.CATEGORICAL:
            yield from (1.0 * (column.values == level) for level in range(len(column.levels)))
        else:
            yield column.values


def _as_frame(columns: Floats) -> pl.DataFrame:
    """With a column of ones first, as a table of no columns forgets its height."""
    return pl.DataFrame(np.column_stack([np.ones(len(columns)), columns]), orient="row")


def _as_columns(frame: pl.DataFrame) -> Floats:
    return frame.to_numpy()[:, 1:]
