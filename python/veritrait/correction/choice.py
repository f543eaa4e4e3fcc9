"""The methods that a study may use, from the most powerful to the one that assumes least."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.calibration import risk_variances
from veritrait.correction.estimator import Estimator
from veritrait.correction.labelling import Labelling, fit_labelling, ignoring_drivers
from veritrait.correction.two_scans import TwoScans
from veritrait.correction.weighted import Weighted
from veritrait.dataset.columns import Column, Kind

MOST_GAPS = 0.01
"""The share of either group that may lack an input that counts as complete."""

type MakeProxy = Callable[[list[Column], Flags], Floats]
"""From some inputs and the labelled to a proxy that has one form in them and in the rest."""


@dataclass(frozen=True)
class Target:
    """A trait and what may predict it. Each column has a value for every scanned person."""

    column: Column
    rank_normalised: bool
    inputs: list[Column]
    outside: Column | None
    """A proxy made elsewhere."""

    @property
    def labelled(self) -> Flags:
        return ~np.isnan(self.column.values)

    @property
    def complete_inputs(self) -> list[Column]:
        """Those that nearly everyone has, whether labelled or not."""
        groups = [group for group in (self.labelled, ~self.labelled) if group.any()]
        return [
            column
            for column in self.inputs
            if all(np.isnan(column.values[group]).mean() <= MOST_GAPS for group in groups)
        ]


@dataclass(frozen=True)
class Method:
    inputs: Literal["all", "complete", "none"]
    """Which ones the proxy has. With "none", it is set aside."""
    weighted: bool
    labelling: Labelling
    proxy: Floats

    def describe(self) -> str:
        estimator = "weighted score" if self.weighted else "two scans"
        proxy = {"all": "", "complete": ", complete inputs only", "none": ", without the proxy"}
        drivers = ", allowing for who is labelled" if self.labelling.drivers else ""
        return estimator + drivers + proxy[self.inputs]

    def estimator(self, target: Column, design: Floats, strata: Floats) -> Estimator:
        proxy = self.proxy * (self.inputs != "none")
        if not self.weighted:
            return TwoScans(target.values, proxy, design, self.labelling)
        binary = target.kind == Kind.BINARY
        outcome = np.where(self.labelling.used, target.values, np.nan)
        risks = risk_variances(outcome, strata) if binary else None
        return Weighted(target.values, proxy, design, self.labelling, binary, risks)


def methods(target: Target, strata: Floats, mixed: bool, make_proxy: MakeProxy) -> Iterator[Method]:
    """Each is worked out only if the one before fails. `strata` is a basis of the covariates."""
    at_random = Labelling.at_random(target.labelled, strata)
    driven = fit_labelling(at_random, strata, target.inputs, target.outside)
    first = driven
    if not driven.matters_to(target.column.values, strata):
        first = ignoring_drivers(driven, at_random)
    proxy = make_proxy(target.inputs, first.used)
    two_scans = _two_scans_hold(target, first, mixed)
    yield Method("all", not two_scans, first, proxy)

    if driven.used.sum() != first.used.sum():
        proxy = make_proxy(target.inputs, driven.used)
    has_weights = bool(driven.drivers) or np.ptp(at_random.share) > 0
    if (two_scans and has_weights) or driven.drivers != first.drivers:
        yield Method("all", True, driven, proxy)
    if target.outside and (by_proxy := fit_labelling(at_random, strata, [target.outside])).drivers:
        # Perhaps those with extreme predictions were the ones measured.
        yield Method("all", True, by_proxy, make_proxy(target.inputs, by_proxy.used))

    # A column that means something else in the labelled looks like a driver, and is none: a proxy
    # that was fitted to them, or an input whose gaps depend on its value in one group.
    complete = target.complete_inputs
    cautious = fit_labelling(at_random, strata, complete)
    if not target.outside and 0 < len(complete) < len(target.inputs):
        yield Method("complete", True, cautious, make_proxy(complete, cautious.used))
    yield Method("none", True, cautious, proxy)
    if driven.drivers != cautious.drivers:
        yield Method("none", True, driven, proxy)


def _two_scans_hold(target: Target, labelling: Labelling, mixed: bool) -> bool:
    """They need normal residuals, unrelated people and, under selection, a near-linear proxy."""
    if mixed or not target.rank_normalised or labelling.has_gaps:
        return False
    return not (target.outside and labelling.drivers)
