"""Says of each locus whether it belongs to the target."""

from typing import Literal

import numpy as np
import polars as pl

from veritrait.io.types import Flags, Floats

Verdict = Literal["confirmed", "proxy-specific", "unresolved"]
FDR = 0.05
GENOME_WIDE_Z = 5.451310438
"""Two-sided P of 5e-8."""


def benjamini_hochberg(p: Floats, level: float = FDR) -> Flags:
    ordered = np.sort(p)
    passing = ordered[ordered <= level * np.arange(1, len(p) + 1) / max(len(p), 1)]
    return np.asarray(p <= passing.max(initial=-1))


def selective_p(z: Floats, proxy_z: Floats, threshold: float, correlation: Floats) -> Floats:
    """One-sided P for the corrected `z`, given that the proxy's passed `threshold`.

    Both are oriented so that `proxy_z` is positive. Holding fixed what is independent of `z`,
    selection cuts its null distribution off below, so P is a ratio of two normal tails.
    """
    from scipy.special import log_ndtr

    with np.errstate(divide="ignore", invalid="ignore"):
        margin = np.where(correlation > 0, (proxy_z - threshold).clip(0) / correlation, np.inf)
    return np.asarray(np.exp(log_ndtr(-z) - log_ndtr(margin - z)))


def judge(loci: pl.DataFrame, slope: float, p1: float) -> pl.DataFrame:
    """Adds VERDICT and SELECTIVE_P.

    `loci` has FOUND_BY, TRUSTED, and BETA and SE of the corrected scan, bare, and of the proxy
    and the residual, with the prefixes PROXY_ and RESIDUAL_.
    """
    from scipy.special import ndtr, ndtri

    def z_of(prefix: str) -> Floats:
        return np.asarray((loci[f"{prefix}BETA"] / loci[f"{prefix}SE"]).to_numpy())

    sign, trusted = np.sign(z_of("PROXY_")), loci["TRUSTED"].to_numpy() & ~np.isnan(z_of(""))
    tested = (loci["FOUND_BY"] == "proxy").to_numpy() & trusted
    z = sign * z_of("")
    correlation = slope * (loci["PROXY_SE"] / loci["SE"]).to_numpy()
    p = np.where(
        tested, selective_p(z, np.abs(z_of("PROXY_")), -ndtri(p1 / 2), correlation), np.nan
    )
    confirmed, weaker = trusted & (np.abs(z_of("")) > GENOME_WIDE_Z), np.zeros(len(loci), bool)
    confirmed[tested] |= benjamini_hochberg(p[tested])
    weaker[tested] = benjamini_hochberg(ndtr(sign * z_of("RESIDUAL_"))[tested])
    specific = weaker & (np.abs(z) < 1.96)
    verdict = np.select([confirmed, specific], ["confirmed", "proxy-specific"], "unresolved")
    return loci.with_columns(
        VERDICT=pl.Series(verdict, dtype=pl.String), SELECTIVE_P=pl.Series(p, nan_to_null=True)
    )
