"""Hides known cells of a table, and scores an imputer's guesses at them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.imputation.layout import Layout
from veritrait.imputation.metrics import bootstrap_weights, r2, ranking, with_interval

LEAST_CELLS = 20
type Scores = dict[str, dict[str, Floats]]
"""By measure and trait, the estimate and then its bootstrap replicates."""


def copy_mask(table: Floats, share: float, rng: np.random.Generator) -> Flags:
    """Gives random rows the gaps of others until `share` of the observed cells are hidden.

    Columns without gaps are never hidden, so a table may not reach the share.
    """
    gaps = np.isnan(table)
    hidden = np.zeros(table.shape, bool)
    wanted = share * (~gaps).sum()
    donors = np.flatnonzero(gaps.any(axis=1))
    for _ in range(12):
        rows = rng.permutation(len(table))
        new = gaps[rng.choice(donors, len(rows))] & ~gaps[rows] & ~hidden[rows]
        taken = np.searchsorted(new.sum(axis=1).cumsum(), wanted - hidden.sum()) + 1
        hidden[rows[:taken]] |= new[:taken]
        if hidden.sum() >= wanted:
            break
    return hidden


@dataclass(frozen=True)
class HiddenCells:
    """Hidden cells, and bootstrap replicates of them that every method shares."""

    table: Floats
    hidden: Flags
    layouts: list[Layout]
    seed: int

    @property
    def shown(self) -> Floats:
        return np.where(self.hidden, np.nan, self.table)

    def score(self, filled: Floats) -> Scores:
        scores: Scores = {"r2": {}, "auroc": {}, "aupr": {}}
        for at, layout in enumerate(self.layouts):
            cells = self.hidden[:, at]
            actual = self.table[cells, at]
            predicted = np.nan_to_num(filled[cells, at])
            if len(actual) >= LEAST_CELLS and np.ptp(actual):
                weights = bootstrap_weights(len(actual), np.random.default_rng([self.seed, at]))
                scores["r2"][layout.name] = r2(actual, predicted, weights)
                if layout.count:
                    areas = ranking(actual, predicted, weights)
                    scores["auroc"][layout.name], scores["aupr"][layout.name] = areas
        return scores


def mean_scores(scores: Scores) -> dict[str, float]:
    row: dict[str, float] = {"traits": len(scores["r2"])}
    for measure, by_trait in scores.items():
        if by_trait:
            stacked = np.stack(list(by_trait.values()))
            stacked = np.where(np.isnan(stacked), stacked[:, :1], stacked).mean(axis=0)
            # Each r2 is biased upwards in a replicate, so the interval is centred on the estimate.
            stacked[1:] += stacked[0] - stacked[1:].mean()
            row |= _interval(measure, stacked)
    return row


def trait_scores(scores: Scores) -> Iterator[dict[str, str | float]]:
    for trait in scores["r2"]:
        row: dict[str, str | float] = {"trait": trait}
        for measure, by_trait in scores.items():
            if trait in by_trait:
                row |= _interval(measure, by_trait[trait])
        yield row


def _interval(measure: str, replicates: Floats) -> dict[str, float]:
    return {name.lower(): value for name, value in with_interval(measure, replicates).items()}
