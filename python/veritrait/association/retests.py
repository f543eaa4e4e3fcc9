"""Tests that need the genotypes themselves, and not only the scanner's sums of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Floats
from veritrait.association.fits import Fit
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection
from veritrait.dataset.tiles import TILE, Tile, tile_numbers
from veritrait.runtime import log

COLLINEAR = _core.STATUSES.index("collinear")

type Retest = Callable[[Tile], Floats]
"""Gives a row of BETA and a row of SE."""


def retested(
    fits: list[Fit],
    retests: list[Retest | None],
    selection: Selection,
    segment: Segment,
    rows: NDArray[np.uint32],
) -> list[Fit]:
    """The `fits` of some `rows` of a segment, with new BETA and SE where a trait has a retest."""
    wanted = {at: retest for at, retest in enumerate(retests) if retest}
    if not wanted or not len(rows):
        return fits

    numbers = tile_numbers(rows)

    def run(number: int) -> Floats:
        tile = Tile(segment, rows[numbers == number], len(selection.people))
        return np.array([retest(tile) for retest in wanted.values()])

    with log.thread_pool(selection.resources.threads) as pool:
        tiles = np.stack(list(pool.map(run, range(numbers.max() + 1))), axis=2)
    effects = dict(zip(wanted, tiles[:, :, numbers, rows % TILE], strict=True))
    return [amended(fit, *effects[at]) if at in effects else fit for at, fit in enumerate(fits)]


def amended(fit: Fit, beta: Floats, se: Floats) -> Fit:
    """A variant keeps a result only if both tests gave one. Its P awaits `with_effect`."""
    failed = np.isnan(fit.se) | np.isnan(se)
    status = np.where(failed & ~np.isnan(fit.se), COLLINEAR, fit.status).astype(np.uint8)
    beta, se = np.where(failed, np.nan, [beta, se])
    return replace(fit, beta=beta, se=se, status=status)
