"""The genome-wide check that the labelled, once weighted, are like everyone else."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait.association.correction import table_of
from veritrait.io.panel import Panel
from veritrait.io.selection import Selection
from veritrait.io.types import Flags
from veritrait.loci.clumping import INSTRUMENTS, find_clumps, log10_threshold
from veritrait.loci.verdicts import GENOME_WIDE_Z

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


def check(selection: Selection, scans: pl.DataFrame, leverage: float) -> Check:
    """It fails only on a difference that is both beyond chance and large enough to bias the scan."""
    from scipy.special import chdtrc

    strong = scans.filter(pl.col("proxy").struct["LOG10P"] >= log10_threshold(SUGGESTIVE))
    if strong.is_empty():
        return Check(0, float("nan"), float("nan"), True)
    panel, settings = Panel(selection, screened=True), replace(INSTRUMENTS, p1=SUGGESTIVE)
    leads = strong[find_clumps(panel, table_of(strong, "proxy"), settings)["ROW"]]
    effects = leads.select(pl.col("proxy").struct.with_fields(Z=pl.field("BETA") / pl.field("SE")))
    direction, count, passed = effects.unnest("proxy")["Z"].to_numpy(), len(leads), True
    for name, own in _leverages(leverage).items():
        z = leads[name].to_numpy()
        # A bias is often in proportion to the effect on the proxy, which one degree of freedom tests.
        for chi2, freedom in [(z @ z, count), ((z @ direction) ** 2 / (direction @ direction), 1)]:
            excess = own**2 * (chi2 - freedom) / count
            passed &= bool(chdtrc(freedom, chi2) > LEVEL or excess < HARMLESS_EXCESS)
    contrast, imbalance = leads.select((pl.col("contrast", "imbalance") ** 2).mean()).row(0)
    return Check(count, contrast, imbalance, passed)


def differing(scans: pl.DataFrame, leverage: float, z: float = GENOME_WIDE_Z) -> Flags:
    """The variants that fail either check on their own."""
    failing = (
        (pl.col(name).abs() > z) & (pl.col(name).abs() * own > HARMLESS_BIAS)
        for name, own in _leverages(leverage).items()
    )
    return np.asarray(scans.select(pl.any_horizontal(failing)).to_series().to_numpy())


def _leverages(contrast: float) -> dict[str, float]:
    return {"contrast": contrast, "imbalance": IMBALANCE_LEVERAGE}
