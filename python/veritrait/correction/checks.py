"""The genome-wide check that the labelled, once weighted, are like everyone else."""

from dataclasses import dataclass, replace

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.fits import z_of
from veritrait.correction.analyses import Analyses, Scanned, Scans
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
    contrast_chi2: float | None
    """The mean, for the difference in a variant's effect on the proxy between the groups."""
    imbalance_chi2: float | None
    """The mean, for the difference in its frequency."""
    passed: bool


def check(scanned: Scanned, analyses: Analyses, scans: Scans) -> Check:
    """It fails only on a difference that is beyond chance and large enough to bias the scan."""
    proxy = scans.table("proxy")
    strong = (proxy["LOG10P"] >= log10_threshold(SUGGESTIVE)).arg_true()
    if strong.is_empty():
        return Check(0, None, None, True)
    panel = Panel(scanned.selection, screened=True)
    clumps = find_clumps(panel, proxy[strong], replace(INSTRUMENTS, p1=SUGGESTIVE, p2=0))
    leads = scans.rows(strong[clumps["ROW"]].sort())
    direction = z_of(leads.table("proxy"))
    direction = direction / np.linalg.norm(direction)
    variants = panel.variants[leads.frame["PLACE"]]
    matrix = hold(scanned.selection, variants, np.flatnonzero(scanned.among)).matrix
    polygenic = matrix.over_variants(direction.astype(np.float32)[:, None])[:, 0].astype(float)
    estimator = analyses.estimator
    fails = _biases(leads.contrast_z, estimator.contrast, estimator.leverage, direction, polygenic)
    fails |= _biases(
        leads.imbalance_z, analyses.imbalance, IMBALANCE_LEVERAGE, direction, polygenic
    )
    means = (float(np.mean(z**2)) for z in (leads.contrast_z, leads.imbalance_z))
    return Check(len(direction), next(means), next(means), not fails)


def _biases(
    z: Floats, trait: Floats, leverage: float, direction: Floats, polygenic: Floats
) -> bool:
    """Whether `z`, from a scan of `trait` that should be null, is too large at the proxy's loci.

    A bias is often in proportion to the effect on the proxy, so that `direction` has a test of its
    own. Its variance is larger where the loci together make a skewed proxy's extremes.
    """
    from scipy.special import chdtrc

    spread = polygenic**2 @ trait**2 / ((polygenic**2).mean() * (trait @ trait) or 1)
    along = (z @ direction) ** 2
    for chi2, freedom, variance in [(z @ z - along, len(z) - 1, 1), (along, 1, max(spread, 1))]:
        excess = leverage**2 * (chi2 - freedom * variance) / len(z)
        if chdtrc(freedom, chi2 / variance) < LEVEL and excess > HARMLESS_EXCESS:
            return True
    return False


def differing(scans: Scans, leverage: float, z: float = GENOME_WIDE_Z) -> Flags:
    """The variants that fail either check on their own."""
    least_contrast = max(z, HARMLESS_BIAS / leverage) if leverage else np.inf
    least_imbalance = max(z, HARMLESS_BIAS / IMBALANCE_LEVERAGE)
    return (np.abs(scans.contrast_z) > least_contrast) | (
        np.abs(scans.imbalance_z) > least_imbalance
    )
