"""Augmented inverse-probability weighting: a scan of everyone's

    R = w (Y - mu) - d (w - p)(S - mu_S)

with mu and mu_S the covariate-only fits, and d minimising the sum of R^2. Where the weights are
right it holds for any S and any kind of Y. R is skewed, so its tails are saddlepoints.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from veritrait.aliases import Floats
from veritrait.association.calibration import LEAST_RATIO, GenotypeVariance, calibrated
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.correction.estimator import Corrected, Estimator, Gain, centred, slope
from veritrait.correction.labelling import Labelling
from veritrait.statistics.regression import cosine, expit, logistic, residualise
from veritrait.statistics.saddlepoint import Risk, Saddlepoint


class Weighted(Estimator):
    def __init__(
        self,
        target: Floats,
        proxy: Floats,
        design: Floats,
        labelling: Labelling,
        binary: bool = False,
        risks: Floats | None = None,
    ) -> None:
        """`risks` are the `risk_variances` of a binary target."""
        used = labelling.used
        weights = labelling.weights
        y = np.where(used, target, 0)
        self._risk = None
        if binary:
            chances = expit(design @ logistic(design[used], y[used], weights[used])[0])
            self._risk = Risk.of(chances, labelling.share)
            y = y - chances
        else:
            y = residualise(y, design, weights)
        s = centred(proxy, design, labelling.share)
        excess = weights - labelling.share
        self.contrast = excess * s
        d = slope(weights * y, self.contrast)
        self.influence = weights * y - d * self.contrast
        squares = self.influence @ self.influence
        labelled = int((~np.isnan(target)).sum())
        r2 = cosine(np.sqrt(weights) * y, np.sqrt(weights) * s) ** 2
        size = float(weights @ y**2 * weights.sum() / squares)
        self.gain = Gain(labelled, len(y) - labelled, d, r2, size)
        self.implied = d / (self._risk.variance if self._risk else 1)
        self.leverage = abs(d) * float(self.contrast.std() / self.influence.std())
        self.traits = {"score": self.influence, "contrast": self.contrast}
        self._share = float(labelling.share.mean())
        self._freedom = len(y) - design.shape[1]
        self._labelled_part = min(float(((weights * (y - d * s)) ** 2).sum() / squares), 1.0)
        self._chance = float(d**2 * excess @ excess / (squares or 1))
        self._contrast_chance = float(excess @ excess / (self.contrast @ self.contrast or 1))
        self._tails = {name: Saddlepoint(values) for name, values in self.traits.items()}

        self._in_labelled = GenotypeVariance("labelled", 1.0 * used, design)
        self._at_risk = None if risks is None else GenotypeVariance("risk", risks, design)
        self._labelled_freedom = int(used.sum()) - design.shape[1]
        slopes = {"proxy's square": residualise(s**2 / ((s**2).mean() or 1), design)}
        if labelling.index is not None:
            relative = weights**2 / (weights[used] ** 2).mean()
            slopes["weight's square"] = used * residualise(relative, design, 1.0 * used)
        self.weights = Weights(slopes) | self._in_labelled.weights
        if self._at_risk:
            self.weights |= self._at_risk.weights

    def _variance_ratios(self, fits: Mapping[str, Fit], sums: Sums) -> tuple[Floats, Floats]:
        """The genotypes' variance in the labelled over everyone's: plain, and weighted by w^2.

        A plain scan assumes that both are 1. They are not if labelling depends on ancestry, on sex
        for chromosome X, or on a biomarker that the variant moves.
        """
        in_labelled = self._in_labelled.of(sums)
        ratio = in_labelled * self._freedom / fits["score"].spread
        risk = np.ones(len(ratio))
        if self._at_risk:
            risk = np.fmax(self._at_risk.of(sums) / in_labelled, LEAST_RATIO)
        if "weight's square" not in sums.linear:
            return ratio * risk, ratio * risk
        rise = sums.linear["weight's square"] / (in_labelled * self._labelled_freedom)
        frequency = fits["observed"].eaf
        tilt = 1 + (1 - 2 * frequency) * rise + frequency * (1 - frequency) * rise**2
        return risk, ratio * risk * tilt.clip(LEAST_RATIO)

    def combine(self, fits: Mapping[str, Fit], sums: Sums, chromosome: str) -> Corrected:
        score = fits["score"]
        plain, weighted = self._variance_ratios(fits, sums)
        variance = self._labelled_part * (weighted - 1) + 1
        # If a variant moves the proxy, it also matters which of its carriers chance to be labelled.
        shift = np.nan_to_num(fits["proxy"].beta) ** 2 * (1 - 2 * score.eaf * (1 - score.eaf))
        se = score.se * np.sqrt(variance + self._chance * shift) / (self._share * plain)
        beta = np.where(np.isnan(se), np.nan, score.beta / (self._share * plain))
        fit = calibrated(score.with_effect(beta, se), self._tails["score"], chromosome, self._risk)
        sizes = score.n * self.gain.effective_n / (self.gain.labelled + self.gain.unlabelled)
        status = np.where(np.isnan(se) & (score.status == 0), fits["observed"].status, score.status)

        # A skewed proxy, such as a rare disease's risk, also varies more where it is higher.
        wider = (1 - 2 * score.eaf) * sums.linear["proxy's square"] / score.spread
        contrast = fits["contrast"]
        se = contrast.se * np.sqrt(variance + np.fmax(self._contrast_chance * shift, wider))
        contrast = calibrated(replace(contrast, se=se), self._tails["contrast"], chromosome)
        return Corrected(replace(fit, n=sizes.round().astype(np.uint32), status=status), contrast.z)
