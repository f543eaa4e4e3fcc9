"""The check that genotypes do not tell who is labelled, once the inputs are allowed for.

Two traits should be null at every variant. The imbalance, L - q, is not if something unseen drives
the labelling. The contrast, (L - q) S, is not if the proxy means something else in the labelled.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats, Singles
from veritrait.association.fits import z_of
from veritrait.correction.analyses import Scans
from veritrait.correction.balance import Balance
from veritrait.correction.scanned import Scanned
from veritrait.correction.verdicts import GENOME_WIDE_Z
from veritrait.dataset.matrix import hold
from veritrait.dataset.panel import PLACING, Panel
from veritrait.loci.clump import INSTRUMENTS, find_leads, log10_threshold
from veritrait.loci.conditioning import LINKING_SAMPLES, axes_of, without
from veritrait.statistics.spacing import spaced

GROUPS_DIFFER = "groups_differ"
SUGGESTIVE = 1e-5
MOST_LOCI = 200
LEVEL = 0.001
"""Of each of the four tests."""
LEAST_EIGENVALUE = 0.05
"""Of the loci's correlations. A direction with less says little, and would magnify rounding."""
HARMLESS_EXCESS = 0.05
"""Of the corrected scan's mean chi2 over 1."""
HARMLESS_BIAS = 0.5
"""Of one variant, in standard errors."""
IMBALANCE_LEVERAGE = 0.3
"""The contrast's is known. This one depends on the unseen cause, and is that of a strong one."""


@dataclass(frozen=True)
class Check:
    """Over the loci of the proxy, the drivers and the corrected scan, where a bias would show."""

    loci: int
    contrast_chi2: float | None
    """The mean, for the difference in a variant's effect on the proxy between the groups."""
    imbalance_chi2: float | None
    """The mean, for the difference in its frequency."""
    passed: bool


def suggestive(scans: Scans) -> Scans:
    """The only rows that `check` needs."""
    return Scans(scans.frame.filter(pl.col("strongest") >= log10_threshold(SUGGESTIVE)))


def check(scanned: Scanned, balance: Balance, strong: Scans) -> Check:
    """It fails only on a difference that is beyond chance and large enough to bias the scan."""
    if strong.frame.is_empty():
        return Check(0, None, None, True)
    panel = Panel(scanned.selection, screened=True, places=strong.frame["PLACE"].to_numpy())
    stats = strong.frame.select("PLACE", LOG10P="strongest")
    rows = find_leads(panel, stats, replace(INSTRUMENTS, p1=SUGGESTIVE)).head(MOST_LOCI).sort()
    leads = strong.rows(rows)
    variants = panel.take(rows.to_numpy(), PLACING)
    sample = spaced(len(scanned.basis), LINKING_SAMPLES)
    matrix = hold(scanned.selection, variants, np.flatnonzero(scanned.among)[sample].copy()).matrix
    standardised = matrix.over_variants(np.eye(len(variants), dtype=np.float32))
    genotypes = without(axes_of(scanned.basis[sample]), standardised.T)
    direction = np.nan_to_num(z_of(leads.table("proxy")))
    tests = [
        (leads.contrast_z, balance.spreads["contrast"][sample], balance.leverage),
        (leads.imbalance_z, balance.spreads["imbalance"][sample], IMBALANCE_LEVERAGE),
    ]
    passed = not any(_biases(*test, genotypes, direction) for test in tests)
    contrast_chi2, imbalance_chi2 = (float(np.mean(z**2)) for z, _, _ in tests)
    return Check(len(variants), contrast_chi2, imbalance_chi2, passed)


def _biases(
    z: Floats, spreads: Floats, leverage: float, genotypes: Singles, direction: Floats
) -> bool:
    """Whether `z`, from a scan that should be null, is too large at these loci.

    A bias is often in proportion to the effect on the proxy, so that `direction` has a test of its
    own. Both tests allow for the loci's correlation, which in a cross spans whole chromosomes.
    """
    from scipy.special import chdtrc

    terms = genotypes * (spreads / (spreads.max() or 1)).astype(np.float32)
    products = (terms @ terms.T).astype(float)
    lengths = np.sqrt(np.diag(products))
    if not leverage or not lengths.any():
        return False
    # A variant without a carrier among these people is in LD with nothing.
    lengths[lengths == 0] = 1
    correlations = products / np.outer(lengths, lengths)
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    clear = values > LEAST_EIGENVALUE
    overall = ((z @ vectors[:, clear]) ** 2 / values[clear]).sum()
    along = (z @ direction) ** 2 / (direction @ correlations @ direction or 1)
    return any(
        chdtrc(freedom, chi2) < LEVEL and leverage**2 * (chi2 - freedom) / len(z) > HARMLESS_EXCESS
        for chi2, freedom in [(overall, clear.sum()), (along, 1)]
    )


def as_reported(scans: Scans, leverage: float, precision: float, z: float = GENOME_WIDE_Z) -> Scans:
    """Flags the corrected scan's variants that fail a check, and gives it its effective N.

    That is the number of labelled who would give its standard errors alone.
    """
    size = (scans.frame["corrected N"] * precision).round().cast(pl.UInt32)
    flagged = np.flatnonzero(differing(scans, leverage, z))
    status = scans.frame["corrected STATUS"].clone().scatter(flagged, GROUPS_DIFFER)
    return Scans(scans.frame.with_columns(size, status))


def differing(scans: Scans, leverage: float, z: float) -> Flags:
    """The variants that fail either check on their own."""
    least_contrast = max(z, HARMLESS_BIAS / leverage) if leverage else np.inf
    least_imbalance = max(z, HARMLESS_BIAS / IMBALANCE_LEVERAGE)
    return (np.abs(scans.contrast_z) > least_contrast) | (
        np.abs(scans.imbalance_z) > least_imbalance
    )
