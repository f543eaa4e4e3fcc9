"""The prior on the markers' effects."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Indices, Singles
from veritrait.whole_genome.sweeps import Cohort, Problem, Terms


@dataclass(frozen=True)
class Prior:
    """Two normal distributions. By default they are the same: the infinitesimal model."""

    h2: float
    power: float = 0.0
    """A standardised effect's variance goes as the marker's variance to this power."""
    chance: float = 0.5
    small_share: float = 0.5
    enrichments: tuple[float, ...] = (1.0,)
    """It is also multiplied by these, in as many regions."""

    def weights(self, cohort: Cohort) -> Singles:
        """Each marker's part of h2."""
        scales = cohort.scales
        weights = np.zeros_like(scales)
        weights[scales > 0] = scales[scales > 0] ** (-2 * self.power)
        sizes = np.diff(region_edges(len(scales), len(self.enrichments)))
        weights *= np.repeat(np.array(self.enrichments, np.float32), sizes)
        return weights / np.float32(weights @ cohort.free_shares or 1)

    def terms(self, noise: float) -> Terms:
        """For the Rust fit, given the variance that the markers leave."""
        small = self.h2 * self.small_share / (1 - self.chance)
        large = self.h2 * (1 - self.small_share) / self.chance
        return small / noise, large / noise, self.chance, noise

    def problem(self, cohort: Cohort, traits: Singles, tolerance: float) -> Problem:
        """With all of the markers."""
        count = traits.shape[1]
        weights = np.broadcast_to(self.weights(cohort)[:, None], (len(cohort.scales), count))
        return Problem(cohort, traits, weights, [self.terms(1 - self.h2)] * count, tolerance)


def region_edges(markers: int, regions: int) -> Indices:
    """Regions are equal runs of markers."""
    return np.arange(regions + 1) * markers // regions
