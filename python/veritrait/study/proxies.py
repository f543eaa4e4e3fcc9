"""A study's proxy: learnt from all inputs or the upstream ones, or made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices
from veritrait.causality.direction import sort_biomarkers
from veritrait.dataset.columns import Column, Kind
from veritrait.imputation.proxy import FOLDS, ImputerLike, cross_fit, deal_folds
from veritrait.loci.clump import INSTRUMENTS
from veritrait.runtime.stages import Stages
from veritrait.statistics.regression import cosine, rank_normal, standardised
from veritrait.study.biomarkers import most_scanned
from veritrait.study.population import Population
from veritrait.study.preparation import Prepared


@dataclass(frozen=True)
class Proxies:
    """Results cover the scanned people."""

    data: Prepared
    population: Population
    imputer: ImputerLike | None
    seed: int
    device: str
    stages: Stages

    @cached_property
    def folds(self) -> Indices:
        return deal_folds(~np.isnan(self.data.target.values), self.seed)[self.data.scanned]

    def build(self, inputs: list[Column], labelled: Flags) -> Floats:
        """Of the same form in the `labelled` as in the rest."""
        if self.data.outside:
            return _share_gaps(self.data.among_scanned(self.data.outside).values, labelled)
        if not self.data.upstream_only:
            return self._learn(inputs, labelled)
        chosen, proxy = self.upstream, np.zeros(len(labelled))
        lists = [tuple(chosen.filter(FOLD=fold)["INPUT"]) for fold in range(FOLDS)]
        for names in dict.fromkeys(lists):
            own = np.isin(self.folds, [fold for fold in range(FOLDS) if lists[fold] == names])
            if columns := [column for column in inputs if column.name in names]:
                proxy[own] = self._learn(columns, labelled)[own]
            else:
                proxy[own] = np.nanmean(self.data.target.values)
        return proxy

    def _learn(self, inputs: list[Column], labelled: Flags) -> Floats:
        data, resources = self.data, self.population.scanned.selection.resources
        predictors = data.predictors(inputs)
        groups = data.in_table(np.ones(len(labelled), bool)), data.in_table(labelled)

        def learn() -> pl.DataFrame:
            proxy = cross_fit(
                predictors, data.target, *groups, self.imputer, self.seed, self.device, resources
            )
            return pl.DataFrame({"PROXY": proxy})

        key = None if self.imputer else [predictors, data.target, groups, self.seed, self.device]
        return np.asarray(self.stages.get("proxy", key, learn)["PROXY"].to_numpy()[data.scanned])

    @cached_property
    def upstream(self) -> pl.DataFrame:
        """FOLD and INPUT. A fold's inputs are chosen on the people of the other folds."""
        data, scanned = self.data, self.population.scanned
        columns = [
            replace(data.among_scanned(column), kind=Kind.QUANTITATIVE)
            for column in [data.target, *data.inputs.used]
            if column.kind != Kind.CATEGORICAL
        ]

        def choose(fold: int) -> pl.DataFrame:
            target, *inputs = (
                replace(x, values=rank_normal(x.values, self.folds != fold)) for x in columns
            )
            y = standardised(target.values)
            inputs.sort(key=lambda column: -abs(cosine(standardised(column.values), y)))
            design = scanned.design([target, *inputs[: most_scanned(scanned)]])
            called = sort_biomarkers(
                scanned.selection, design, INSTRUMENTS, self.seed, counted=False
            )
            return called.filter(DIRECTION="upstream").select(FOLD=fold, INPUT="BIOMARKER")

        key = self.population.key and [self.population.key, columns, self.folds, self.seed]
        chosen = self.stages.get(
            "choice of inputs", key, lambda: pl.concat(map(choose, range(FOLDS)))
        )
        if chosen.is_empty():
            raise InputError(
                f"no input is shown to be upstream of {data.target.name}: each trait needs at "
                "least 5 loci. `veritrait mr --pheno` gives the reasons; or name the inputs"
            )
        return chosen


def complete(inputs: Sequence[Column], data: Prepared) -> list[Column]:
    """Those that nearly everyone has, whether labelled or not."""
    labelled = ~np.isnan(data.among_scanned(data.target).values)
    gaps = [np.isnan(data.among_scanned(column).values) for column in inputs]
    shares = [max(own[labelled].mean(), own[~labelled].mean()) for own in gaps]
    return [column for column, share in zip(inputs, shares, strict=True) if share <= 0.01]


def _share_gaps(proxy: Floats, labelled: Flags) -> Floats:
    """The mean, over random people of the other group, of also losing the proxy if they lack it."""
    known, mean = ~np.isnan(proxy), np.nanmean(proxy)
    if known.all():
        return proxy
    others = np.where(labelled, known[~labelled].mean(), known[labelled].mean())
    return np.asarray(mean + np.nan_to_num(proxy - mean) * others)
