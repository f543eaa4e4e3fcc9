"""A model's random gaps, and the inputs that they leave for the proxy to see."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices
from veritrait.runtime import log
from veritrait.simulation.causal_model import Model

LEAST_PEOPLE = 64
MOST_PEOPLE = 131_072


@dataclass(frozen=True)
class Block:
    """Traits that a share of people lack together, independently of every other block."""

    traits: frozenset[str]
    share: float


@dataclass(frozen=True)
class Pairs:
    """Two masks of one person, shared with different people. Indices are rows of `visible`."""

    first: Indices
    second: Indices
    shares: Floats

    @classmethod
    def count(cls, first: Indices, second: Indices) -> Self:
        base = second.max() + 1
        codes, counts = np.unique(first * base + second, return_counts=True)
        return cls(codes // base, codes % base, counts / len(first))


@dataclass(frozen=True)
class Masks:
    """A sample of the sets of inputs that both a labelled and an unlabelled person have."""

    visible: Flags
    """Distinct masks by inputs."""
    shares: Floats
    labelled: Pairs
    unlabelled: Pairs


class Gaps:
    """If `labelled` is given, that share is labelled at random, whatever else they lack."""

    def __init__(
        self,
        model: Model,
        target: str,
        inputs: list[str],
        covariates: list[str],
        labelled: float | None,
    ) -> None:
        used = {*inputs, *covariates} | ({target} if labelled is None else set())
        blocks = _blocks(model, target, used)
        self.scanned = _share_spared([x for x in blocks if x.traits.intersection(covariates)])
        """The share of people who have every covariate. All else is among them."""
        blocks = [block for block in blocks if block.traits.isdisjoint(covariates)]
        self._with_target = [block for block in blocks if target in block.traits]
        self._without_target = [block for block in blocks if target not in block.traits]
        self.labelled = _share_spared(self._with_target) if labelled is None else labelled
        self._inputs = inputs
        self._columns = {
            block: np.flatnonzero([name in block.traits for name in inputs]) for block in blocks
        }

    def masks(self, most: int, rng: np.random.Generator) -> Iterator[Masks]:
        """Endless samples, each of as many people as give about `most` distinct masks."""
        people = LEAST_PEOPLE
        sample = self._draw_masks(people, rng)
        if not any(map(len, self._columns.values())):
            return itertools.repeat(sample)
        while people < MOST_PEOPLE and 2 * len(sample.visible) <= most:
            people *= 2
            sample = self._draw_masks(people, rng)
        return itertools.cycle(self._draw_masks(people, rng) for _ in range(MOST_PEOPLE // people))

    def _draw_masks(self, people: int, rng: np.random.Generator) -> Masks:
        """People stand in a ring, labelled and not by turns, and share with both neighbours."""
        lost = _draw_losses(self._without_target, people, rng)
        lacking = self._lacking(self._without_target, lost)
        if self._with_target:
            lacking[1::2] |= self._lacking_with_target(people // 2, rng)
        visible = ~(lacking | np.roll(lacking, 1, axis=0))
        # Rows sort far faster as single values.
        packed = np.packbits(visible, axis=1)
        rows = packed.view(f"V{packed.shape[1]}").ravel()
        _, examples, before = np.unique(rows, return_index=True, return_inverse=True)
        after = np.roll(before, -1)
        return Masks(
            visible[examples],
            np.bincount(before) / people,
            labelled=Pairs.count(before[::2], after[::2]),
            unlabelled=Pairs.count(before[1::2], after[1::2]),
        )

    def _lacking_with_target(self, people: int, rng: np.random.Generator) -> Flags:
        """The unlabelled lack at least one of the target's blocks, so draw which is the first."""
        blocks = self._with_target
        chances = np.array([x.share * _share_spared(blocks[:at]) for at, x in enumerate(blocks)])
        first = rng.choice(len(blocks), (people, 1), p=chances / chances.sum())
        order = np.arange(len(blocks))
        lost = (order == first) | (order > first) & _draw_losses(blocks, people, rng)
        return self._lacking(blocks, lost)

    def _lacking(self, blocks: list[Block], lost: Flags) -> Flags:
        """From people by blocks to people by inputs."""
        lacking = np.zeros((len(lost), len(self._inputs)), bool)
        for block, people in zip(blocks, lost.T, strict=True):
            lacking[:, self._columns[block]] |= people[:, None]
        return lacking


def _blocks(model: Model, target: str, used: set[str]) -> list[Block]:
    blocks = []
    for rule in model.missing:
        names = [name for group in rule.traits for name in model.members(group) if name in used]
        if not (names and rule.share):
            continue
        if any(rule.depends_on.values()):
            remedy = "give --labelled for a random sample, or " if names == [target] else ""
            raise InputError(
                f"the model's gaps in {log.examples(names)} depend on a trait, which `plan` "
                f"cannot allow for; {remedy}simulate it with `experiment`"
            )
        groups = [names] if rule.together else [[name] for name in names]
        blocks += [Block(frozenset(group), rule.share) for group in groups]
    return blocks


def _share_spared(blocks: list[Block]) -> float:
    return math.prod(1 - block.share for block in blocks)


def _draw_losses(blocks: list[Block], people: int, rng: np.random.Generator) -> Flags:
    return rng.random((people, len(blocks))) < [block.share for block in blocks]
