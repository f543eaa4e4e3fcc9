"""Derives the statistics that a table lacks from those that it gives."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.io.sumstats.layout import RESULTS, SIGNIFICANCE
from veritrait.statistics.tails import z_of

GIVEN = [*RESULTS, "TINY_P", "N", "N_EFFECTIVE"]
"""The columns that `Scales.apply` reads and changes."""
STATED_P = [*SIGNIFICANCE, "TINY_P"]
LOG_EFFECT = pl.coalesce("BETA", pl.when(pl.col("OR") > 0).then("OR").log())
Z_95 = 1.959964
LN_10 = math.log(10)


@dataclass(frozen=True)
class Rounding:
    """How far printing may have moved each row's values."""

    z: pl.Expr
    """Of BETA / SE."""
    p: pl.Expr
    """As a share of P."""


@dataclass(frozen=True)
class Scales:
    """How one table's columns are to be read. It is the same for each of its pages."""

    log10p: pl.Expr
    rounding: Rounding | None
    """If BETA and SE are so coarse that P may give a better Z."""
    z_is_unsigned: bool
    has_n: bool
    has_se: bool
    has_log10p: bool
    p_is_log: bool
    """Whether the column named P holds logarithms."""
    with_p: bool

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Fills in N, BETA, SE, Z and LOG10P; and `with_p`, P and the LOG10P that Z gives."""
        frame = with_effects(with_sample_size(frame, self.has_n))
        frame = self._with_z(frame.with_columns(LOG10P=self.log10p))
        if not self.has_se:
            se = pl.col("BETA") / pl.col("Z")
            frame = frame.with_columns(SE=pl.when(se.is_finite() & (se > 0)).then(se))
        return self._with_p(frame) if self.with_p else frame

    def stated_p(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        """P and LOG10P from the columns `STATED_P` alone, or None if some row needs its Z."""
        frame = frame.with_columns(LOG10P=self.log10p)
        if not self.has_log10p or frame["LOG10P"].is_infinite().any():
            return None
        return self._with_p(frame) if self.with_p else frame

    def _with_z(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.z_is_unsigned:
            frame = frame.with_columns(Z=pl.col("Z") * pl.col("BETA").sign())
        if not (frame["Z"].has_nulls() and frame["BETA"].count()):
            return frame
        z = (pl.col("BETA") / pl.col("SE")).fill_nan(None)
        if self.rounding:
            size = z_of(frame["LOG10P"].to_numpy())
            # An effect that was rounded to -0.000 keeps its sign.
            from_p = pl.Series(np.copysign(size, frame["BETA"].to_numpy()), nan_to_null=True)
            better = (self.rounding.p / from_p.abs().clip(0.8) < self.rounding.z).fill_null(True)
            usable = from_p.is_finite() & frame["BETA"].is_not_null()
            z = pl.when(better & usable).then(from_p).otherwise(z)
        return frame.with_columns(pl.coalesce("Z", z))

    def _with_p(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Z gives a P that is absent from the table, or was printed as 0."""
        log10p = frame["LOG10P"].to_numpy()
        derive = np.isinf(log10p) if self.has_log10p else np.ones(len(frame), bool)
        if derive.any():
            derive &= frame["Z"].is_not_null().to_numpy()
            log10p = log10p.copy()
            log10p[derive] = _core.log10p(frame["Z"].to_numpy()[derive])
        frame = frame.with_columns(LOG10P=pl.Series(log10p, nan_to_null=True))
        if self.p_is_log:
            return frame.with_columns(P=10.0 ** -pl.col("LOG10P"))
        if not frame["P"].has_nulls():
            return frame
        return frame.with_columns(P=pl.coalesce("P", 10.0 ** -pl.col("LOG10P")))


def with_sample_size(frame: pl.DataFrame, has_n: bool) -> pl.DataFrame:
    """N_EFFECTIVE is kept only where it stands in for N."""
    if has_n:
        return frame.with_columns(N_EFFECTIVE=pl.lit(None, pl.Float64))
    return frame.with_columns(N="N_EFFECTIVE")


def with_effects(frame: pl.DataFrame) -> pl.DataFrame:
    """BETA from an odds ratio, and SE from a confidence interval."""
    if frame["OR"].count():
        frame = frame.with_columns(LOG_EFFECT)
    if frame["L95"].count():
        lower, upper = pl.col("L95"), pl.col("U95")
        of_ratio = pl.col("OR").is_not_null() | (lower > pl.col("BETA"))
        width = pl.when(of_ratio).then((upper / lower).log()).otherwise(upper - lower)
        frame = frame.with_columns(pl.coalesce("SE", width.fill_nan(None) / (2 * Z_95)))
    return frame
