"""Who has the target measured, and the weights that make them stand for everyone.

With p = P(labelled | covariates) and q = P(labelled | covariates, inputs), a labelled person has
the weight p / q. The inputs that q needs, the drivers, are found by forward selection.
"""

import heapq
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

        outcome = labelled.astype(float)
        share = np.full(len(labelled), labelled.mean())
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
        correlation = cosine(*residualise(pair, design[self.used]).T)
        return abs(correlation) * math.sqrt(len(pair)) > RELEVANT_Z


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
    at_random: Labelling, design: Floats, inputs: Sequence[Column], proxy: Column | None = None
) -> Labelling:
    """`at_random` is returned if no input drives the labelling.

    An outside `proxy` enters only as it is. If it was fitted to the labelled it has the same mean
    in both groups but another shape, which weights must not be allowed to hide.
    """
    labelled = at_random.used
    candidates = (term for column in inputs for term in _terms(column))
    pool = heapq.nlargest(
        CANDIDATES, candidates, lambda x: abs(cosine(at_random.imbalance, x.values))
    )
    pool += [Term(proxy, standardised(proxy.values))] if proxy else []
    terms, rows = _select(pool, at_random, design)
    if not terms:
        return at_random
    index, log_odds = _log_odds(terms, design, labelled, rows)
    used = labelled & rows
    share = at_random.share * used.sum() / labelled.sum()
    # 1 / q is 1 plus the odds against, whose scale is set so that the weights add up.
    against = np.exp(-log_odds.clip(-30, 30))
    against *= (used.sum() - at_random.share @ used) / ((at_random.share * against) @ used)
    weights = used * (at_random.share * (1 + against)).clip(max=MAX_WEIGHT)
    weights *= share.sum() / weights.sum()
    gaps = max(float((~x.known[group]).mean()) for x in terms for group in (labelled, ~labelled))
    drivers = tuple(dict.fromkeys(term.column.name for term in terms))
    return Labelling(used, share, weights, weights - share, drivers, index, gaps > NEARLY_COMPLETE)


def _select(pool: list[Term], at_random: Labelling, design: Floats) -> tuple[list[Term], Flags]:
    """The drivers' terms, by forward selection, and the people who have the strong ones."""
    labelled = at_random.used
    terms: list[Term] = []
    rows = np.ones(len(labelled), bool)
    chances = at_random.share
    while pool and len(terms) < MAX_TERMS:
        scores = _scores(pool, _columns(design, terms)[rows], labelled[rows], chances[rows], rows)
        if scores.max() < DRIVER_Z:
            break
        terms.append(term := pool.pop(int(scores.argmax())))
        # Several squares could cancel, and so weight away an input that leaks the target.
        pool = [other for other in pool if not (term.squared and other.squared)]
        model = _columns(design, terms)
        slopes = logistic(model[rows], 1.0 * labelled[rows])[0]
        hidden = abs(slopes[design.shape[1] + len(terms) - 1]) * (~term.known[rows]).mean()
        if hidden > HIDDEN_DRIVE and (rows & term.known & labelled).sum() > labelled.sum() / 3:
            rows = rows & term.known
            slopes = logistic(model[rows], 1.0 * labelled[rows])[0]
        chances = expit(model @ slopes)
    return terms, rows


def _log_odds(
    terms: list[Term], design: Floats, labelled: Flags, rows: Flags
) -> tuple[Floats, Floats]:
    """The drivers' part of logit q, and all of it. The link bends if the data show that it must."""
    model = _columns(design, terms)
    slopes, straight_deviance = logistic(model[rows], 1.0 * labelled[rows])
    # The columns that mark gaps absorb the groups' different shares of them, and predict nothing.
    drivers = slice(design.shape[1], design.shape[1] + len(terms))
    index = model[:, drivers] @ slopes[drivers]
    hinges = (index[:, None] - np.quantile(index[rows], KNOTS)).clip(0)
    bent, deviance = logistic(np.hstack([model, hinges])[rows], 1.0 * labelled[rows])
    if straight_deviance - deviance <= CURVED:
        return index, design @ slopes[: drivers.start] + index
    return index, model[:, : drivers.stop] @ bent[: drivers.stop] + hinges @ bent[-len(KNOTS) :]


def ignoring_drivers(driven: Labelling, at_random: Labelling) -> Labelling:
    """No weights; but the drivers' own variants, which are harmless, are still not flagged."""
    return replace(at_random, imbalance=driven.imbalance)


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
        squares = np.where(np.isnan(column.values), np.nan, linear[0] ** 2)
        yield Term(column, standardised(squares), squared=True)
        if cosine(raw := standardised(column.values), linear[0]) < 0.98:
            yield Term(column, raw)


def _columns(design: Floats, terms: list[Term]) -> Floats:
    gaps = {term.column.name: ~term.known for term in terms if not term.known.all()}
    return np.column_stack([design, *(term.values for term in terms), *gaps.values()])


def _scores(
    pool: list[Term], model: Floats, labelled: Flags, chances: Floats, rows: Flags
) -> Floats:
    """|z| for adding each term to the model."""
    weights = chances * (1 - chances)
    free = residualise(np.column_stack([term.values[rows] for term in pool]), model, weights)
    errors = np.sqrt(weights @ free**2 + 1e-6 * weights.sum())
    return np.asarray(np.abs((labelled - chances) @ free) / errors)
