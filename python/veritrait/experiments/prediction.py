"""What the whole-genome model would take out of a study's traits, from theory.

Among independent markers, a fit by variational Bayes sees each effect with normal noise, whose
variance is what the fit leaves of the trait over the number of people. Iterating that relation is
known as state evolution.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.dataset.filters import QUALITY
from veritrait.simulation.causal_model import GenotypeModel
from veritrait.whole_genome.model import ALWAYS_EXACT, FEW_SEGMENTS, LEAST_MARKERS
from veritrait.whole_genome.sizes import most_markers

ROUNDS = 12
Z = np.linspace(-6, 6, 97)
DENSITY = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()


@dataclass(frozen=True)
class Predictor:
    markers: int
    variants: int
    chromosomes: int

    @classmethod
    def of(cls, genotypes: GenotypeModel, people: float, mixed: bool | None) -> Self | None:
        """None where `run` would do without the model."""
        markers = min(round(genotypes.variants * _common(genotypes)), most_markers(round(people)))
        is_possible = genotypes.chromosomes > 1 and markers >= LEAST_MARKERS
        if mixed and not is_possible:
            raise InputError(f"--mixed needs {LEAST_MARKERS} common variants on two chromosomes")
        if mixed is None:
            mixed = is_possible and people > ALWAYS_EXACT and markers >= FEW_SEGMENTS
        return cls(markers, genotypes.variants, genotypes.chromosomes) if mixed else None

    def explained(self, effects: Floats, variance: float, people: float) -> float:
        """The share of a trait's genetic variance that is predicted from the other chromosomes.

        `effects` are those of the standardised causal variants, and are taken to be normal.
        """
        squares = effects[effects**2 > 1e-12 * variance] ** 2
        if not squares.size:
            return 0.0
        reached = self.markers / self.variants * (1 - 1 / self.chromosomes)
        chance = squares.size / self.variants
        share = 0.0
        for _ in range(ROUNDS):
            noise = (variance - share * squares.sum()) / people
            share = reached * _recovered(chance, float(squares.mean() / noise))
        return share


def _recovered(chance: float, strength: float) -> float:
    """The share of the effects' variance that their posterior means have.

    A marker has an effect with this `chance`, and `strength` is its variance over the noise's.
    """
    odds = (1 - chance) / chance * np.sqrt(1 + strength) * np.exp(-strength * Z**2 / 2)
    return float(strength / (1 + strength) * DENSITY @ (Z**2 / (1 + odds)))


def _common(genotypes: GenotypeModel) -> float:
    """The share of the variants that are common enough to be markers."""
    ends = np.broadcast_to(genotypes.maf, 2)
    frequencies = np.linspace(ends[0], ends[1], 1_000)
    if genotypes.spectrum == "neutral":
        frequencies = np.geomspace(ends[0], ends[1], 1_000)
    return float(np.mean(frequencies >= (QUALITY.maf or 0)))
