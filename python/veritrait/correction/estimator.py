"""Two estimators of a variant's effect on the target, sharpened by a proxy but not biased by it.

Each names the traits to scan, and combines their results. Arrays cover the scanned people.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veritrait.aliases import Floats
from veritrait.association.calibration import RiskStrata, calibrate, gauge, set_p
from veritrait.association.design import Fits
from veritrait.correction.labelling import Labelling
from veritrait.statistics.regression import cosine, expit, logistic, residualise
from veritrait.statistics.saddlepoint import Risk, Saddlepoint


@dataclass(frozen=True)
class Gain:
    """What the proxy adds, after covariates."""

    labelled: int
    unlabelled: int
    slope: float
    r2: float
    effective_n: float


def effective_n(labelled: float, unlabelled: float, r2: float) -> float:
    return labelled / (1 - r2 * unlabelled / (labelled + unlabelled))


class Estimator(Protocol):
    gain: Gain
    traits: dict[str, Floats]
    """To scan, with the mixed model if there is one."""
    gauges: dict[str, Floats]
    """To scan plainly, for their standard errors."""
    influence: Floats
    """Each person's term in the estimate: its z is nearly that of a plain scan of this."""
    contrast: Floats
    """Likewise for the difference in a variant's effect on the proxy between the two groups."""
    leverage: float
    """The standard errors of bias that the contrast brings, for each unit of its z."""
    implied: float
    """The effect on the target that a unit effect on the proxy implies."""

    def combine(self, fits: dict[str, Fits], chromosome: str) -> Fits:
        """The corrected scan. In place, it also gives `fits` a calibrated "contrast"."""
        ...


def _slope(outcome: Floats, predictor: Floats) -> float:
    squares = predictor @ predictor
    return float(outcome @ predictor / squares) if squares > 0 else 0.0


