"""The people of a study, and the model with which their traits are scanned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.biomarkers import error_correlations
from veritrait.association.design import Design
from veritrait.association.mixed import FULL, Mixed, Modelled, Treatment, Wanted, prepare
from veritrait.correction import paired
from veritrait.dataset.columns import Column, unnamed
from veritrait.dataset.selection import Selection
from veritrait.statistics.regression import basis, scatter

type Treated = tuple[Floats, Treatment]
"""A quantitative trait."""


@dataclass(frozen=True)
class Scanned:
    """The people of a study, who are `among` those of the selection.

    Every trait here, and every treatment's proxy, covers those people only.
    """

    selection: Selection
    among: Flags
    covariates: dict[str, Floats]
    """For each of `Selection.people`."""
    mixed: Callable[[], Mixed] | None = None
    """Makes the whole-genome model, if it is to be used."""

    @cached_property
    def basis(self) -> Floats:
        return basis(self.covariates.values(), self.among)

    @property
    def is_related(self) -> bool:
        """Whether the model has relatives or ancestry to allow for, and so must fit every trait."""
        return bool(self.mixed and (self.mixed().regime.exact or not self.mixed().regime.strangers))

    def design(
        self, traits: list[Column], rough: bool = False, treatments: Sequence[Treatment] = ()
    ) -> Design:
        """`rough` is as in `Treatment`, for all of the traits."""
        treatments = treatments or [Treatment(rough)] * len(traits)
        wanted = [*map(self._wanted, traits, treatments, strict=True)]
        traits = [trait for trait, _ in wanted]
        if self.mixed is None or (rough and not self.is_related):
            return Design(traits, self.covariates)
        return self.mixed().design(traits, [treatment for _, treatment in wanted])

    def modelled(self, trait: Column, treatment: Treatment = FULL) -> Modelled | None:
        return self.mixed().modelled(*self._wanted(trait, treatment)) if self.mixed else None

    def error_correlation(self, first: Treated, second: Treated) -> float:
        """Between the scans of two traits, which may have gaps, at a null variant."""
        if self.mixed is None:
            return float(error_correlations([first[0], second[0]], self.basis)[0, 1])
        wanted = (self._wanted(unnamed(values), how) for values, how in (first, second))
        return paired.error_correlation(self.mixed(), *wanted)

    def uncorrelating_factor(
        self, target: Column, predicted: Floats, proxy: Floats, *, driven: bool
    ) -> float:
        """The f for which the scans of target - f predicted and of predicted are uncorrelated.

        Without the model, fitting `predicted` to the target has already made it 1. If the labelling
        is `driven` by inputs, `predicted` must keep its scale to cancel their bias; only the exact
        model, under which f is far from 1, cannot afford that.
        """
        if self.mixed is None or not predicted.any() or (driven and not self.mixed().regime.exact):
            return 1.0
        of_target, of_proxy = (self._wanted(x, FULL)[0] for x in (target, unnamed(proxy)))
        spread = scatter(predicted, self.among)
        return paired.uncorrelated_slope(self.mixed(), of_target, spread, of_proxy)

    def prediction(self, values: Floats, treatment: Treatment) -> Floats:
        """What a scan takes out of a trait, averaged over the chromosomes; 0 in its gaps."""
        predicted = np.zeros(len(values))
        is_variational = self.mixed and not self.mixed().regime.exact
        modelled = self.modelled(unnamed(values), treatment) if is_variational else None
        if modelled and (fitted := modelled.fitted):
            predicted[fitted.has] = fitted.predictions(fitted.has)[:, :-1].mean(axis=1)
        return predicted

    def _wanted(self, trait: Column, treatment: Treatment) -> Wanted:
        if treatment.proxy is not None:
            treatment = replace(treatment, proxy=scatter(treatment.proxy, self.among))
        return replace(trait, values=scatter(trait.values, self.among)), treatment


def fit_together(traits: Iterable[tuple[Scanned, Column, Treatment]]) -> None:
    """Fits the model to traits of any targets in the same passes. Later calls find them done."""
    prepare(
        (scanned.mixed(), scanned._wanted(trait, treatment))
        for scanned, trait, treatment in traits
        if scanned.mixed
    )
