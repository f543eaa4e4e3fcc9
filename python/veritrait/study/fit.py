"""The first stage: settles the proxy and the method, by trying each until one passes the check."""

from dataclasses import dataclass, replace

import numpy as np

from veritrait.aliases import Floats
from veritrait.correction.analyses import Analyses, Scanned, Scans, scan_analyses
from veritrait.correction.checks import Check, check
from veritrait.correction.choice import MakeProxy, Method, Target, methods
from veritrait.runtime import log
from veritrait.runtime.log import examples
from veritrait.runtime.stages import Stages
from veritrait.statistics.regression import residualise
from veritrait.statistics.saddlepoint import Saddlepoint
from veritrait.study.population import Population

CHECKED_VARIANTS = 300_000


@dataclass(frozen=True)
class Fitted:
    target: Target
    population: Population
    method: Method
    analyses: Analyses
    checks: dict[str, Check]
    """By each method tried. The last is this one."""
    trial: Scans | None
    """The scans that were checked, if they cover every variant."""

    @property
    def passed(self) -> bool:
        return self.checks[self.method.describe()].passed


def fit(target: Target, population: Population, make_proxy: MakeProxy, stages: Stages) -> Fitted:
    scanned = population.scanned
    step = -(-len(scanned.selection) // CHECKED_VARIANTS)
    sample = replace(scanned, selection=scanned.selection.every(step)) if step > 1 else scanned
    checks = {}
    for method in methods(target, population.strata, scanned.mixed is not None, make_proxy):
        analyses = _analyses(target, population, method)
        key = population.key and [population.key, target.column, method, step]
        trial = stored_scans(sample, analyses, key, stages)
        with log.quietly():
            outcome = checks[method.describe()] = check(sample, analyses, trial)
        if outcome.passed:
            break
        log.note(
            f"The method '{method.describe()}' failed the check of the labelled against the rest: "
            f"over {outcome.loci:,} loci, mean chi2 is {outcome.contrast_chi2:.2f} for effects on "
            f"the proxy and {outcome.imbalance_chi2:.2f} for frequencies."
        )
    if drivers := examples(method.labelling.drivers, 20):
        log.note(f"Who is labelled depends on {drivers}, which can bias the observed scan.")
    if unused := int((target.labelled & ~method.labelling.used).sum()):
        log.note(f"{unused:,} labelled people lack one of those, and count as unlabelled.")
    return Fitted(target, population, method, analyses, checks, trial if step == 1 else None)


def stored_scans(scanned: Scanned, analyses: Analyses, key: object, stages: Stages) -> Scans:
    return Scans(stages.get("scans", key, lambda: scan_analyses(scanned, analyses).frame))


def _analyses(target: Target, population: Population, method: Method) -> Analyses:
    design = population.scanned.basis
    estimator = method.estimator(target.column, design, population.strata)
    is_normal = target.rank_normalised and population.scanned.mixed is None
    tails = None if is_normal else Saddlepoint(residualise(method.proxy, design))
    guesses = _on_scale_of(target, method.proxy) if target.outside else method.proxy
    filled = np.where(target.labelled, target.column.values, guesses)
    return Analyses(
        target.column, method.proxy, tails, filled, method.labelling.imbalance, estimator
    )


def _on_scale_of(target: Target, proxy: Floats) -> Floats:
    values = np.nan_to_num(target.column.values)
    line = np.column_stack([np.ones(len(proxy)), proxy - proxy.mean()])
    return values - residualise(values, line, 1.0 * target.labelled)
