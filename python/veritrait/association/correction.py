"""The corrected scan: the target's effects, sharpened by a proxy but not biased by it.

With L the labelled people, Y the target, S its proxy and d the slope of Y on S in L,

    BETA = b(Y - d S | L) + d b(S | all)        SE^2 = se(Y - d S | L)^2 + d^2 se(S | all)^2

This is the estimator of SynSurr (McCaw et al. 2024). It holds however poor S is, provided that a
variant's effect on S is the same in the labelled and the unlabelled.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.association.batches import whole_tables
from veritrait.association.design import Design, residualise
from veritrait.io.columns import Column, Kind
from veritrait.io.selection import Selection
from veritrait.io.types import Floats

GROUPS_DIFFER = "groups_differ"
GROUPS_DIFFER_Z = 5.45
"""Genome-wide significance, for the difference in a variant's effect on the proxy."""
NULL_MEDIAN_CHI2 = 0.454936423119572


@dataclass(frozen=True)
class Gain:
    """What the proxy adds, after covariates."""

    labelled: int
    unlabelled: int
    slope: float
    r2: float

    @property
    def effective_n(self) -> float:
        return self.labelled / (1 - self.r2 * self.unlabelled / (self.labelled + self.unlabelled))


@dataclass(frozen=True)
class Scans:
    """Association tables with the same rows."""

    observed: pl.DataFrame
    proxy: pl.DataFrame
    filled: pl.DataFrame
    corrected: pl.DataFrame
    residual: pl.DataFrame
    """Of Y - d S, in the labelled."""


def measure_gain(target: Floats, proxy: Floats, covariates: dict[str, Floats]) -> Gain:
    """`proxy` is NaN for whoever is not analysed, and `target` for the unlabelled too."""
    labelled = ~np.isnan(target)
    pair = np.column_stack([target[labelled], proxy[labelled]])
    y, s = residualise(pair, [x[labelled] for x in covariates.values()]).T
    varies = s @ s > 1e-12 * len(s) * pair[:, 1].var() > 0
    slope = float(y @ s / (s @ s)) if varies else 0.0
    unlabelled = int((~np.isnan(proxy) & ~labelled).sum())
    return Gain(int(labelled.sum()), unlabelled, slope, float(slope * (y @ s) / (y @ y)))


def corrected_scans(
    selection: Selection, target: Floats, proxy: Floats, covariates: dict[str, Floats], gain: Gain
) -> Scans:
    """Every scan of a study, in one pass over the genotypes."""
    labelled = ~np.isnan(target)
    traits = {
        "The target": target,
        "The proxy": proxy,
        "The filled target": np.where(labelled, target, proxy),
        "The target's residual": target - gain.slope * proxy,
        "The proxy in the labelled": np.where(labelled, proxy, np.nan),
        "The proxy in the unlabelled": np.where(labelled, np.nan, proxy),
    }
    design = Design([Column(name, Kind.QUANTITATIVE, x) for name, x in traits.items()], covariates)
    observed, everyone, filled, residual, *groups = whole_tables(selection, design)

    # With no slope the proxy plays no part, and may not even have a result.
    borrowed = (
        everyone.select(pl.col("BETA", "SE") * gain.slope)
        if gain.slope
        else residual.select(pl.col("BETA", "SE") * 0)
    )
    beta = residual["BETA"] + borrowed["BETA"]
    se = (residual["SE"] ** 2 + borrowed["SE"] ** 2).sqrt()
    log10p = pl.Series(_core.log10p((beta / se).to_numpy()), nan_to_null=True)
    difference = (groups[0]["BETA"] - groups[1]["BETA"]) / (
        groups[0]["SE"] ** 2 + groups[1]["SE"] ** 2
    ).sqrt()
    status = pl.when(difference.abs() > GROUPS_DIFFER_Z).then(pl.lit(GROUPS_DIFFER))
    corrected = everyone.with_columns(
        N=(residual["N"] / (1 - gain.r2 * (1 - residual["N"] / everyone["N"])))
        .round()
        .fill_nan(0)
        .cast(pl.UInt32),
        BETA=beta,
        SE=se,
        P=10.0**-log10p,
        LOG10P=log10p,
        STATUS=status.when((residual["STATUS"] != ".") | beta.is_not_null())
        .then(residual["STATUS"])
        .otherwise("STATUS"),
    )
    return Scans(observed, everyone, filled, corrected, residual)


def inflation(table: pl.DataFrame) -> float:
    """The genomic-control lambda: the median chi2 over its null value."""
    z = (table["BETA"] / table["SE"]).drop_nulls().to_numpy()
    return float(np.median(z**2) / NULL_MEDIAN_CHI2) if len(z) else float("nan")
