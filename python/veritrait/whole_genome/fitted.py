"""A trait under the variational model."""

from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Singles
from veritrait.whole_genome.heritability import Heritability
from veritrait.whole_genome.whitened import Whitened


@dataclass(frozen=True)
class Fitted:
    has: Flags
    free: Singles
    """The trait after covariates."""
    whitened: Whitened
    effects: Singles
    """For each allele of each marker."""
    heritability: Heritability | None = None
    responses: Singles | None = None
    """Each person's part in the response, and in the sum that divides it. None if all are alike."""

    def predictions(self, among: Flags) -> Singles:
        """People by groups. A variant that is left out has no effect on them."""
        rows = among[self.has]
        factor = 1.0
        if self.responses is not None:
            # The fit follows some people more than others, such as those of a rare ancestry.
            factor = response_of(self.responses) / response_of(self.responses[rows])
        return np.asarray(self.free[rows, None] - factor * self.whitened.columns()[rows])


def response_of(parts: Singles) -> float:
    numerator, denominator = parts.sum(axis=0, dtype=float)
    return float(numerator / denominator)
