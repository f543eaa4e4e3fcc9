"""Who has the target measured, and the weights that make them stand for everyone.

With p = P(labelled | covariates) and q = P(labelled | covariates, inputs), a labelled person has
the weight p / q. The inputs that q needs, the drivers, are found by forward selection.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.dataset.columns import Column, Kind
from veritrait.statistics.regression import (
    cosine,
    expit,
    logistic,
    rank_normal,
    residualise,
    standardised,
)

DRIVER_Z = 4.0
RELEVANT_Z = 2.5
CANDIDATES = 40
MAX_TERMS = 16
MAX_WEIGHT = 100
HIDDEN_DRIVE = 0.05
"""A driver's share of gaps times its log odds. Past this, people who lack it cannot be weighted."""
NEARLY_COMPLETE = 0.02
KNOTS = [0.05, 0.25, 0.5, 0.75, 0.95]
CURVED = 22.0
"""The fall in deviance that the knots must bring: chi2 on 5 degrees of freedom at P of 0.0005."""


@dataclass(frozen=True)
class Labelling:
    """Each array has a value for every scanned person."""

    used: Flags
    """The labelled, less any who lack a strong driver."""
    share: Floats
    """p."""
    weights: Floats
    """p / q, and 0 for whoever is not used."""
    imbalance: Floats
    """The weights less p. No variant should predict it."""
    drivers: tuple[str, ...] = ()
    index: Floats | None = None
    """The drivers' part of logit q."""
    has_gaps: bool = False
    """Whether some driver does."""

    @classmethod
    def at_random(cls, labelled: Flags, design: Floats) -> Labelling:
        """Given the covariates, if they matter."""
        from scipy.special import chdtri

        outcome, share = labelled.astype(float), np.full(len(labelled), labelled.mean())
        if design.shape[1] > 1:
            slopes, deviance = logistic(design, outcome)
            if logistic(design[:, :1], outcome)[1] - deviance > chdtri(design.shape[1] - 1, 0.01):
                share = expit(design @ slopes)
        return cls(labelled, share, outcome, outcome - share)

    def matters_to(self, target: Floats, design: Floats) -> bool:
        """Drivers that are unrelated to the target cannot bias it."""
        if self.index is None:
            return False
        pair = np.column_stack([target, self.index])[self.used]
        return (
            abs(cosine(*residualise(pair, design[self.used]).T)) * math.sqrt(len(pair)) > RELEVANT_Z
        )


@dataclass(frozen=True)
class Term:
    column: Column
    values: Floats
    """Standardised, with 0 in the gaps."""
    squared: bool = False

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.column.values)


def fit_labelling(
    even: Labelling, design: Floats, inputs: Sequence[Column], proxy: Column | None = None
) -> Labelling:
    """`even` is the labelling `at_random`, which is returned if no input drives it.

    An outside `proxy` enters only as it is. If it was fitted to the labelled it has the same mean
    in both groups but another shape, which weights must not be allowed to hide.
    """
    labelled, terms = even.used, list[Term]()
    candidates: list[tuple[float, Term]] = []
    for column in inputs:
        candidates += [(abs(cosine(even.imbalance, x.values)), x) for x in _terms(column)]
        candidates = sorted(candidates, key=lambda pair: -pair[0])[:CANDIDATES]
    pool, rows = [term for _, term in candidates], np.ones(len(labelled), bool)
    pool += [Term(proxy, standardised(proxy.values))] if proxy else []
    model, chances = design, even.share
    while pool and len(terms) < MAX_TERMS:
        scores = _scores(pool, model[rows], labelled[rows], chances[rows], rows)
        if scores.max() < DRIVER_Z:
            break
        terms.append(term := pool.pop(int(scores.argmax())))
        # Several squares could cancel, and so weight away an input that leaks the target.
        pool = [other for other in pool if not (term.squared and other.squared)]
        model = _columns(design, terms)
        slopes = logistic(model[rows], labelled[rows].astype(float))[0]
        hidden = abs(slopes[design.shape[1] + len(terms) - 1]) * (~term.known[rows]).mean()
        if hidden > HIDDEN_DRIVE and (rows & term.known & labelled).sum() > labelled.sum() / 3:
            rows = rows & term.known
            slopes = logistic(model[rows], labelled[rows].astype(float))[0]
        chances = expit(model @ slopes)
    if not terms:
        return even

    # The columns that mark gaps absorb the groups' different shares of them, and predict nothing.
    own = slice(design.shape[1], design.shape[1] + len(terms))
    index, used = model[:, own] @ slopes[own], labelled & rows
    log_odds = design @ slopes[: own.start] + index
    hinges = (index[:, None] - np.quantile(index[rows], KNOTS)).clip(0)
    straight, (bent, deviance) = (
        logistic(x[rows], labelled[rows].astype(float)) for x in (model, np.hstack([model, hinges]))
    )
    if straight[1] - deviance > CURVED:
        log_odds = model[:, : own.stop] @ bent[: own.stop] + hinges @ bent[-len(KNOTS) :]
    # 1 / q is 1 plus the odds against, whose scale is set so that the weights add up.
    against, share = np.exp(-log_odds.clip(-30, 30)), even.share * used.sum() / labelled.sum()
    against *= (used.sum() - even.share @ used) / ((even.share * against) @ used)
    weights = used * (even.share * (1 + against)).clip(max=MAX_WEIGHT)
    weights *= share.sum() / weights.sum()
    gaps = max(
        float((~term.known[group]).mean()) for term in terms for group in (labelled, ~labelled)
    )
    drivers = tuple(dict.fromkeys(term.column.name for term in terms))
    return Labelling(used, share, weights, weights - share, drivers, index, gaps > NEARLY_COMPLETE)


def ignoring_drivers(fitted: Labelling, even: Labelling) -> Labelling:
    """No weights; but the drivers' own variants, which are harmless, are still not flagged."""
    return replace(even, imbalance=fitted.imbalance)


def linear_terms(column: Column) -> list[Floats]:
    """Indicators of a column's labels, or its normal scores; standardised, with 0 in the gaps."""
    values = column.values
    if column.kind != Kind.CATEGORICAL:
        return [standardised(rank_normal(values))]
    levels = range(len(column.levels))
    return [standardised(np.where(np.isnan(values), np.nan, values == at)) for at in levels]


def _terms(column: Column) -> Iterator[Term]:
    """Squares catch the labelling of extremes, and raw values that of a skewed scale."""
    linear = linear_terms(column)
    yield from (Term(column, values) for values in linear)
    if column.kind == Kind.QUANTITATIVE:
        yield Term(
            column, standardised(np.where(np.isnan(column.values), np.nan, linear[0] ** 2)), True
        )
        if cosine(raw := standardised(column.values), linear[0]) < 0.98:
            yield Term(column, raw)


def _columns(design: Floats, terms: list[Term]) -> Floats:
    gaps = {term.column.name: ~term.known for term in terms if not term.known.all()}
    return np.column_stack([design, *(term.values for term in terms), *gaps.values()])


def _scores(
    pool: list[Term], model: Floats, labelled: Flags, chances: Floats, rows: Flags
) -> Floats:
    """|z| for adding each term to the model."""
    weights, values = chances * (1 - chances), np.column_stack([x.values[rows] for x in pool])
    free = residualise(values, model, weights)
    variances = weights @ free**2
    return np.asarray(
        np.abs((labelled - chances) @ free) / np.sqrt(variances + 1e-6 * weights.sum())
    )
