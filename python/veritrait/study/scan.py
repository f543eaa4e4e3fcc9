"""The second stage: every analysis of a fitted target, at every variant."""

from veritrait.correction.analyses import Scans
from veritrait.runtime.stages import Stages
from veritrait.study.fit import Fitted, stored_scans


def scan(fitted: Fitted, stages: Stages) -> Scans:
    if fitted.is_whole:
        return fitted.trial.with_effective_n()
    population = fitted.population
    key = population.key and [population.key, fitted.target, fitted.method]
    return stored_scans(population.scanned, fitted.analyses, key, stages).with_effective_n()
