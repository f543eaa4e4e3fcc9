"""The second stage: every analysis of a fitted target, at every variant."""

from veritrait.correction.analyses import Scans, scan_analyses
from veritrait.runtime.stages import Stages
from veritrait.study.fit import Fitted


def scan(fitted: Fitted, stages: Stages) -> Scans:
    if fitted.trial:
        return fitted.trial
    population = fitted.population
    key = population.key and [population.key, fitted.target.column, fitted.method]
    return Scans(
        stages.get("scans", key, lambda: scan_analyses(population.scanned, fitted.analyses).frame)
    )
