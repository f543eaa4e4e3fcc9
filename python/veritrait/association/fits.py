"""What the scanner returns for a batch of variants. Nothing here changes once it is made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Floats

STATUSES = pl.Series("STATUS", _core.STATUSES)
FIRTH = _core.STATUSES.index("firth")


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One trait's results. Each array has a value for each variant, and NaN where there is none."""

    n: NDArray[np.uint32]
    eaf: Floats
    info: Floats
    beta: Floats
    se: Floats
    significance: Callable[[], tuple[Floats, Floats]]
    """Gives P and -log10 P. Most fits are steps towards another, and are never asked."""
    status: NDArray[np.uint8]
    """Places in `STATUSES`."""
    spread: Floats
    """Of a linear fit: the genotypes' sum of squares after covariates."""
    n_cases: NDArray[np.uint32] | None = None
    eaf_cases: Floats | None = None
    eaf_controls: Floats | None = None
    """Only a binary trait has these three."""

    def __post_init__(self) -> None:
        for values in vars(self).values():
            if isinstance(values, np.ndarray):
                values.flags.writeable = False

    @property
    def z(self) -> Floats:
        return self.beta / self.se

    @property
    def p(self) -> Floats:
        return self.significance()[0]

    @property
    def log10p(self) -> Floats:
        return self.significance()[1]

    def with_effect(self, beta: Floats, se: Floats, freedom: Floats | None = None) -> Self:
        """P follows, from Student's t if there are degrees of `freedom` and else the normal."""

        def significance() -> tuple[Floats, Floats]:
            log10p = _core.log10p(beta / se, freedom)
            return 10.0**-log10p, log10p

        return replace(self, beta=beta, se=se, significance=cache(significance))

    def columns(self, with_info: bool) -> list[pl.Series]:
        """Those of an association table."""

        def column(name: str) -> pl.Series:
            return pl.Series(name, getattr(self, name.lower()), nan_to_null=True)

        statistics = map(column, ["EAF", "N", "BETA", "SE", "P", "LOG10P"])
        columns = [*statistics, STATUSES.gather(self.status)]
        if with_info:
            columns.append(column("INFO"))
        if self.n_cases is not None:
            columns += [column("N_CASES"), pl.Series("N_CONTROLS", self.n - self.n_cases)]
            columns += map(column, ["EAF_CASES", "EAF_CONTROLS"])
        return columns

    def with_outcome(self, logistic: Fit) -> Self:
        """Joins a linear test of a 0/1 trait to the `logistic` scan of its rare variants.

        Only the first allows for relatives, and only the second for the carriers' own risks and
        for how few of them can be cases. The larger P is valid if either one is.
        """
        is_weaker = self.log10p < logistic.log10p
        # Where allowing for relatives turns the effect round, Firth's BETA is confounded.
        is_confounded = is_weaker & (self.beta * logistic.beta <= 0)
        is_firth = (logistic.status == FIRTH) & ~np.isnan(self.log10p) & ~is_confounded
        with np.errstate(divide="ignore", invalid="ignore"):
            matching_se = np.where(is_weaker, logistic.beta / self.z, logistic.se)
        p = np.where(is_firth, np.fmax(self.p, logistic.p), self.p)
        log10p = np.where(is_firth, np.fmin(self.log10p, logistic.log10p), self.log10p)
        return replace(
            self,
            beta=np.where(is_firth, logistic.beta, self.beta),
            se=np.where(is_firth, np.fmax(matching_se, logistic.se), self.se),
            significance=lambda: (p, log10p),
            status=np.where(is_firth, FIRTH, self.status).astype(np.uint8),
            n_cases=logistic.n_cases,
            eaf_cases=logistic.eaf_cases,
            eaf_controls=logistic.eaf_controls,
        )


@dataclass(frozen=True)
class Sums:
    """By the name of a column of `Weights`, an array with a sum for each variant."""

    linear: Mapping[str, Floats]
    squared: Mapping[str, Floats]


def z_of(table: pl.DataFrame) -> Floats:
    return np.asarray((table["BETA"] / table["SE"]).to_numpy())
