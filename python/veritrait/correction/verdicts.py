"""Says of each locus whether it belongs to the target."""

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats

VERDICTS = ["confirmed", "proxy-specific", "unresolved"]
GENOME_WIDE_Z = 5.451310438
"""Two-sided P of 5e-8."""
NOMINAL_Z = 1.96


def selective_p(z: Floats, margin: Floats, correlation: Floats) -> Floats:
    """One-sided P for the corrected `z`, given that another scan passed by a `margin` of z.

    Both are oriented so that the other's is positive. Holding fixed what is independent of `z`,
    selection cuts its null distribution off below, so P is a ratio of two normal tails.
    """
    from scipy.special import log_ndtr

    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.where(correlation > 0, margin.clip(0) / correlation, np.inf)
    return np.asarray(np.exp(log_ndtr(-z) - log_ndtr(room - z)))


def judge(loci: pl.DataFrame, fdr: float, *, set_aside: bool, driven: bool) -> pl.DataFrame:
    """Adds VERDICT, REASON, SELECTIVE_P and SHORTFALL_P to independent loci.

    Args:
        loci: FOUND_BY, a scan; the MARGIN by which its z passed; its FINDER_Z and the corrected
            scan's CONDITIONAL_Z, given the same neighbours; the CORRELATION of their errors;
            whether the corrected and observed scans are SIGNIFICANT and OBSERVED_SIGNIFICANT
            genome-wide; and DOUBT, any reason not to trust the locus.
        set_aside: Whether the proxy is, so that it implies nothing about the target.
        driven: Whether something drives the labelling, which can bias the observed scan.
    """
    from scipy.special import ndtr

    finder = loci["FOUND_BY"].to_numpy()
    finder_z = loci["FINDER_Z"].to_numpy()
    correlation = loci["CORRELATION"].to_numpy()
    # A proxy made elsewhere may run against the target.
    z = loci["CONDITIONAL_Z"].to_numpy() * np.sign(finder_z) * np.where(correlation < 0, -1, 1)
    rho = np.minimum(np.abs(correlation), 1 - 1e-9)
    trusted = loci["DOUBT"].is_null().to_numpy()
    selected = trusted & (finder != "corrected")
    p = np.where(selected, selective_p(z, loci["MARGIN"].to_numpy(), rho), np.nan)
    # What the proxy's z does not foretell of the corrected one is the residual's z.
    shortfall = ndtr((z - rho * np.abs(finder_z)) / np.sqrt(1 - rho**2))
    shortfall = np.where(trusted & (finder == "proxy") & (not set_aside), shortfall, np.nan)
    observed = loci["OBSERVED_SIGNIFICANT"].to_numpy()
    has_support = np.abs(z) > NOMINAL_Z
    falls_short = _passes(shortfall, fdr) & ~has_support
    outcomes = [
        (loci["SIGNIFICANT"].to_numpy(), "confirmed", "genome-wide significant"),
        (_passes(p, fdr), "confirmed", "supported beyond its selection"),
        (observed & has_support & (not driven), "confirmed", "significant in the labelled alone"),
        (falls_short, "proxy-specific", "smaller than the proxy implies"),
        (observed & driven, "unresolved", "the labelling can bias the observed scan"),
        ((finder == "proxy") & set_aside, "unresolved", "the proxy was set aside"),
        (z < -NOMINAL_Z, "unresolved", "opposite to the effect that selected it"),
    ]
    holds, verdicts, reasons = zip(*outcomes, strict=True)
    reason = np.select(holds, reasons, "too little power to tell")
    verdict = np.where(trusted, np.select(holds, verdicts, "unresolved"), "unresolved")
    return loci.with_columns(
        VERDICT=pl.Series(verdict, dtype=pl.String),
        REASON=pl.col("DOUBT").fill_null(pl.Series(reason, dtype=pl.String)),
        SELECTIVE_P=pl.Series(p, nan_to_null=True),
        SHORTFALL_P=pl.Series(shortfall, nan_to_null=True),
    )


def _passes(p: Floats, fdr: float) -> Flags:
    """By Benjamini and Hochberg, among the loci that have a P."""
    from scipy.stats import false_discovery_control

    tested = ~np.isnan(p)
    passes = np.zeros(len(p), bool)
    passes[tested] = false_discovery_control(p[tested]) <= fdr
    return passes
