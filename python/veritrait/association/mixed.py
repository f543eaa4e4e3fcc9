"""The mixed model's tests, as requests to the plain scanner."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.calibration import (
    LEAST_RATIO,
    GenotypeVariance,
    calibrated,
    risk_variances,
)
from veritrait.association.design import Design, Request, Test, Weights, plain_test
from veritrait.association.fits import Fit, Sums
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.statistics.regression import basis, expit, logistic, residualise, scatter
from veritrait.statistics.saddlepoint import Risk, Saddlepoint
from veritrait.whole_genome.infinitesimal import MixedModel


class Mixed:
    """The mixed model of the people `among` a selection's. `genome` supplies its variants."""

    def __init__(
        self, selection: Selection, genome: Selection, among: Flags, covariates: dict[str, Floats]
    ) -> None:
        self.model = MixedModel(genome, selection.rows_in(genome, among))
        self.heritabilities: dict[str, float] = {}
        self._resources = selection.resources
        self._among = among
        self._covariates = covariates
        log.note(f"The mixed model uses {self.model.markers:,} variants.")

    def design(self, traits: list[Column]) -> Design:
        advance = self._resources.stage("Fitting the mixed model", len(traits))
        tests = []
        for trait in traits:
            tests.append(self._test(trait))
            advance(1)
        return Design(traits, self._covariates, tests)

    def _test(self, trait: Column) -> Test:
        known = self._among & ~np.isnan(trait.values)
        design = basis(self._covariates.values(), known) if known.any() else np.empty((0, 1))
        values = trait.values[known]
        enough = len(values) >= design.shape[1] + 3
        if not (enough and residualise(values, design).std() > 1e-8 * values.std() > 0):
            # The plain scan says why it cannot be fitted.
            return plain_test(trait)
        binary = None
        if trait.kind == Kind.BINARY:
            ancestry = self.model.ancestry[known[self._among]] * len(known) ** 0.5
            binary = _Binary.of(values, design, ancestry)
            values = binary.residuals
        fitted = self.model.whiten(scatter(values, known)[self._among], design)
        self.heritabilities[trait.name] = fitted.heritability
        # Traits of the same people have the same axes, and so share their sums.
        people = digest(known)
        axes = {f"axis {at} of {people}": axis for at, axis in enumerate(fitted.axes)}
        weights = Weights(axes) | (binary.weights if binary else Weights())
        parameters = float(design.shape[1] + 1)

        def finish(chromosome: str, fit: Fit, sums: Sums) -> Fit:
            shares = np.reshape([sums.linear[x] ** 2 for x in axes], (len(axes), len(fit.n)))
            information = (1 - fitted.discounts @ shares / fit.spread).clip(1e-3)
            beta = fit.beta / information
            se = fit.se * fitted.se_factors[self.model.group_of(chromosome)] / np.sqrt(information)
            tested = fit.with_effect(beta, se, np.fmax(fit.n - parameters, 1))
            return binary.finish(tested, sums, chromosome) if binary else tested

        def request(chromosome: str) -> Request:
            spread = partial(scatter, where=known)
            whitened = spread(fitted.values[self.model.group_of(chromosome)])
            return Request(
                whitened, weights=weights.map(spread), finish=partial(finish, chromosome)
            )

        return request


@dataclass(frozen=True)
class _Binary:
    """A 0/1 trait, which is scanned as its residual from a logistic fit."""

    residuals: Floats
    freedom: int
    tails: Saddlepoint
    risk: Risk
    at_risk: GenotypeVariance | None

    @classmethod
    def of(cls, outcome: Floats, design: Floats, ancestry: Floats) -> _Binary:
        chances = expit(design @ logistic(design, outcome)[0])
        residuals = outcome - chances
        variances = risk_variances(outcome, np.hstack([design, ancestry]))
        at_risk = (
            None if variances is None else GenotypeVariance(digest(variances), variances, design)
        )
        risk = Risk.of(chances, np.ones(len(outcome)))
        return cls(residuals, len(design) - design.shape[1], Saddlepoint(residuals), risk, at_risk)

    @property
    def weights(self) -> Weights:
        return self.at_risk.weights if self.at_risk else Weights()

    def finish(self, fit: Fit, sums: Sums, chromosome: str) -> Fit:
        if self.at_risk:
            ratio = np.fmax(self.at_risk.of(sums) * self.freedom / fit.spread, LEAST_RATIO)
            fit = fit.with_effect(fit.beta / ratio, fit.se / np.sqrt(ratio))
        return calibrated(fit, self.tails, chromosome, self.risk)
