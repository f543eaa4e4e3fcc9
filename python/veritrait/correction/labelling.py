"""Who has the target measured.

p is P(labelled | covariates), and q is P(labelled | covariates, inputs). The inputs that q needs,
the drivers, are found by forward selection.
"""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.dataset.columns import Column, Kind
from veritrait.statistics.curve import CURVED, hinges
from veritrait.statistics.odds import expit
from veritrait.statistics.regression import (
    cosine,
    logistic,
    rank_normal,
    residualise,
    standardised,
)

DRIVER_Z = 4.0
CANDIDATES = 40
MAX_TERMS = 16
MAX_WEIGHT = 100
HIDDEN_DRIVE = 0.05
"""A driver's share of gaps times its log odds. Past this, q is unknown in people who lack it."""
KNOTS = [0.05, 0.25, 0.5, 0.75, 0.95]
STEP = 0.25
"""In normal scores, for the slope of a term."""


@dataclass(frozen=True)
class Driver:
    name: str
    scores: Floats
    """Its normal scores, or the indicator of one of its labels; standardised, with its gaps."""
    pull: Floats
    """How much log q rises with the scores, in each person."""


@dataclass(frozen=True)
class Labelling:
    """Each array has a value for every scanned person."""

    share: Floats
    """p."""
    chances: Floats
    """q, and NaN for whoever lacks a strong driver."""
    used: Flags
    """The labelled whose q is known."""
    weights: Floats
    """p / q, and 0 for whoever is not used."""
    drivers: tuple[Driver, ...] = ()
    index: Floats | None = None
    """The drivers' part of logit q."""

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
        return cls(share, share, labelled, outcome)

    @property
    def driver_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(driver.name for driver in self.drivers))

    def curve_terms(self) -> Floats:
        """Columns that span the smooth functions of the index."""
        assert self.index is not None
        return np.c_[self.index, hinges(self.index, np.quantile(self.index, KNOTS))]


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    scores: Floats
    """As for a `Driver`. The terms of one column of numbers share them."""
    values: Floats
    """A function of the scores; standardised, with 0 in the gaps."""
    squared: bool = False

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.scores)

    def slopes(self) -> Floats:
        """Of the values on the scores, in each person; 0 in the gaps."""
        grid, places = np.unique(self.scores[self.known], return_index=True)
        ends = np.add.outer([-STEP, STEP], np.nan_to_num(self.scores)).clip(grid[0], grid[-1])
        low, high = np.interp(ends, grid, self.values[self.known][places])
        return np.asarray(self.known * (high - low) / (ends[1] - ends[0]))


def fit_labelling(
    at_random: Labelling, design: Floats, inputs: Sequence[Column], outside: Sequence[Column] = ()
) -> Labelling:
    """`at_random` is returned if no input drives the labelling.

    An `outside` proxy enters only as it is. If it was fitted to the labelled it has the same mean
    in both groups but another shape, which must not pass for a driver.
    """
    labelled = at_random.used
    if labelled.all():
        return at_random
    surplus = labelled - at_random.share
    candidates = (term for column in inputs for term in _terms(column))
    pool = heapq.nlargest(CANDIDATES, candidates, lambda term: abs(cosine(surplus, term.values)))
    for proxy in outside:
        pool.append(Term(proxy.name, linear_terms(proxy)[0], standardised(proxy.values)))
    terms, rows = _select(pool, at_random, design)
    if not terms:
        return at_random
    link = _Link.fit(terms, design, labelled, rows)
    used = labelled & rows
    share = at_random.share
    # 1 / q is 1 plus the odds against, whose scale is set so that the weights add up.
    against = np.exp(-link.log_odds.clip(-30, 30))
    against *= (used.sum() - share @ used) / ((share * against) @ used)
    weights = used * (share * (1 + against)).clip(max=MAX_WEIGHT)
    weights *= share.sum() / weights.sum()
    drivers: dict[bytes, Driver] = {}
    for term, steepness in zip(terms, link.steepness, strict=True):
        pull = (1 - link.chances) * steepness * term.slopes()
        if twin := drivers.get(term.scores.tobytes()):
            pull += twin.pull
        drivers[term.scores.tobytes()] = Driver(term.name, term.scores, pull)
    chances = np.where(rows, link.chances, np.nan)
    return Labelling(share, chances, used, weights, tuple(drivers.values()), link.index)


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


