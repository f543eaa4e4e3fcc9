"""Says of each locus whether it belongs to the target."""

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.association.fits import z_of

VERDICTS = ["confirmed", "proxy-specific", "unresolved"]
FDR = 0.05
GENOME_WIDE_Z = 5.451310438
"""Two-sided P of 5e-8."""


def selective_p(z: Floats, proxy_z: Floats, threshold: float, correlation: float) -> Floats:
    """One-sided P for the corrected `z`, given that the proxy's passed `threshold`.

    Both are oriented so that `proxy_z` is positive. Holding fixed what is independent of `z`,
    selection cuts its null distribution off below, so P is a ratio of two normal tails.
    """
    from scipy.special import log_ndtr

    with np.errstate(divide="ignore", invalid="ignore"):
        margin = np.where(correlation > 0, (proxy_z - threshold).clip(0) / correlation, np.inf)
    return np.asarray(np.exp(log_ndtr(-z) - log_ndtr(margin - z)))


def judge(loci: pl.DataFrame, correlation: float, p1: float) -> pl.DataFrame:
    """Adds VERDICT, REASON, SELECTIVE_P and SHORTFALL_P.

    `loci` has FOUND_BY; DOUBT, any reason not to trust a locus; and BETA and SE of the corrected
    scan and, with the prefix PROXY_, of the proxy's. The two scans' errors have this `correlation`.
    """
    from scipy.special import ndtr, ndtri
    from scipy.stats import false_discovery_control

    z = z_of(loci)
    proxy_z = (loci["PROXY_BETA"] / loci["PROXY_SE"]).to_numpy()
    trusted = loci["DOUBT"].is_null().to_numpy()
    tested = (loci["FOUND_BY"] == "proxy").to_numpy() & trusted
    # A proxy made elsewhere may run against the target.
    z = z * np.sign(proxy_z) * (-1 if correlation < 0 else 1)
    proxy_z = np.abs(proxy_z)
    rho = min(abs(correlation), 1 - 1e-9)
    p = np.where(tested, selective_p(z, proxy_z, -ndtri(p1 / 2), rho), np.nan)
    # What the proxy's z does not foretell of the corrected one is the residual's z.
    shortfall = np.where(tested, ndtr((z - rho * proxy_z) / np.sqrt(1 - rho**2)), np.nan)
    replicates, weaker = np.zeros((2, len(loci)), bool)
    replicates[tested] = false_discovery_control(p[tested]) <= FDR
    weaker[tested] = false_discovery_control(shortfall[tested]) <= FDR
    outcomes = [
        (trusted & (np.abs(z) > GENOME_WIDE_Z), "confirmed", "genome-wide significant"),
        (replicates, "confirmed", "supported beyond its selection by the proxy"),
        (weaker & (np.abs(z) < 1.96), "proxy-specific", "smaller than the proxy implies"),
    ]
    holds, verdicts, reasons = zip(*outcomes, strict=True)
    reason = pl.Series(np.select(holds, reasons, "too little power to tell"), dtype=pl.String)
    return loci.with_columns(
        VERDICT=pl.Series(np.select(holds, verdicts, "unresolved"), dtype=pl.String),
        REASON=pl.col("DOUBT").fill_null(reason),
        SELECTIVE_P=pl.Series(p, nan_to_null=True),
        SHORTFALL_P=pl.Series(shortfall, nan_to_null=True),
    )
