"""The corrected scan: a scan of what the inputs miss, plus a scan of what they predict.

    BETA = k b(Y - B | L) + b(B | all)

`pieces.py` gives the two traits. With labelling at random k is 1, and this is SynSurr (McCaw et al.
2024). The second scan weights people by p, their chance of being labelled given the covariates, so
it borrows only from people like the labelled.

The whole-genome model is fitted to the proxy in everyone. Its prediction is taken out of both
traits, and the model is then fitted to what is left of Y - B.
"""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.archive import storable
from veritrait.association.calibration import (
    GenotypeVariance,
    UnevenVariance,
    calibrated,
    is_uneven,
    tails_of,
)
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.association.mixed import Treatment
from veritrait.correction.estimator import Estimator
from veritrait.correction.outcome import false_effect
from veritrait.correction.pieces import Pieces
from veritrait.correction.scanned import Scanned
from veritrait.dataset.columns import Kind
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import centred, logistic, slope
from veritrait.statistics.saddlepoint import Risk, Saddlepoint


@storable
class Rescaled(Estimator):
    def __init__(self, pieces: Pieces, scanned: Scanned) -> None:
        design = scanned.basis
        proxy = pieces.proxy
        labelling = pieces.labelling
        labelled = pieces.target.labelled
        binary = pieces.target.column.kind == Kind.BINARY
        share = pieces.share
        eligible = pieces.eligible
        residual = pieces.residual
        borrowed = pieces.borrowed

        values, treatment = pieces.to_model
        self.traits = {"residual": values}
        self.treatments = {"residual": treatment}
        polygenic = scanned.prediction(values, treatment)
        if labelling.drivers and polygenic.any():
            # In the labelled, a driver's variants are correlated with the other chromosomes too.
            faked = false_effect(polygenic[labelling.used], design, labelling, labelled)
            borrowed = borrowed + centred(faked, design, share)

        unpredicted = residual - polygenic
        self.influence = residual + share * borrowed
        self._risk = None
        if binary:
            chances = expit(design @ logistic(design, pieces.expected, share)[0])
            self._risk = Risk.of(chances, share)
        self.slope = slope(borrowed * share**0.5, centred(proxy, design, share) * share**0.5)
        self.implied = self.slope / (self._risk.variance if self._risk else 1)

        relative = share / share[eligible].mean()
        self._correlation = 0.0
        if borrowed.any():
            self.traits["borrowed"] = np.where(eligible, relative * borrowed, np.nan)
            self.treatments["borrowed"] = Treatment(proxy=proxy, follows_proxy=True)
            first, second = zip(self.traits.values(), self.treatments.values(), strict=True)
            self._correlation = scanned.error_correlation(first, second)
            polygenic += share[eligible].mean() * scanned.prediction(*second)
        errors = self.influence - polygenic
        self._tails = tails_of(errors, [labelled, ~labelled])
        # In `errors` an input's outlier partly cancels, which it need not among a few carriers.
        self._rare_tails = self._tails or Saddlepoint(unpredicted[labelled], errors - unpredicted)
        self._freedom = None if self._tails else float(design.shape[1] + 2)
        spreads = relative**2 * (borrowed**2 if binary else 1)
        self._residual_variance = UnevenVariance("residual", pieces.variances, labelled, design)
        self._borrowed_variance = UnevenVariance("borrowed", spreads, eligible, design)
        self._like_labelled = _Reweighting(relative, eligible, design)
        self.weights = self._residual_variance.weights
        if borrowed.any():
            self.weights |= self._borrowed_variance.weights | self._like_labelled.weights

    def combine(self, fits: Mapping[str, Fit], sums: Sums, chromosome: str) -> Fit:
        residual = fits["residual"]
        beta = residual.beta
        se = self._residual_variance.se(residual, sums)
        if borrowed := fits.get("borrowed"):
            divisor = self._like_labelled.divisor(borrowed, sums)
            added = self._borrowed_variance.se(borrowed, sums) / divisor
            beta = beta + borrowed.beta / divisor
            se = np.sqrt(se**2 + added**2 + 2 * self._correlation * se * added)
        freedom = None if self._freedom is None else np.fmax(residual.n - self._freedom, 1)
        # The tails depend on the carriers among the labelled.
        fit = residual.with_effect(beta, se, freedom)
        fit = calibrated(fit, self._tails, chromosome, self._risk)
        return replace(fit, eaf=fits["proxy"].eaf, info=fits["proxy"].info)

    def for_rare_variants(self) -> Self:
        """Y - B has every input's outliers, which so few carriers do not average out."""
        resampled = copy.copy(self)
        resampled._tails = self._rare_tails
        resampled._freedom = None
        return resampled


@storable
class _Reweighting:
    """Makes the scan of weights times a trait into that trait's weighted regression."""

    def __init__(self, weights: Floats, among: Flags, design: Floats) -> None:
        uneven = is_uneven(weights[among])
        self._variance = GenotypeVariance("like the labelled", weights, design) if uneven else None
        self._freedom = among.sum() - design.shape[1]
        self.weights = self._variance.weights if self._variance else Weights()

    def divisor(self, fit: Fit, sums: Sums) -> Floats | float:
        return self._variance.of(sums) * self._freedom / fit.spread if self._variance else 1.0
