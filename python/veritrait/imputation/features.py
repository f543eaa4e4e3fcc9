"""A table as the column models see it: tamed z-scores for the Gaussian, and bins for the trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veritrait.aliases import Flags, Floats, Indices, Singles
from veritrait.statistics.spacing import thinned

FENCE = 3.0
"""A value counts as an outlier this many 1%-to-99% ranges beyond that range."""
RAREST_SD = 0.4
"""A rare binary input is scaled as if its standard deviation were this."""
SAMPLED_ROWS = 50_000
EDGES = 62
"""They part the trees' bins 1 to 63. Bin 0 is a gap."""
BEND = 2.5
"""Beyond this z-score, a score grows only with the logarithm."""

type Matrix = NDArray[np.floating]
"""Rows by columns, with NaN for gaps. The levels of a column are numbered from 0."""
type Bins = NDArray[np.uint8]


def sorted_sample(known: Floats) -> Floats:
    return np.sort(thinned(known, SAMPLED_ROWS))


def fence(known: Floats, sample: Floats) -> Floats:
    """Moves outliers in to the fence. `sample` is from `sorted_sample`."""
    low, high = sample[[len(sample) // 100, -1 - len(sample) // 100]]
    reach = FENCE * (high - low) or np.inf
    return np.asarray(known.clip(low - reach, high + reach))


def bin_edges(sample: Floats) -> Floats:
    """Each distinct value of a sorted sample if they are few, and otherwise its quantiles."""
    edges = np.unique(sample)[:-1]
    if len(edges) > EDGES:
        edges = np.unique(sample[np.arange(1, EDGES + 1) * len(sample) // (EDGES + 1)])
    return np.append(edges, np.full(EDGES - len(edges), np.inf))


@dataclass(frozen=True)
class Cells:
    """Rows to predict. Each also loses the cells that its donor, another row, lacks."""

    rows: Indices
    donors: Indices

    def then(self, others: Self) -> Self:
        return type(self)(np.append(self.rows, others.rows), np.append(self.donors, others.donors))


@dataclass(frozen=True)
class Inputs:
    scores: Singles
    """Features by rows, with NaN for gaps."""
    bins: Bins
    """Rows by features, and a spare column for the Gaussian's prediction."""
    observed: Flags
    """Like `bins`."""

    def only(self, features: Flags) -> Self:
        bins = self.bins.compress(np.append(features, True), axis=1)
        return type(self)(self.scores[features], bins, bins > 0)


@dataclass(frozen=True)
class Features:
    """A numeric or binary column is one feature, and a categorical one has one for each level."""

    sources: Indices
    """The column of each feature."""
    levels: Indices
    """The level for which a feature is 1, or -1 if it is the column's own value."""
    summaries: Floats
    """By feature: the mean, the standard deviation, and the least and greatest fenced values."""
    edges: Floats

    @classmethod
    def fit(cls, table: Matrix, counts: Sequence[int]) -> Self:
        """`counts` are the columns' numbers of levels, or 0."""
        pairs = [
            (column, level)
            for column, count in enumerate(counts)
            for level in (range(count) if count > 2 else [-1])
        ]
        summaries = np.empty((len(pairs), 4))
        edges = np.empty((len(pairs), EDGES))
        for at, (column, level) in enumerate(pairs):
            values = _values(table, column, level)
            known = values[~np.isnan(values)]
            known = known if len(known) else np.zeros(1)
            sample = sorted_sample(known)
            fenced = fence(known, sample)
            sd = max(fenced.std(), RAREST_SD) if counts[column] else fenced.std() or 1
            summaries[at] = fenced.mean(), sd, fenced.min(), fenced.max()
            edges[at] = bin_edges(sample)
        sources, levels = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(sources, levels, summaries, edges)

    def of(self, table: Matrix) -> Inputs:
        scores = np.empty((len(self.sources), len(table)), np.float32)
        bins = np.zeros((len(self.sources) + 1, len(table)), np.uint8)
        for at, (mean, sd, low, high) in enumerate(self.summaries):
            values = _values(table, self.sources[at], self.levels[at])
            z = ((values.clip(low, high) - mean) / sd).astype(np.float32)
            scores[at] = z.clip(-BEND, BEND) + np.sign(z) * np.log1p((abs(z) - BEND).clip(0))
            edges = self.edges[at][np.isfinite(self.edges[at])]
            bins[at] = (1 + edges.searchsorted(values)) * ~np.isnan(values)
        by_row = np.ascontiguousarray(bins.T)
        return Inputs(scores, by_row, by_row > 0)


def _values(table: Matrix, column: int, level: int) -> Floats:
    values = np.asarray(table[:, column], np.float64)
    return values if level < 0 else np.where(np.isnan(values), np.nan, values == level)
