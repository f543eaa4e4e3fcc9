"""How a network is built and trained, and how that adapts to the size of a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

Preset = Literal["default", "published"]
type Masking = Literal["copy", "uniform"]

MOST_TREES = 200
NARROW = 48
"""With no more columns than this, a network adds little to the column models."""
BLENDED_CELLS = 20_000_000
BLENDED_OUTPUTS = 1000
"""Column models cost too much in a wider table with more cells, or more columns and levels."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    published: bool = False
    """AutoComplete's two layers, loss and optimiser, in place of the residual network."""
    width: int
    blocks: int = 2
    dropout: float = 0.3
    members: int = 1
    """Networks trained side by side, whose predictions are averaged."""
    steps: int
    batch: int
    rate: float = 3e-3
    decay: float = 0.0
    sparsity: float = 0.0
    """The L1 penalty: the share of the rate by which each step moves a weight towards zero."""
    binary_sparsity: float = 2.0
    """Its factor for the weights into a binary output, which has less to learn from."""
    masking: Masking = "copy"
    mask_rate: float = 1.0
    """The share of rows that are copy-masked, or of cells that are masked uniformly."""
    extra_hiding: float = 0.04
    """The share of cells hidden at random as well, so that every column is practised."""
    validation_share: float = 0.1
    trees: int = 0
    """The most in a column model. With 0 there are no column models, only the network."""


def plan_blend(
    preset: Preset, rows: int, levels: list[int], effort: float = 1.0, draws: int = 0
) -> Recipe:
    """Like `plan`, but column models take over some of the network's work where they can."""
    recipe = plan(preset, rows, len(levels), effort, draws)
    if recipe.published or not suits_column_models(rows, levels):
        return recipe
    if len(levels) <= NARROW:
        # A categorical column has no model of its own, and relies on the network.
        haste = 2 if max(levels) > 2 else 6
        steps = math.ceil(recipe.steps / haste)
        recipe = replace(recipe, steps=steps, rate=min(haste, 4) * recipe.rate)
    width = 64 * math.ceil(recipe.width / 96)
    return replace(recipe, width=width, trees=math.ceil(MOST_TREES * effort))


def suits_column_models(rows: int, levels: Sequence[int]) -> bool:
    outputs = count_outputs(levels)
    return outputs <= NARROW or (outputs <= BLENDED_OUTPUTS and rows * outputs <= BLENDED_CELLS)


def count_outputs(levels: Sequence[int]) -> int:
    """Columns, counting each level of a categorical one."""
    return sum(count if count > 2 else 1 for count in levels)


def plan(preset: Preset, rows: int, columns: int, effort: float = 1.0, draws: int = 0) -> Recipe:
    """`effort` multiplies the number of steps."""
    if preset == "published":
        batch = min(2048, rows)
        steps = math.ceil(500 * effort * math.ceil(0.8 * rows / batch))
        return Recipe(
            published=True,
            members=draws or 1,
            width=columns,
            steps=steps,
            batch=batch,
            rate=0.1,
            mask_rate=0.8,
            extra_hiding=0,
            validation_share=0.2,
        )
    width = 64 * min(max(round(math.sqrt(columns) / 2.7), 1), 12)
    batch = min(max(2 ** round(math.log2(rows / 32)), 64), 1024)
    steps = min(max(32 * rows // batch, 600), 2400)
    return Recipe(
        members=draws or 1,
        width=width,
        steps=math.ceil(steps * effort),
        batch=batch,
        # Both penalties stand for a prior, which counts for less as an epoch grows longer.
        decay=8 * batch / rows,
        sparsity=0.3 * math.sqrt(batch / rows) * max(40_000 / rows, 1) ** 0.15,
        validation_share=min(max(0.1, 100 / rows), 0.25, 5000 / rows),
    )
