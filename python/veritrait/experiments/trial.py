"""One replicate of one cell: simulate, build the proxy, scan, and count hits against the truth."""

from typing import Any

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats
from veritrait.correction.analyses import Scanned, scan_study, table_of
from veritrait.correction.estimator import TwoScans
from veritrait.correction.labelling import Labelling
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.filters import Filters
from veritrait.dataset.selection import Selection
from veritrait.experiments.regressors import FirstColumnRegression, LeastSquares
from veritrait.experiments.specification import Analysis, Cell
from veritrait.imputation.proxy import ImputerLike, cross_fit
from veritrait.runtime.resources import Resources
from veritrait.simulation.simulate import Realisation, realise
from veritrait.simulation.truth import cosines

ALPHA = 0.05
"""Divided by the number of variants, as in the paper's simulations."""


def trial(
    cell: Cell,
    target: str,
    analyses: list[Analysis],
    imputer: ImputerLike | None,
    seed: np.random.SeedSequence,
    threads: int,
) -> list[dict[str, Any]]:
    """A row for each analysis."""
    model, resources = cell.model, Resources(threads)
    made = realise(model, seed, None, threads)
    proxy = _proxy(made, target, cell.inputs, imputer, int(seed.generate_state(1)[0]), resources)
    covariates = {
        name: made.complete[name]
        for name, trait in model.expanded().items()
        if trait.role == "covariate"
    }
    log10p, extra = _scan(made, made.observed[target], proxy, covariates, analyses, resources)

    drawn, at = made.drawn, made.drawn.names.index(target)
    # The proxy's genetic value is that of its best linear approximation.
    rows = [drawn.names.index(name) for name in cell.inputs]
    weights = LeastSquares().fit(drawn.values[rows].T, proxy).weights
    extra |= {
        "phenotypic_correlation": cosines(np.stack([drawn.values[at], proxy - proxy.mean()]))[0, 1],
        "genetic_correlation": cosines(
            np.stack([drawn.genetic[at], weights @ drawn.genetic[rows]])
        )[0, 1],
    }
    sets = np.repeat(list(model.variant_sets), list(model.variant_sets.values()))
    causal, results = drawn.causal[drawn.effects[at] != 0], []
    for analysis in analyses:
        significant = log10p[analysis] > -np.log10(ALPHA / model.genotypes.variants)
        hits, true = int(significant.sum()), int(significant[causal].sum())
        rates = {
            "hits": hits,
            "tpr": true / len(causal) if len(causal) else None,
            "fdr": (hits - true) / max(hits, 1),
        }
        found = {
            f"found_{name}": significant[drawn.causal[sets == name]].mean() if size else None
            for name, size in model.variant_sets.items()
        }
        results.append({"analysis": analysis} | rates | extra | found)
    return results


def _proxy(
    made: Realisation,
    target: str,
    inputs: list[str],
    imputer: ImputerLike | None,
    seed: int,
    resources: Resources,
) -> Floats:
    table = np.stack([made.observed[name] for name in (target, *inputs)])
    is_ols = isinstance(imputer, FirstColumnRegression) and isinstance(
        imputer.regressor, LeastSquares
    )
    if is_ols and not np.isnan(table).any():
        # As in the paper. A few coefficients cannot overfit thousands of people.
        return LeastSquares().fit(table[1:].T, table[0]).predict(table[1:].T)
    first, *others = (
        Column(name, Kind.QUANTITATIVE, made.observed[name]) for name in (target, *inputs)
    )
    everyone, labelled = np.ones(table.shape[1], bool), ~np.isnan(first.values)
    return cross_fit(others, first, everyone, labelled, imputer, seed, "auto", resources)


def _scan(
    made: Realisation,
    target: Floats,
    proxy: Floats,
    covariates: dict[str, Floats],
    analyses: list[Analysis],
    resources: Resources,
) -> tuple[dict[str, Floats], dict[str, float]]:
    if analyses == ["proxy"]:
        # The scanner itself: a hundred variants take less time than building their table.
        (part,), everyone = made.genotypes.parts, np.ones(len(proxy), bool)
        scanner = _core.Scanner(
            everyone,
            everyone,
            ~everyone,
            [*covariates.values()],
            [proxy],
            [False],
            Filters(),
            resources.threads,
        )
        fits = scanner.scan(part.source, np.arange(len(part.variants), dtype=np.uint32), None)
        return {"proxy": fits["traits"][0]["LOG10P"]}, {}
    labelled, selection = ~np.isnan(target), Selection(made.genotypes, Filters(), resources)
    scanned = Scanned(selection, selection.kept, covariates)
    labelling = Labelling.at_random(labelled, scanned.basis[:, :1])
    estimator = TwoScans(target, proxy, scanned.basis, labelling)
    column, filled = Column("", Kind.QUANTITATIVE, target), np.where(labelled, target, proxy)
    scans = scan_study(scanned, column, proxy, filled, labelling.imbalance, estimator)
    log10p = {str(name): table_of(scans, name)["LOG10P"].to_numpy() for name in analyses}
    return log10p, {"effective_n": estimator.gain.effective_n}
