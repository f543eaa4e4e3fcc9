"""What the scanner returns for a batch of variants. Nothing here changes once it is made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Floats

STATUSES = pl.Series("STATUS", _core.STATUSES)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One trait's results. Each array has a value for each variant, and NaN where there is none."""

    n: NDArray[np.uint32]
    eaf: Floats
    info: Floats
    beta: Floats
    se: Floats
    p: Floats
    log10p: Floats
    status: NDArray[np.uint8]
    """Places in `STATUSES`."""
    spread: Floats
    """Of a linear fit: the genotypes' sum of squares after covariates."""

    def __post_init__(self) -> None:
        for values in vars(self).values():
            values.flags.writeable = False

    @property
    def z(self) -> Floats:
        return self.beta / self.se

    def with_effect(self, beta: Floats, se: Floats, freedom: Floats | None = None) -> Self:
        """P follows, from Student's t if there are degrees of `freedom` and else the normal."""
        log10p = _core.log10p(beta / se, freedom)
        return replace(self, beta=beta, se=se, p=10.0**-log10p, log10p=log10p)

    def columns(self, with_info: bool) -> list[pl.Series]:
        """Those of an association table."""

        def column(name: str) -> pl.Series:
            return pl.Series(name, getattr(self, name.lower()), nan_to_null=True)

        statistics = map(column, ["EAF", "N", "BETA", "SE", "P", "LOG10P"])
        return [*statistics, STATUSES.gather(self.status), *([column("INFO")] if with_info else [])]


@dataclass(frozen=True)
class Sums:
    """By the name of a column of `Weights`, an array with a sum for each variant."""

    linear: Mapping[str, Floats]
    squared: Mapping[str, Floats]


def z_of(table: pl.DataFrame) -> Floats:
    return np.asarray((table["BETA"] / table["SE"]).to_numpy())