def _centred(proxy: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """Exactly zero if the covariates leave only rounding."""
    free = residualise(proxy, design, weights)
    return free if free.std() > 1e-7 * proxy.std() > 0 else np.zeros(len(proxy))


class TwoScans:
    """SynSurr (McCaw et al. 2024). With L the labelled and d the slope of Y on S in L,

        BETA = b(Y - d S | L) + d b(S | all)        SE^2 = se(Y - d S | L)^2 + d^2 se(S | all)^2

    It needs a variant's effect on S to be the same in both groups. If inputs drive the labelling,
    their index is borrowed from as S is, so that the residual does not depend on it.
    """

    def __init__(self, target: Floats, proxy: Floats, design: Floats, labelling: Labelling) -> None:
        labelled, extra = labelling.used, [] if labelling.index is None else [labelling.index]
        sources = np.column_stack([_centred(x, design) for x in (proxy, *extra)])
        y, *others = residualise(np.column_stack([target, sources])[labelled], design[labelled]).T
        slopes = np.linalg.lstsq(np.column_stack(others), y)[0]
        borrowed, residual = sources @ slopes, y - np.column_stack(others) @ slopes
        share, counts = labelled.mean(), (int(labelled.sum()), int((~labelled).sum()))
        self._r2, self._parameters = float(1 - residual @ residual / (y @ y)), design.shape[1] + 2
        self.implied = _slope(y, others[0])
        self.gain = Gain(
            *counts, self.implied, cosine(y, others[0]) ** 2, effective_n(*counts, self._r2)
        )
        free = residualise(borrowed, np.column_stack([design, *extra]))
        self.contrast = (labelled - share) * free
        self.traits = {"residual": target - borrowed, "borrowed": borrowed}
        self.traits |= {
            name: np.where(own, free, np.nan)
            for name, own in [("in", labelled), ("out", ~labelled)]
        }
        self.gauges: dict[str, Floats] = {}
        self.influence = share * borrowed
        self.influence[labelled] += residual
        self.leverage = float(self.contrast.std() / self.influence.std())

    def combine(self, fits: dict[str, Fits], chromosome: str) -> Fits:
        residual, borrowed = fits["residual"], fits["borrowed"]
        fits["contrast"] = {
            "BETA": fits["in"]["BETA"] - fits["out"]["BETA"],
            "SE": np.hypot(fits["in"]["SE"], fits["out"]["SE"]),
        }
        # With no slope the proxy plays no part, and has no result.
        beta, se = (borrowed[name] if self._r2 > 0 else 0 for name in ("BETA", "SE"))
        with np.errstate(invalid="ignore"):
            sizes = effective_n(residual["N"], borrowed["N"] - residual["N"], self._r2)
        corrected = borrowed | {
            "N": np.nan_to_num(sizes).round().astype(np.uint32),
            "BETA": residual["BETA"] + beta,
            "SE": np.hypot(residual["SE"], se),
            "STATUS": residual["STATUS"],
        }
        set_p(corrected, np.fmax(residual["N"] - float(self._parameters), 1))
        return corrected


class Weighted:
    """Augmented inverse-probability weighting: a scan of everyone's

        R = w (Y - mu) - d (w - p)(S - mu_S)

    with mu and mu_S the covariate-only fits, and d minimising the sum of R^2. Where the weights
    are right it holds for any S and any kind of Y. R is skewed, so its tails are saddlepoints.
    """

    def __init__(
        self,
        target: Floats,
        proxy: Floats,
        design: Floats,
        labelling: Labelling,
        strata: RiskStrata | None,
    ) -> None:
        """`strata` are given for a binary target."""
        used, share, weights = labelling.used, labelling.share, labelling.weights
        y, self._risk = np.where(used, target, 0), None
        self._strata = strata
        if strata:
            chances = expit(design @ logistic(design[used], y[used], weights[used])[0])
            y, self._risk = y - chances, Risk.of(chances, share)
        else:
            y = residualise(y, design, weights)
        s = _centred(proxy, design, share)
        self.contrast = contrast = (weights - share) * s
        slope = _slope(weights * y, contrast)
        self.influence = weights * y - slope * contrast
        self._share = float(share.mean())
        squares = self.influence @ self.influence
        own = (weights * (y - slope * s)) ** 2
        self._labelled_part = min(float(own.sum() / squares), 1.0)
        root, labelled = np.sqrt(weights), int((~np.isnan(target)).sum())
        size = float(weights @ y**2 * weights.sum() / squares)
        self.gain = Gain(labelled, len(y) - labelled, slope, cosine(root * y, root * s) ** 2, size)
        self.implied = slope / (self._risk.variance if self._risk else 1)
        self.leverage = abs(slope) * float(contrast.std() / self.influence.std())
        self.traits = {"score": self.influence, "contrast": contrast}
        self.gauges = {"everyone": gauge(used | True), "labelled": gauge(used)}
        self.gauges |= {
            f"stratum {at}": own for at, own in enumerate(strata.gauges if strata else [])
        }
        if labelling.index is not None:
            self.gauges["weights"] = np.where(
                used, weights**2 / (weights[used] ** 2).mean(), np.nan
            )
        if s.any():
            self.gauges["spread"] = s**2 / (s**2).mean()
        self._chance = {
            name: float(own**2 * (weights - share) @ (weights - share) / (values @ values or 1))
            for own, (name, values) in zip((slope, 1), self.traits.items(), strict=True)
        }
        skewed = self.traits | {"proxy": s}
        self._tails = {name: Saddlepoint(values) for name, values in skewed.items()}

    def _variance_ratios(self, fits: dict[str, Fits]) -> tuple[Floats, Floats]:
        """The genotypes' variance in the labelled over everyone's: plain, and weighted by w^2.

        A plain scan assumes that both are 1. They are not if labelling depends on ancestry, on sex
        for chromosome X, or on a biomarker that the variant moves.
        """
        everyone, labelled = fits["everyone"], fits["labelled"]
        ratio = everyone["SE"] ** 2 * everyone["N"] / (labelled["SE"] ** 2 * labelled["N"])
        gauges = [own for name, own in fits.items() if name.startswith("stratum")]
        risk = self._strata.ratio(gauges) if self._strata else 1.0
        if "weights" not in fits:
            return ratio * risk, ratio * risk
        slope, frequency = np.nan_to_num(fits["weights"]["BETA"]), labelled["EAF"]
        tilt = 1 + (1 - 2 * frequency) * slope + frequency * (1 - frequency) * slope**2
        return np.ones(len(ratio)) * risk, ratio * risk * tilt.clip(0.25)

    def combine(self, fits: dict[str, Fits], chromosome: str) -> Fits:
        plain, weighted = self._variance_ratios(fits)
        score, frequency = fits["score"], fits["score"]["EAF"]
        # If a variant moves the proxy, it also matters which of its carriers chance to be labelled.
        shift = np.nan_to_num(fits["proxy"]["BETA"]) ** 2 * (1 - 2 * frequency * (1 - frequency))
        extra = {name: chance * shift for name, chance in self._chance.items()}
        if "spread" in fits:
            # A skewed proxy, such as a rare disease's risk, also varies more where it is higher.
            wider = (1 - 2 * frequency) * fits["spread"]["BETA"]
            extra["contrast"] = np.fmax(extra["contrast"], wider)
        for name, own in extra.items():
            variance = self._labelled_part * (weighted - 1) + 1 + own
            fits[name]["SE"] = fits[name]["SE"] * np.sqrt(variance)
        for name in ("BETA", "SE"):
            score[name] = score[name] / (self._share * plain)
        score["BETA"][np.isnan(score["SE"])] = np.nan
        for name, tails in self._tails.items():
            calibrate(
                fits[name], tails, frequency, chromosome, self._risk if name == "score" else None
            )
            set_p(fits[name], None)
        everyone = self.gain.labelled + self.gain.unlabelled
        sizes = (score["N"] * (self.gain.effective_n / everyone)).round().astype(np.uint32)
        status = np.where(score["STATUS"] > 0, score["STATUS"], fits["labelled"]["STATUS"])
        return score | {"N": sizes, "STATUS": status}
