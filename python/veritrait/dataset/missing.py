"""Numbers that are not measurements: codes for a missing value, and absurd sizes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, Indices
from veritrait.runtime import log

KEEP = "none"
"""In place of a code: every number is a value."""
NINES = {sign * (10.0**digits - 1) for digits in range(3, 10) for sign in (1, -1)}
SURVEY_CODES = {-1, -2, -3, -7, -8, -9, -10, -11, -13, -21, -23, -121, -313, -818, 7, 8, 9}
"""UK Biobank's, and the single digits of questionnaires."""
REPEATED_DIGITS = {
    77,
    88,
    97,
    98,
    99,
    666,
    777,
    888,
    997,
    998,
    7777,
    8888,
    9997,
    9998,
    77777,
    88888,
}
WITH_DECIMALS = {9.99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99}
CODES = (
    NINES | SURVEY_CODES | {sign * x for x in REPEATED_DIGITS | WITH_DECIMALS for sign in (1, -1)}
)
BINARY_CODINGS = ([0, 1], [1, 2])
MAX_VALUE = 1e30
"""Beyond this, a sum of squares or a single-precision float may overflow."""
SHARED = 3
"""So many people do not have one outlying value by chance."""
NEIGHBOURS = 10


def blank_codes(name: str, values: Floats, codes: Sequence[str]) -> Floats:
    """Blanks the user's `codes`, and -9 where it cannot be a value."""
    if codes:
        numbers = pl.Series(codes).cast(pl.Float64, strict=False).drop_nulls()
        values = np.where(np.isin(values, numbers), np.nan, values)
    least, greatest = _ends(values)
    _check_size(name, max(least, greatest, key=abs))
    if KEEP in codes or least > -9 or not (nines := values == -9).any():
        return values
    if not _nine_is_code(values[~nines & ~np.isnan(values)], int(nines.sum())):
        log.note(f"{name}: -9 is read as a value, as the column ranges over it.")
        return values
    log.note(f"{name}: -9 is read as missing ({nines.sum():,} cells).")
    return np.where(nines, np.nan, values)


def _ends(values: Floats) -> tuple[float, float]:
    """NaN if there are no values."""
    least = float(np.fmin.reduce(values, initial=np.nan))
    return least, float(np.fmax.reduce(values, initial=np.nan))


def _check_size(name: str, largest: float) -> None:
    if np.isinf(largest):
        raise InputError(f"{name!r} holds an infinite value; make it NA")
    if abs(largest) > MAX_VALUE:
        raise InputError(
            f"{name!r} holds {largest}, which is too large to compute with; rescale the column to "
            f"below {MAX_VALUE:g}, or pass --missing-code '{name}={largest}' if it means missing"
        )
    if 0 < abs(largest) < 1 / MAX_VALUE:
        raise InputError(f"{name!r} holds no number above {abs(largest):g} in size; rescale it")


def _nine_is_code(others: Floats, nines: int) -> bool:
    """-9 is a code if it stands apart from the other values, or far outnumbers its neighbours."""
    if CODES.issuperset(np.unique(others[others < 0])):
        return True
    spread = max(1.0, float(np.std(others)))
    if others.min() > -9 + spread:
        return True
    nearby = np.unique(others[np.abs(others + 9) <= spread], return_counts=True)[1]
    return bool(nines > 5 * nearby.max(initial=1))


def refuse_codes(name: str, values: Floats, may_be_binary: bool) -> None:
    """Stops at a number that is probably a code."""
    ends = _ends(values)
    inner = (code for code in NINES if ends[0] < code < ends[1])
    if CODES.isdisjoint(ends) and all((values == code).sum() < NEIGHBOURS for code in inner):
        return
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ordinary = levels[~np.isin(levels, list(CODES))]
    if may_be_binary and ordinary[:3].tolist() in BINARY_CODINGS:
        found = np.setdiff1d(levels, ordinary)
        reason = "but is otherwise binary"
    else:
        high = _beyond(levels, counts, 1)
        low = _beyond(levels, counts, -1)
        found = np.unique([*low, *_negative(name, levels, counts), *_heaped(levels, counts), *high])
        reason = "unlike its other values"
    if len(found):
        listed = [f"{code:.15g}" for code in found]
        raise InputError(
            f"{name!r} holds {', '.join(listed)} in {np.isin(values, found).sum():,} cells, "
            f"{reason}. If that means missing, pass --missing-code "
            f"'{','.join(f'{name}={code}' for code in listed)}'; if not, '{name}={KEEP}'"
        )


def _spread(levels: Floats, counts: Indices) -> float:
    return float(np.sqrt(np.cov(levels, fweights=counts)))


def _beyond(levels: Floats, counts: Indices, side: int) -> Floats:
    """The codes past a wide gap at the top (1) or bottom (-1) of the sorted `levels`."""
    levels = levels[::side]
    counts = counts[::side]
    # Without a 9, a 7 or an 8 is more likely the top of a scale, as in 1, 2, 4, 8.
    codes = CODES if 9 in levels else CODES - {7, 8}
    edge = len(levels)
    while edge > 2 and levels[edge - 1] in codes:
        edge -= 1
    for at in range(edge, len(levels)):
        gap = abs(levels[at] - levels[at - 1])
        step = np.abs(np.diff(levels[:at][-NEIGHBOURS:])).max()
        is_shared = counts[at:].sum() >= SHARED
        is_apart = gap >= 3 * step and gap > _spread(levels[:at], counts[:at]) / 2
        if gap > 3 * np.ptp(levels[:at]) or (is_shared and is_apart):
            return levels[at:]
    return levels[:0]


def _heaped(levels: Floats, counts: Indices) -> list[float]:
    """A 999 that the column ranges over shows by being far commoner than the values round it."""

    def is_heap(at: int) -> bool:
        nearby = np.sort(counts[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS + 1])
        return len(nearby) > NEIGHBOURS and bool(counts[at] >= 10 * nearby[-2])

    places = np.flatnonzero(np.isin(levels, list(NINES))).tolist()
    return [levels[at] for at in places if is_heap(at)]


def _negative(name: str, levels: Floats, counts: Indices) -> list[float]:
    """Codes that are a column's only negative values, unless they may be its lower tail."""
    is_negative = levels < 0
    negative: list[float] = levels[is_negative].tolist()
    rest = levels[~is_negative]
    if not negative or not CODES.issuperset(negative) or len(rest) < 2:
        return []
    if np.array_equal(levels, -levels[::-1]):
        return []
    if (rest % 1).any():
        return negative
    holders = dict(zip(levels.tolist(), counts.tolist(), strict=True))
    spread = _spread(rest, counts[~is_negative])
    for code, above in zip(negative, levels[1:], strict=False):
        is_shared = holders[code] >= SHARED
        if above - code > (1 if is_shared else max(2 * spread, 3)):
            return negative
    # A count is commonest at 0 and then ends, where a scale would tail off on both sides.
    if rest[-1] >= 4 and holders.get(0, 0) >= holders.get(1, 0) > 4 * holders.get(-1, 0):
        return negative
    if -negative[0] < rest[-1] / 2:
        log.warn(
            f"{name}: its only negative values are {', '.join(f'{x:g}' for x in negative)}, which "
            "fit its other values and are used as numbers. If they are codes for missing, pass "
            f"--missing-code '{name}=VALUE'."
        )
    return []
