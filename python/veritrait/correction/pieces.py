"""Splits a target into the two traits of the corrected scan. `outcome.py` gives B and k."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.mixed import Treatment
from veritrait.correction.labelling import Labelling
from veritrait.correction.outcome import fit_outcome
from veritrait.correction.scanned import Scanned, Treated
from veritrait.correction.target import Target
from veritrait.dataset.columns import Kind
from veritrait.statistics.regression import centred, residualise, slope

LEAST_CHANCE = 0.01
"""Of being labelled, over the labelled's mean. Nothing is borrowed from people below it."""


@dataclass(frozen=True)
class Pieces:
    """Each array has a value for every scanned person."""

    target: Target
    proxy: Floats
    labelling: Labelling
    eligible: Flags
    """Those who are borrowed from."""
    expected: Floats
    """The target's mean."""
    residual: Floats
    """k (Y - B), and 0 in the unlabelled."""
    variances: Floats
    """Of the `residual`."""
    borrowed: Floats

    @classmethod
    def of(cls, target: Target, proxy: Floats, scanned: Scanned, labelling: Labelling) -> Self:
        design = scanned.basis
        labelled = target.labelled
        eligible = labelled | (labelling.share > LEAST_CHANCE * labelling.share[labelled].mean())
        share = eligible * labelling.share
        outcome = fit_outcome(target, proxy, design, labelling)
        predicted = centred(outcome.predicted, design, share)
        driven = bool(labelling.drivers)
        predicted *= scanned.uncorrelating_factor(target.column, predicted, proxy, driven=driven)
        missed = np.nan_to_num(target.column.values - predicted)
        residual = outcome.rescaling * labelled * residualise(missed, design, 1.0 * labelled)
        borrowed = predicted + centred(outcome.offset, design, share)
        variances = np.ones(len(proxy))
        if target.column.kind == Kind.BINARY:
            variances = outcome.expected * (1 - outcome.expected)
        variances = variances * (residual @ residual) / variances[labelled].sum()
        if driven and labelling.used.sum() == labelled.sum():
            weighted, rest = _remainder(proxy, borrowed, residual, design, labelling)
            residual -= weighted
            borrowed += rest
            variances += weighted**2
        expected = outcome.expected
        return cls(target, proxy, labelling, eligible, expected, residual, variances, borrowed)

    @property
    def share(self) -> Floats:
        """The chance of being labelled, given the covariates, among the eligible."""
        return self.eligible * self.labelling.share

    @property
    def to_model(self) -> Treated:
        """The residual, as the whole-genome model is to fit it."""
        return np.where(self.target.labelled, self.residual, np.nan), Treatment(proxy=self.proxy)


def _remainder(
    proxy: Floats, borrowed: Floats, residual: Floats, design: Floats, labelling: Labelling
) -> tuple[Floats, Floats]:
    """What to take from the residual, and to borrow, of the proxy's part that B leaves out.

    That part need not follow one index, so it is borrowed through the weights p / q, which hold
    for any shape. Its slope minimises the variance, and so falls to 0 as the weights grow wild.
    """
    model = np.column_stack([design, borrowed / (borrowed.std() or 1)])
    rest = centred(proxy, model, labelling.share)
    weighted = labelling.weights * residualise(rest, design, labelling.weights)
    factor = slope(residual + labelling.share * borrowed, weighted - labelling.share * rest)
    return factor * weighted, factor * rest
