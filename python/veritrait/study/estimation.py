"""The corrected scan, by the most powerful method that passes the genome-wide check."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.association.calibration import RiskStrata
from veritrait.correction.analyses import scan_study
from veritrait.correction.checks import Check, check
from veritrait.correction.estimator import Estimator, TwoScans, Weighted
from veritrait.correction.labelling import Labelling, fit_labelling, ignoring_drivers
from veritrait.dataset.columns import Kind
from veritrait.runtime import log
from veritrait.runtime.log import examples
from veritrait.statistics.regression import residualise
from veritrait.study.proxies import Proxies, complete


@dataclass(frozen=True)
class Method:
    inputs: str
    """Which ones the proxy has: "all", "complete", or "none" if it is set aside."""
    weighted: bool
    labelling: Labelling
    proxy: Floats

    def describe(self) -> str:
        estimator = "weighted score" if self.weighted else "two scans"
        proxy = {"all": "", "complete": ", complete inputs only", "none": ", without the proxy"}
        drivers = ", allowing for who is labelled" if self.labelling.drivers else ""
        return estimator + drivers + proxy[self.inputs]


@dataclass(frozen=True)
class Estimate:
    method: Method
    estimator: Estimator
    scans: pl.DataFrame
    checks: list[tuple[str, Check]]
    """Each method tried, and how it did. The last is this one."""

    @property
    def passed(self) -> bool:
        return self.checks[-1][1].passed


def estimate(proxies: Proxies) -> Estimate:
    checks = []
    for method in _methods(proxies):
        estimator, scans = _scan(method, proxies)
        with log.quietly():
            found = check(proxies.population.scanned, scans, estimator, method.labelling.imbalance)
        checks.append((method.describe(), found))
        if found.passed:
            break
        log.note(
            f"The method '{method.describe()}' failed the check of the labelled against the rest: "
            f"over {found.loci:,} loci, mean chi2 is {found.contrast_chi2:.2f} for effects on the "
            f"proxy and {found.imbalance_chi2:.2f} for frequencies."
        )
    if drivers := method.labelling.drivers:
        log.note(
            f"Who is labelled depends on {examples(drivers, 20)}, which can bias the observed scan."
        )
    if unused := estimator.gain.labelled - int(method.labelling.used.sum()):
        log.note(f"{unused:,} labelled people lack one of those, and count as unlabelled.")
    return Estimate(method, estimator, scans, checks)


def _methods(proxies: Proxies) -> Iterator[Method]:
    """Each assumes less than the one before, and is worked out only if that one fails."""
    data, scanned = proxies.data, proxies.population.scanned
    target, design, inputs = (
        data.among_scanned(data.target).values,
        proxies.population.strata,
        data.inputs.used,
    )
    even = Labelling.at_random(~np.isnan(target), design)
    outside = data.outside and data.among_scanned(data.outside)
    fitted = fit_labelling(even, design, [data.among_scanned(x) for x in inputs], outside)
    first = fitted if fitted.matters_to(target, design) else ignoring_drivers(fitted, even)
    proxy = proxies.build(inputs, first.used)
    # Two scans need normal residuals, unrelated people and, under selection, a near-linear proxy.
    simple = data.rank_normalised and scanned.mixed is None
    simple &= not (first.has_gaps or (data.outside and first.drivers))
    yield Method("all", not simple, first, proxy)
    if fitted.used.sum() != first.used.sum():
        proxy = proxies.build(inputs, fitted.used)
    if (simple and (fitted.drivers or np.ptp(even.share) > 0)) or fitted.drivers != first.drivers:
        yield Method("all", True, fitted, proxy)
    if outside and (by_proxy := fit_labelling(even, design, [outside])).drivers:
        # Perhaps those with extreme predictions were the ones measured.
        yield Method("all", True, by_proxy, proxies.build(inputs, by_proxy.used))
    # A column that means something else in the labelled looks like a driver, and is none: a proxy
    # that was fitted to them, or an input whose gaps depend on its value in one group.
    whole = complete(inputs, data)
    plain = fit_labelling(even, design, [data.among_scanned(column) for column in whole])
    if not data.outside and 0 < len(whole) < len(inputs):
        yield Method("complete", True, plain, proxies.build(whole, plain.used))
    yield Method("none", True, plain, proxy)
    if fitted.drivers != plain.drivers:
        yield Method("none", True, fitted, proxy)


def _scan(method: Method, proxies: Proxies) -> tuple[Estimator, pl.DataFrame]:
    data, scanned, key = proxies.data, proxies.population.scanned, proxies.population.key
    target, proxy, design = data.among_scanned(data.target), method.proxy, scanned.basis
    labelled, borrowed = ~np.isnan(target.values), proxy * (method.inputs != "none")
    strata = None
    if target.kind == Kind.BINARY:
        outcome = np.where(method.labelling.used, target.values, np.nan)
        strata = RiskStrata(outcome, proxies.population.strata)
    estimator: Estimator = (
        Weighted(target.values, borrowed, design, method.labelling, strata)
        if method.weighted
        else TwoScans(target.values, borrowed, design, method.labelling)
    )
    guesses = proxy
    if data.outside:
        # It may be on any scale.
        y = np.nan_to_num(target.values)
        guesses = y - residualise(
            y, np.column_stack([design[:, 0], proxy - proxy.mean()]), 1.0 * labelled
        )
    filled = np.where(labelled, target.values, guesses)
    return estimator, proxies.stages.get(
        "scans",
        key and [key, target, method, filled],
        lambda: scan_study(scanned, target, proxy, filled, method.labelling.imbalance, estimator),
    )
