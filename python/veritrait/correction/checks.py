"""The genome-wide check that the labelled, once weighted, are like everyone else."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats
from veritrait.correction.analyses import Scanned, table_of, z_of
from veritrait.correction.estimator import Estimator
from veritrait.correction.verdicts import GENOME_WIDE_Z
from veritrait.dataset.matrix import hold
from veritrait.dataset.panel import Panel
from veritrait.loci.clump import INSTRUMENTS, find_clumps, log10_threshold

GROUPS_DIFFER = "groups_differ"
SUGGESTIVE = 1e-5
LEVEL = 0.001
HARMLESS_EXCESS = 0.05
"""Of the corrected scan's mean chi2 over 1."""
HARMLESS_BIAS = 0.5
"""Of one variant, in standard errors."""
IMBALANCE_LEVERAGE = 0.3
"""The contrast's is known. This one depends on the unseen cause, and is that of a strong one."""


@dataclass(frozen=True)
class Check:
    """Over the proxy's independent loci, where a bias would show."""

    loci: int
    contrast_chi2: float
    """The mean, for the difference in a variant's effect on the proxy between the groups."""
    imbalance_chi2: float
    """The mean, for the difference in its frequency."""
    passed: bool


def check(scanned: Scanned, scans: pl.DataFrame, estimator: Estimator, imbalance: Floats) -> Check:
    """It fails only on a difference that is beyond chance and large enough to bias the scan."""
    from scipy.special import chdtrc

    strong = scans.filter(pl.col("proxy").struct["LOG10P"] >= log10_threshold(SUGGESTIVE))
    if strong.is_empty():
        return Check(0, float("nan"), float("nan"), True)
    panel = Panel(scanned.selection, screened=True)
    found = find_clumps(panel, table_of(strong, "proxy"), replace(INSTRUMENTS, p1=SUGGESTIVE, p2=0))
    found = found.with_columns(pl.col("VARIANTS").list.first()).sort("VARIANTS")
    leads, count, passed = strong[found["ROW"]], len(found), True
    direction = z_of(table_of(leads, "proxy"))
    direction = direction / np.linalg.norm(direction)
    markers = hold(
        scanned.selection, panel.variants[found["VARIANTS"]], np.flatnonzero(scanned.among)
    )
    polygenic = markers.matrix.over_variants(direction.astype(np.float32)[:, None])[:, 0]
    traits = {"contrast": estimator.contrast, "imbalance": imbalance}
    for name, own in _leverages(estimator.leverage).items():
        # A bias is often in proportion to the effect on the proxy, so that direction has a test of
        # its own. Its variance is larger where the loci together make a skewed proxy's extremes.
        z, squares = leads[name].to_numpy(), traits[name] ** 2
        spread = max(
            float(polygenic**2 @ squares / ((polygenic**2).mean() * squares.sum() or 1)), 1
        )
        along = (z @ direction) ** 2
        for chi2, freedom, variance in [(z @ z - along, count - 1, 1.0), (along, 1, spread)]:
            excess = own**2 * (chi2 - freedom * variance) / count
            passed &= not (chdtrc(freedom, chi2 / variance) < LEVEL and excess > HARMLESS_EXCESS)
    means = leads.select((pl.col(*traits) ** 2).mean())
    return Check(count, means["contrast"][0], means["imbalance"][0], passed)


def differing(scans: pl.DataFrame, leverage: float, z: float = GENOME_WIDE_Z) -> Flags:
    """The variants that fail either check on their own."""
    failing = (
        (pl.col(name).abs() > z) & (pl.col(name).abs() * own > HARMLESS_BIAS)
        for name, own in _leverages(leverage).items()
    )
    return np.asarray(scans.select(pl.any_horizontal(failing)).to_series().to_numpy())


def _leverages(contrast: float) -> dict[str, float]:
    return {"contrast": contrast, "imbalance": IMBALANCE_LEVERAGE}