@dataclass(frozen=True)
class _Link:
    """From the terms to q. It bends if the data show that it must, as at a cut-off for referral."""

    index: Floats
    chances: Floats
    log_odds: Floats
    """Without the columns that mark gaps, which only absorb the groups' shares of gaps."""
    steepness: Floats
    """Of the log odds, by term and then by person."""

    @classmethod
    def fit(cls, terms: list[Term], design: Floats, labelled: Flags, rows: Flags) -> _Link:
        model = _columns(design, terms)
        straight, straight_deviance = logistic(model[rows], 1.0 * labelled[rows])
        drivers = slice(design.shape[1], design.shape[1] + len(terms))
        index = model[:, drivers] @ straight[drivers]
        knots = np.quantile(index[rows], KNOTS)
        model = np.hstack([model, hinges(index, knots)])
        slopes, deviance = logistic(model[rows], 1.0 * labelled[rows])
        if straight_deviance - deviance <= CURVED:
            slopes = np.append(straight, 0 * knots)
        gaps = slice(drivers.stop, -len(knots))
        bend = (index[:, None] > knots) @ slopes[gaps.stop :]
        steepness = slopes[drivers, None] + straight[drivers, None] * bend
        log_odds = model @ slopes
        return cls(index, expit(log_odds), log_odds - model[:, gaps] @ slopes[gaps], steepness)


def gaps_are_telling(labelling: Labelling, inputs: Sequence[Column], labelled: Flags) -> bool:
    """Whether the other inputs predict who lacks a driver, among the labelled or the rest.

    The gaps may then depend on its value, which makes an input look like a driver that is none.
    """
    gaps = {x.name: np.isnan(x.scores) for x in labelling.drivers if np.isnan(x.scores).any()}
    for term in (term for column in inputs if gaps for term in _terms(column)):
        for name, group in itertools.product(gaps.keys() - {term.name}, (labelled, ~labelled)):
            people = group & term.known
            lacking = standardised(1.0 * gaps[name][people])
            if abs(cosine(lacking, term.values[people])) * len(lacking) ** 0.5 > DRIVER_Z:
                return True
    return False


def linear_terms(column: Column) -> list[Floats]:
    """Indicators of a column's labels, or its normal scores; standardised, and with its gaps."""
    terms = [rank_normal(column.values)]
    if column.kind == Kind.CATEGORICAL:
        terms = [1.0 * (column.values == level) for level in range(len(column.levels))]
    gaps = np.where(np.isnan(column.values), np.nan, 0)
    return [standardised(term + gaps) + gaps for term in terms]


def _terms(column: Column) -> Iterator[Term]:
    """Squares catch the labelling of extremes, and raw values that of a skewed scale."""
    linear = linear_terms(column)
    yield from (Term(column.name, scores, np.nan_to_num(scores)) for scores in linear)
    if column.kind == Kind.QUANTITATIVE:
        yield Term(column.name, linear[0], standardised(linear[0] ** 2), squared=True)
        if cosine(raw := standardised(column.values), np.nan_to_num(linear[0])) < 0.98:
            yield Term(column.name, linear[0], raw)


def _columns(design: Floats, terms: list[Term]) -> Floats:
    gaps = {term.name: ~term.known for term in terms if not term.known.all()}
    return np.column_stack([design, *(term.values for term in terms), *gaps.values()])


def _scores(
    pool: list[Term], model: Floats, labelled: Flags, chances: Floats, rows: Flags
) -> Floats:
    """|z| for adding each term to the model."""
    weights = chances * (1 - chances)
    free = residualise(np.column_stack([term.values[rows] for term in pool]), model, weights)
    errors = np.sqrt(weights @ free**2 + 1e-6 * weights.sum())
    return np.asarray(np.abs((labelled - chances) @ free) / errors)
