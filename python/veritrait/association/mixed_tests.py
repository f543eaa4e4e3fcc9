"""The mixed model's tests of one trait, once it is fitted. Each can be stored."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.archive import storable
from veritrait.association.calibration import GenotypeVariance, calibrated, risk_variances
from veritrait.association.design import Request, Test, Weights
from veritrait.association.fits import Fit, Sums
from veritrait.association.retests import amended
from veritrait.runtime.digests import digest
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import basis, logistic, residualise, scatter
from veritrait.statistics.saddlepoint import Risk, Saddlepoint
from veritrait.whole_genome.exact import ExactFit, Kinship
from veritrait.whole_genome.profile import best_window
from veritrait.whole_genome.whitened import Whitened

PRIOR_CASES = 0.5


@storable
@dataclass(frozen=True)
class ExactTest:
    """`values` and `design` cover the people who are `known`."""

    kinship: Kinship
    known: Flags
    values: Floats
    design: Floats
    males: Flags
    node: int
    """Of the whole genome's h2."""
    rough: bool
    understatement: float

    def __call__(self, chromosome: str) -> Request:
        column = scatter(self.values, self.known)
        design = self._design_on(chromosome)
        if not residualise(self.values, design).std() > 1e-8 * self.values.std():
            return Request(column)
        fitted = ExactFit(self.kinship.without(chromosome), self.known, self.values, design)
        if self.rough:
            retest = partial(fitted.rough_wald, node=self.node)
        else:
            retest = partial(fitted.wald, first=best_window(fitted.deviance, self.node))
        freedom = len(design) - design.shape[1] - 1.0
        finish = partial(self._finish, freedom)
        return Request(column, retest=retest, finish=finish, finishes_p=True)

    def _design_on(self, chromosome: str) -> Floats:
        if chromosome != "X":
            return self.design
        everyone = np.ones(len(self.design), bool)
        return basis([*self.design.T[1:], 1.0 * self.males[self.known]], everyone)

    def _finish(self, freedom: float, fit: Fit, _: Sums) -> Fit:
        return fit.with_effect(fit.beta, fit.se * self.understatement, np.full(len(fit.n), freedom))


@storable
@dataclass(frozen=True)
class IterativeTest:
    known: Flags
    fitted: Whitened
    parameters: int
    """Of the covariates."""

    def __call__(self, chromosome: str) -> Request:
        group = self.fitted.group_of(chromosome)
        # Traits of the same people have the same axes, and so share their sums.
        people = digest(self.known) if len(self.fitted.axes) else ""
        axes = {
            f"axis {at} of {people}": scatter(axis, self.known)
            for at, axis in enumerate(self.fitted.axes)
        }
        values = scatter(self.fitted.values(group), self.known)
        finish = partial(self._finish, group, [*axes])
        return Request(values, weights=Weights(axes), finish=finish, finishes_p=True)

    def _finish(self, group: int, axes: list[str], fit: Fit, sums: Sums) -> Fit:
        information = np.ones(len(fit.n))
        for name in axes:
            information -= sums.linear[name] ** 2 / fit.spread
        information[information <= 0] = np.nan
        se = fit.se * self.fitted.se_factors[group] / np.sqrt(information)
        fit = amended(fit, fit.beta / information, se)
        return fit.with_effect(fit.beta, fit.se, np.fmax(fit.n - self.parameters - 1.0, 1))


@storable
@dataclass(frozen=True)
class Cases:
    """A 0/1 trait, which is scanned as its residual from a logistic fit."""

    outcome: Flags
    residuals: Floats
    freedom: int
    tails: Saddlepoint
    risk: Risk
    at_risk: GenotypeVariance | None

    @classmethod
    def of(cls, outcome: Floats, design: Floats, ancestry: Floats) -> Cases:
        chances = expit(design @ logistic(design, outcome)[0])
        residuals = outcome - chances
        variances = risk_variances(outcome, np.hstack([design, ancestry]))
        at_risk = (
            None if variances is None else GenotypeVariance(digest(variances), variances, design)
        )
        risk = Risk.of(chances, np.ones(len(outcome)))
        freedom = len(design) - design.shape[1]
        return cls(outcome == 1, residuals, freedom, Saddlepoint(residuals), risk, at_risk)

    def logistic(self, known: Flags) -> Request:
        """The covariates span these offsets, so they only give the null fit a start."""
        chances = (self.outcome - self.residuals).clip(1e-15, 1 - 1e-15)
        log_odds = scatter(np.log(chances / (1 - chances)), known)
        return Request(scatter(self.outcome.astype(float), known), binary=True, offsets=log_odds)

    def finish(self, fit: Fit, sums: Sums, chromosome: str) -> Fit:
        """From the test of the residuals."""
        if self.at_risk:
            ratio = np.nan_to_num(self.at_risk.of(sums) * self.freedom / fit.spread)
            # A rare variant may be absent from those at high risk by chance, so a ratio under 1
            # is believed only as far as its carriers would include some cases.
            doubt = PRIOR_CASES / (PRIOR_CASES + self.risk.variance * fit.spread)
            ratio = np.where(ratio < 1, ratio + doubt * (1 - ratio), ratio)
            fit = fit.with_effect(fit.beta / ratio, fit.se / np.sqrt(ratio))
        return calibrated(fit, self.tails, chromosome, self.risk)


@storable
@dataclass(frozen=True)
class BinaryTest:
    known: Flags
    cases: Cases
    linear: Test
    """Of the cases' residuals."""

    def __call__(self, chromosome: str) -> Request:
        linear = self.linear(chromosome)
        weights = self.cases.at_risk.weights if self.cases.at_risk else Weights()
        return replace(
            linear,
            weights=linear.weights | weights.map(partial(scatter, where=self.known)),
            finish=lambda fit, sums: self.cases.finish(linear.finish(fit, sums), sums, chromosome),
            outcome=self.cases.logistic(self.known),
        )
