"""One replicate of one cell: simulate, build the proxy, scan, and count hits against the truth."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.aliases import Flags, Floats
from veritrait.correction.analyses import scan_together
from veritrait.correction.choice import Labellings
from veritrait.correction.scanned import Scanned
from veritrait.correction.target import Target
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.filters import Filters
from veritrait.dataset.selection import Selection
from veritrait.experiments.regressors import LeastSquares
from veritrait.experiments.specification import Analysis, Cell
from veritrait.imputation.proxy import ProxyModel, Wanted, cross_fit, deal_folds
from veritrait.runtime.resources import Resources
from veritrait.simulation.simulate import Realisation, realise
from veritrait.simulation.traits import Drawn
from veritrait.statistics.regression import cosine
from veritrait.study.account import Account
from veritrait.study.population import Population
from veritrait.study.trials import Search, Trial, is_tried_whole, settle

ALPHA = 0.05
"""Divided by the number of variants, as in the paper's simulations."""


def trial(
    cell: Cell,
    target: str,
    analyses: list[Analysis],
    imputer: ProxyModel,
    seed: np.random.SeedSequence,
    device: str,
    threads: int,
) -> list[dict[str, Any]]:
    """A row for each analysis."""
    made = realise(cell.model, seed, None, threads)
    resources = Resources(threads)
    specified = cell.model.expanded()
    kind = Kind.BINARY if specified[target].prevalence else Kind.QUANTITATIVE
    column = Column(target, kind, made.observed[target])
    inputs = [Column(name, Kind.QUANTITATIVE, made.observed[name]) for name in cell.inputs]
    covariates = {
        x: made.complete[x] for x, trait in specified.items() if trait.role == "covariate"
    }
    proxy_seed = int(seed.generate_state(1)[0])
    make_proxy = partial(_proxy, column, imputer, proxy_seed, device, resources)
    facts = {}
    if analyses == ["proxy"]:
        proxy = make_proxy(inputs, ~np.isnan(column.values))
        log10p = {"proxy": _scan_proxy(made, proxy, covariates, threads)}
    else:
        selection = Selection(made.genotypes, Filters(), resources)
        scanned = Scanned(selection, selection.kept, covariates)
        folds = deal_folds([column], proxy_seed)
        population = Population(scanned, Labellings(scanned.basis), None)
        account = Account(target, is_alone=True)
        search = Search(Target(column, False, inputs, [], folds), population, make_proxy, account)
        settle([search])
        chosen = search.chosen
        scans = _every_row(chosen, selection)
        proxy = chosen.method.proxy
        log10p = {str(name): scans[f"{name} LOG10P"].to_numpy() for name in analyses}
        facts["effective_n"] = chosen.precision * (~np.isnan(column.values)).sum()
    facts |= _correlations(made.drawn, target, cell.inputs, proxy)

    drawn = made.drawn
    causal = drawn.causal[drawn.effects[drawn.names.index(target)] != 0]
    sizes = cell.model.variant_sets
    sets = np.repeat(list(sizes), list(sizes.values()))
    rows = []
    for analysis in analyses:
        significant = log10p[analysis] > -np.log10(ALPHA / cell.model.genotypes.variants)
        hits = int(significant.sum())
        true = int(significant[causal].sum())
        tpr = true / len(causal) if len(causal) else None
        rates = {"hits": hits, "tpr": tpr, "fdr": (hits - true) / max(hits, 1)}
        found = {
            f"found_{name}": significant[drawn.causal[sets == name]].mean() if size else None
            for name, size in sizes.items()
        }
        rows.append({"analysis": analysis} | rates | facts | found)
    return rows


def _every_row(chosen: Trial, selection: Selection) -> pl.DataFrame:
    if is_tried_whole(selection):
        return chosen.rows
    batches = scan_together(selection, [chosen.plan], counted=False)
    return pl.concat(scans.frame for (scans,), _ in batches)


def _proxy(
    target: Column,
    imputer: ProxyModel,
    seed: int,
    device: str,
    resources: Resources,
    inputs: list[Column],
    labelled: Flags,
) -> Floats:
    values = np.stack([column.values for column in inputs]).T
    is_ols = isinstance(getattr(imputer, "regressor", None), LeastSquares)
    if is_ols and labelled.all() and not np.isnan(values).any():
        # As in the paper. A few coefficients cannot overfit thousands of people.
        return LeastSquares().fit(values, target.values).predict(values)
    wanted = Wanted(target, inputs, np.ones(len(labelled), bool), labelled)
    proxies = cross_fit([wanted], deal_folds([target], seed), imputer, seed, device, resources)
    return np.asarray(proxies[0])


def _scan_proxy(
    made: Realisation, proxy: Floats, covariates: dict[str, Floats], threads: int
) -> Floats:
    """By the scanner itself: a hundred variants take less time than building their table."""
    (part,) = made.genotypes.parts
    everyone = np.ones(len(proxy), bool)
    columns = [*covariates.values()], [proxy], [False]
    scanner = _core.Scanner(everyone, everyone, ~everyone, *columns, Filters(), threads)
    variants = np.arange(len(part.variants), dtype=np.uint32)
    return scanner.scan(part.source, variants, None)["traits"][0]["LOG10P"]


def _correlations(drawn: Drawn, target: str, inputs: list[str], proxy: Floats) -> dict[str, float]:
    """With the target. The proxy's genetic value is that of its best linear approximation."""
    at = drawn.names.index(target)
    rows = [drawn.names.index(name) for name in inputs]
    weights = LeastSquares().fit(drawn.values[rows].T, proxy).weights
    return {
        "phenotypic_correlation": cosine(drawn.values[at], proxy - proxy.mean()),
        "genetic_correlation": cosine(drawn.genetic[at], weights @ drawn.genetic[rows]),
    }
