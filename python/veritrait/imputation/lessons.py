"""Fits column models, many at a time. Like the network, they practise under others' gaps."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from veritrait import _core
from veritrait.aliases import Floats, Indices, Singles
from veritrait.imputation.column_model import (
    ColumnModel,
    gaussian_rows,
    linked,
    masked,
    tree_rows,
)
from veritrait.imputation.features import Cells, Inputs, bin_edges, fence, sorted_sample
from veritrait.imputation.gaussian import Gaussian, choose_inputs, pairwise_covariance, positive
from veritrait.statistics.odds import expit
from veritrait.statistics.spacing import thinned

MOST_ROWS = 60_000
MASKED_ROWS = 4000
"""Fewer rows than this are repeated, under other masks, up to `MOST_REPEATS` times."""
MOST_REPEATS = 6
SAMPLED_DONORS = 2000
LEAST_PRESENCE = 0.03
"""An input that is seldom there when the target is not may still say everything when it is."""
RATE = 0.1
LEAF_RIDGE = 30
"""A leaf is shrunk as if it had this many more rows, with no error."""
BINARY_CURVATURE = 0.15
"""About p (1 - p), which is what a row weighs in a logistic model."""
NEWTON_STEPS = 8


@dataclass(frozen=True)
class Lesson:
    """One target to learn. Only its values in `training`, `checks` and `final` are used."""

    target: Floats
    is_binary: bool
    donors: Indices
    """Rows with the kinds of gap that the model will meet."""
    training: Indices
    checks: Cells
    """Held-out cells, which settle the number of trees."""
    final: Indices | None
    """If given, the model is then fitted again on these rows."""
    seed: int
    feature: int | None = None
    """The target's own, if it is among the inputs. Every donor must lack it."""


def learn(
    inputs: Inputs,
    lessons: Sequence[Lesson],
    most_trees: int,
    threads: int,
    advance: Callable[[int], None],
) -> list[tuple[ColumnModel, Floats]]:
    """For each lesson, its model and what was predicted for its checks before they were seen."""
    summaries = [_summarise(lesson.target[lesson.training]) for lesson in lessons]
    targets = np.full((len(lessons), len(inputs.bins)), np.nan, np.float32)
    for lesson, summary, target in zip(lessons, summaries, targets, strict=True):
        target[lesson.training] = _standardise(lesson.target[lesson.training], summary)
    # The large products are made here, where BLAS has every thread.
    covariance = positive(pairwise_covariance(inputs.scores, inputs.scores)[0], 0)
    with_targets, counts = pairwise_covariance(targets, inputs.scores)

    def fit(at: int) -> tuple[ColumnModel, Floats]:
        lesson = lessons[at]
        chosen = choose_inputs(covariance, with_targets[at], _presence(inputs, lesson, counts[at]))
        gaussian = Gaussian.guess(covariance[np.ix_(chosen, chosen)], with_targets[at, chosen])
        learner = _Learner(inputs, lesson, chosen, gaussian, summaries[at])
        model, predicted = learner.fit(lesson.training, lesson.checks, most_trees)
        if lesson.final is not None:
            nobody = lesson.final[:0]
            model, _ = learner.fit(lesson.final, Cells(nobody, nobody), len(model.leaves))
        return model, predicted

    learnt = []
    with ThreadPoolExecutor(threads) as pool:
        for result in pool.map(fit, range(len(lessons))):
            learnt.append(result)
            advance(1)
    return learnt


def _presence(inputs: Inputs, lesson: Lesson, counts: Floats) -> Floats:
    """The share of masked training rows that show each feature; 0 for one that is no use."""
    in_donors = inputs.observed[thinned(lesson.donors, SAMPLED_DONORS), :-1].mean(axis=0)
    presence = (in_donors * counts / counts.max(initial=1)).clip(LEAST_PRESENCE) * (counts > 0)
    if lesson.feature is not None:
        presence[lesson.feature] = 0
    return np.asarray(presence)


class _Learner:
    """Keeps the Gaussian from one fit as the start of the next."""

    def __init__(
        self, inputs: Inputs, lesson: Lesson, chosen: Indices, start: Gaussian, summary: Floats
    ) -> None:
        self._inputs = inputs
        self._lesson = lesson
        self._chosen = chosen
        self._gaussian = start
        self._summary = summary
        self._scores = gaussian_rows(inputs, chosen)
        self._rng = np.random.default_rng(lesson.seed)

    def fit(self, rows: Indices, checks: Cells, most_trees: int) -> tuple[ColumnModel, Floats]:
        lesson = self._lesson
        rows = thinned(rows, MOST_ROWS)
        joint = self._scores.take(rows, 0)
        joint[:, -1] = _standardise(lesson.target[rows], self._summary)
        self._gaussian = self._gaussian.refined(joint)
        gaussian = self._gaussian.shrunk(len(rows))

        repeats = min(max(round(MASKED_ROWS / len(rows)), 1), MOST_REPEATS)
        count = repeats * len(rows)
        cells = Cells(np.tile(rows, repeats), self._rng.choice(lesson.donors, count)).then(checks)
        guess = gaussian.predict(masked(self._scores, cells))
        edges = bin_edges(np.sort(guess[:count]).astype(float))
        bins = tree_rows(self._inputs, cells, guess, edges)
        if lesson.is_binary:
            targets = lesson.target[cells.rows].astype(np.float32)
            link = _logistic(guess[:count], targets[:count])
        else:
            targets = _standardise(lesson.target[cells.rows], self._summary)
            link = np.empty(0)
        trees = _core.grow_trees(
            bins,
            targets,
            linked(guess, link),
            logistic=lesson.is_binary,
            training=count,
            most=most_trees,
            ridge=LEAF_RIDGE * repeats * (BINARY_CURVATURE if lesson.is_binary else 1),
            rate=RATE,
            seed=int(self._rng.integers(2**63)),
        )
        model = ColumnModel(
            self._chosen, gaussian.mean, gaussian.covariance, edges, link, *trees, self._summary
        )
        return model, model.correct(guess[count:], bins[count:])


def _summarise(known: Floats) -> Floats:
    fenced = fence(known, sorted_sample(known))
    return np.array([fenced.mean(), fenced.std() or 1, fenced.min(), fenced.max()])


def _standardise(values: Floats, summary: Floats) -> Singles:
    mean, sd, low, high = summary
    return np.asarray((values.clip(low, high) - mean) / sd, np.float32)


def _logistic(guess: Singles, cases: Singles) -> Floats:
    """The intercept and slope. A weak prior keeps them finite where the guess is never wrong."""
    design = np.stack([np.ones(len(guess)), guess])
    link = np.array([np.log((cases.sum() + 0.5) / ((1 - cases).sum() + 0.5)), 0])
    for _ in range(NEWTON_STEPS):
        chance = expit(link[0] + link[1] * design[1])
        slope = np.einsum("in,n", design, cases - chance) - 0.1 * link
        curvature = np.einsum("in,jn", design * chance * (1 - chance), design) + 0.1 * np.eye(2)
        link += np.linalg.solve(curvature, slope).clip(-2, 2)
    return link
