"""Leaves each chromosome out of the fit of strangers, without fitting again.

Let r be the whole genome's residuals, and v what one chromosome's effects predict. Without that
chromosome the other markers would face v too, and leave the fit's response p of it. In strangers
they know nothing of v, so the residuals would be r + p v, up to noise unrelated to any variant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veritrait.aliases import Floats, Indices, Singles
from veritrait.whole_genome.choice import Choice
from veritrait.whole_genome.fitted import Fitted
from veritrait.whole_genome.sweeps import Cohort, Sweeps
from veritrait.whole_genome.whitened import Whitened

LARGEST_GROUP = 0.15
"""Of the markers. Without a larger one, the response could not be foretold closely enough."""


def suits(marker_groups: Indices) -> bool:
    return bool(np.bincount(marker_groups).max() <= LARGEST_GROUP * len(marker_groups))


def add_back(
    sweeps: Sweeps, cohort: Cohort, fits: Sequence[tuple[Fitted, Choice]], marker_groups: Indices
) -> Iterator[Fitted]:
    """Each choice was fitted to the `whole` of its start, over that column's standard deviation."""
    count = len(fits[0][0].whitened.units)
    effects = np.column_stack([choice.effects for _, choice in fits])
    parts = np.zeros((len(fits), count, len(cohort.people.basis)), np.float32)
    for group in range(count - 1):
        parts[:, group] = sweeps.predict(cohort, effects * (marker_groups == group)[:, None]).T
    for (start, choice), predicted in zip(fits, parts, strict=True):
        kept = kept_shares(choice.prior.weights(cohort), cohort, marker_groups, count)
        # What the fit takes up is nearly in proportion to the markers that it has.
        responses = (choice.response**kept).astype(np.float32)
        added = choice.residuals[:, None] / responses + cohort.people.project(predicted.T)
        before = start.whitened
        scale = before.whole.std()
        columns = before.columns() - before.whole[:, None] + scale * added
        yield replace(
            start,
            whitened=Whitened.of(before.groups, columns, np.ones(count), before.axes),
            effects=start.effects + scale * choice.effects * cohort.scales,
        )


def kept_shares(weights: Singles, cohort: Cohort, marker_groups: Indices, count: int) -> Floats:
    """By group, the share of h2 that the prior gives to the other groups."""
    return 1 - np.bincount(marker_groups, weights * cohort.free_shares, count)
