"""What a gene's tests need to know of a trait: each person's variance, without any variant."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import basis, centred, logistic, standardised


@dataclass(frozen=True)
class Analysis:
    """One of the results of a scan. Arrays have a value for each of `Selection.people`."""

    trait: Column
    skewed: bool
    """Whether a rare variant's score has other tails than a normal's."""
    plain: bool
    """Whether its model is only the covariates, so that a score needs no scan."""
    variances: Floats | None = None
    """Each person's, if the trait's values are already residuals."""


@dataclass(frozen=True)
class Null:
    """For each sample of a file, with 0 for those who are not analysed."""

    variances: Floats
    residuals: Floats | None
    """None if the scores must come from a scan."""
    skewness: float


class Nulls:
    """For the people of one segment."""

    def __init__(
        self,
        selection: Selection,
        segment: Segment,
        covariates: dict[str, Floats],
        among: Flags,
        analyses: list[Analysis],
    ) -> None:
        """`among` are the people whose genotypes are counted."""
        columns = list(covariates.values())
        if segment.inheritance == "X" and segment.haploid.any():
            columns.append(selection.people["SEX"].to_numpy().astype(float))
        self._covariates = segment.in_file_order(columns)
        self._segment = segment
        self.counted: Flags = among[segment.people] & segment.kept
        self._basis = basis(self._covariates, self.counted)
        self.design = self._padded(self._basis, self.counted)
        self.nulls = [self._fit(analysis) for analysis in analyses]

    def _fit(self, analysis: Analysis) -> Null:
        values = analysis.trait.values[self._segment.people]
        known = self.counted & ~np.isnan(values)
        design = self._basis
        if known.sum() < len(design):
            design = basis(self._covariates, known)
        values = values[known]
        freedom = len(design) - design.shape[1]
        if freedom < 2 or not np.ptp(values):
            return Null(np.zeros(len(known)), None, 0.0)
        if analysis.variances is not None:
            residuals = values
            variances = analysis.variances[self._segment.people][known]
        elif analysis.trait.kind == Kind.BINARY:
            chances = expit(design @ logistic(design, values)[0])
            residuals = values - chances
            variances = chances * (1 - chances)
        else:
            residuals = centred(values, design)
            variances = np.full(len(values), residuals @ residuals / freedom)
        exact = self._padded(residuals, known) if analysis.plain else None
        skewness = (standardised(residuals) ** 3).mean() if analysis.skewed else 0
        return Null(self._padded(variances, known), exact, float(skewness))

    @staticmethod
    def _padded(rows: Floats, where: Flags) -> Floats:
        if where.all():
            return rows
        padded = np.zeros((len(where), *rows.shape[1:]))
        padded[where] = rows
        return padded
