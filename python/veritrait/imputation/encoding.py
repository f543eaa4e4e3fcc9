"""Between a table in its own units and the numbers that the network sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from veritrait.imputation.features import Matrix, fence, sorted_sample

KNOTS = 65
"""Quantiles kept for each numeric column, from which normal scores are interpolated."""
MAX_STEPS = 20
"""A numeric column with at most this many distinct values is ordinal."""
CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Encoded:
    """A table on the device. Every tensor has a row for each of the table's."""

    observed: Tensor
    """By column of the table."""
    values: Tensor
    """By output: a z-score, or 0/1; 0 where missing."""
    scores: Tensor
    """Normal scores of the numeric columns."""


@dataclass(frozen=True)
class Encoding:
    """A numeric or binary column has one output, and a categorical one has one for each level."""

    levels: Tensor
    """By column: 0 if numeric, 2 if binary, and otherwise the number of levels."""
    share: Tensor
    """By column: the share observed in training."""
    mean: Tensor
    sd: Tensor
    """By output. Outliers count as lying on the fence."""
    limits: Tensor
    """By output: the least and the greatest value that may be imputed."""
    knots: Tensor
    knot_scores: Tensor
    """By numeric column."""
    steps: Tensor
    """By numeric column: the values of an ordinal one, and otherwise NaN."""

    @property
    def sources(self) -> Tensor:
        """The column of each output."""
        return torch.repeat_interleave(torch.where(self.levels > 2, self.levels, 1))

    @property
    def starts(self) -> list[int]:
        """Each column's first output, and then the number of outputs."""
        return [0, *torch.where(self.levels > 2, self.levels, 1).cumsum(0).tolist()]

    def outputs(self, column: int) -> slice:
        return slice(*self.starts[column : column + 2])

    @property
    def logistic(self) -> Tensor:
        return self.levels[self.sources] > 0

    @classmethod
    def fit(cls, table: Matrix, levels: list[int]) -> Self:
        grid = torch.linspace(-3.2, 3.2, KNOTS, dtype=torch.float64)
        cuts = torch.special.ndtr(grid).numpy()
        moments: list[tuple[float, ...]] = []
        knots, scores, steps, shares = [], [], [], []
        for column, count in zip(table.T, levels, strict=True):
            known = np.asarray(column[~np.isnan(column)], np.float64)
            shares.append(len(known) / len(column))
            known = known if len(known) else np.zeros(1)
            if count:
                frequencies = np.bincount(known.astype(int), minlength=count) / len(known)
                # A binary column needs only its second level.
                outputs = frequencies[1:] if count == 2 else frequencies
                moments += [(p, np.sqrt(p * (1 - p)), 0, 1) for p in outputs]
                continue
            sample = sorted_sample(known)
            fenced = fence(known, sample)
            moments.append((fenced.mean(), fenced.std(), fenced.min(), fenced.max()))
            knots.append(sample[(cuts * len(sample)).astype(int)])
            # Tied values share the score of their middle rank.
            ranks = sample.searchsorted(knots[-1]) + sample.searchsorted(knots[-1], "right")
            scores.append(ranks / (2 * len(sample)))
            distinct = np.unique(knots[-1])
            # The knots rule out most columns without sorting them whole.
            if len(distinct) <= MAX_STEPS:
                distinct = np.unique(known)
            if len(distinct) > MAX_STEPS:
                distinct = np.empty(0)
            steps.append(np.append(distinct, np.full(MAX_STEPS - len(distinct), np.nan)))

        def stack(rows: Sequence[object], width: int) -> Tensor:
            return torch.from_numpy(np.array(rows, np.float64).reshape(-1, width))

        summary = stack(moments, 4)
        return cls(
            levels=torch.tensor(levels),
            share=torch.tensor(shares),
            mean=summary[:, 0].clone(),
            sd=summary[:, 1].clone(),
            limits=summary[:, 2:].clone(),
            knots=stack(knots, KNOTS),
            knot_scores=torch.special.ndtri(stack(scores, KNOTS)),
            steps=stack(steps, MAX_STEPS),
        )

    def to(self, device: torch.device) -> Self:
        return type(self)(**{name: tensor.to(device) for name, tensor in vars(self).items()})

    def encode(self, table: Matrix, device: torch.device) -> Encoded:
        here = self.to(device)
        size = max(CHUNK_CELLS // len(self.mean), 1)
        whole = [
            torch.empty(len(table), len(self.levels), dtype=torch.bool, device=device),
            torch.empty(len(table), len(self.mean), dtype=torch.float16, device=device),
            torch.empty(len(table), len(self.knots), dtype=torch.float16, device=device),
        ]
        for start in range(0, len(table), size):
            chunk = torch.tensor(table[start : start + size].T, device=device).double()
            for tensor, part in zip(whole, here._encode(chunk), strict=True):
                tensor[start : start + size] = part.T
        return Encoded(*whole)

    def _encode(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sources = self.sources
        levels = self.levels[sources, None]
        outputs = torch.arange(len(sources), device=sources.device)
        level = (outputs - torch.searchsorted(sources, sources))[:, None] + (levels == 2)
        spread = columns[sources]
        centred = spread.clamp(*self.limits.T[:, :, None]) - self.mean[:, None]
        z = centred / self.sd.clamp(1e-300)[:, None]
        values = torch.where(levels > 0, spread == level, z.nan_to_num())

        numbers = columns[self.levels == 0].contiguous()
        above = torch.searchsorted(self.knots, numbers).clamp(1, KNOTS - 1)
        low, high = self.knots.gather(1, above - 1), self.knots.gather(1, above)
        along = ((numbers - low) / (high - low).clamp(1e-300)).clamp(0, 1)
        scores = self.knot_scores.gather(1, above - 1)
        scores = scores.lerp(self.knot_scores.gather(1, above), along)
        return ~columns.isnan(), values, scores.nan_to_num()

    def decode(self, outputs: Tensor, which: slice = slice(None)) -> Tensor:
        """Z-scores and probabilities in the columns' units. `which` spans whole columns."""
        outputs = outputs.to(self.mean.device).double()
        sources = self.sources[which]
        levels = self.levels[sources]
        mean, sd = self.mean[which], self.sd[which]
        numbers = (outputs * sd + mean).clamp(*self.limits[which].T)
        if (levels > 2).any():
            groups = sources - sources[0]
            totals = torch.zeros_like(outputs).index_add_(-1, groups, outputs)[..., groups]
            outputs = torch.where(levels > 2, outputs / totals, outputs)
        decoded = torch.where(levels > 0, torch.where(sd > 0, outputs, mean), numbers)
        return decoded.masked_fill_(self.share[sources] == 0, torch.nan)
