"""SynSurr (McCaw et al. 2024). With L the labelled and d the slope of Y on S in L,

    BETA = b(Y - d S | L) + d b(S | all)        SE^2 = se(Y - d S | L)^2 + d^2 se(S | all)^2

It needs a variant's effect on S to be the same in both groups. If inputs drive the labelling,
their index is borrowed from as S is, so that the residual does not depend on it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from veritrait.aliases import Floats
from veritrait.association.design import Weights
from veritrait.association.fits import Fit, Sums
from veritrait.correction.estimator import Corrected, Estimator, Gain, centred, effective_n, slope
from veritrait.correction.labelling import Labelling
from veritrait.statistics.regression import cosine, residualise


class TwoScans(Estimator):
    def __init__(self, target: Floats, proxy: Floats, design: Floats, labelling: Labelling) -> None:
        labelled = labelling.used
        index = [] if labelling.index is None else [labelling.index]
        sources = np.column_stack([centred(x, design) for x in (proxy, *index)])
        y = residualise(target[labelled], design[labelled])
        predictors = residualise(sources[labelled], design[labelled])
        slopes = np.linalg.lstsq(predictors, y)[0]
        borrowed = sources @ slopes
        residual = y - predictors @ slopes
        self._r2 = float(1 - residual @ residual / (y @ y))
        self._parameters = float(design.shape[1] + 2)
        self.implied = slope(y, predictors[:, 0])
        counts = int(labelled.sum()), int((~labelled).sum())
        r2 = cosine(y, predictors[:, 0]) ** 2
        self.gain = Gain(*counts, self.implied, r2, effective_n(*counts, self._r2))
        free = residualise(borrowed, np.column_stack([design, *index]))
        self.traits = {
            "residual": target - borrowed,
            "borrowed": borrowed,
            "in": np.where(labelled, free, np.nan),
            "out": np.where(labelled, np.nan, free),
        }
        self.weights = Weights()
        self.contrast = (labelled - labelled.mean()) * free
        self.influence = labelled.mean() * borrowed
        self.influence[labelled] += residual
        self.leverage = float(self.contrast.std() / self.influence.std())

    def combine(self, fits: Mapping[str, Fit], sums: Sums, chromosome: str) -> Corrected:
        residual = fits["residual"]
        borrowed = fits["borrowed"]
        with np.errstate(invalid="ignore"):
            sizes = effective_n(1.0 * residual.n, 1.0 * borrowed.n - residual.n, self._r2)
        fit = replace(
            borrowed, n=np.nan_to_num(sizes).round().astype(np.uint32), status=residual.status
        )
        # With no slope the proxy plays no part, and has no result.
        beta = residual.beta + (borrowed.beta if self._r2 > 0 else 0)
        se = np.hypot(residual.se, borrowed.se if self._r2 > 0 else 0)
        contrast = (fits["in"].beta - fits["out"].beta) / np.hypot(fits["in"].se, fits["out"].se)
        return Corrected(
            fit.with_effect(beta, se, np.fmax(residual.n - self._parameters, 1)), contrast
        )
