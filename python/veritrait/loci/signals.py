"""From a region's clumps to its independent signals, and from several scans' signals to loci."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veritrait.loci.conditioning import Region


@dataclass(frozen=True)
class Signal:
    scan: str
    lead: int
    strength: float
    """The smaller of its |z| alone and its |z| given the scan's other signals."""
    clumps: list[int]
    """The leads of those that it accounts for, its own included."""


type Locus = dict[str, Signal]
"""One signal, as each scan has it. The first scan is said to have found it."""


def stepwise(region: Region, scan: str, leads: Sequence[int], threshold: float) -> list[Signal]:
    """Takes the strongest of the clumps' `leads` for as long as one passes the `threshold` of z."""
    chosen: list[int] = []
    waiting = list(leads)
    while waiting:
        strengths = _strengths(region, scan, waiting, chosen)
        if chosen and max(strengths) <= threshold:
            break
        chosen.append(waiting.pop(strengths.index(max(strengths))))

    # A variant that tags two signals can be the strongest, and be needless once both are in.
    while True:
        joint = {x: _strengths(region, scan, [x], _others(chosen, x))[0] for x in chosen}
        if len(chosen) < 2 or min(joint.values()) > threshold:
            break
        chosen.remove(min(joint, key=joint.__getitem__))

    clumps = {lead: [lead] for lead in chosen}
    for row in leads:
        if row not in clumps:
            clumps[max(chosen, key=lambda x: abs(region.r(row, x) * region.z(scan, x)))].append(row)
    return [Signal(scan, lead, joint[lead], clumps[lead]) for lead in chosen]


def _others(rows: list[int], row: int) -> list[int]:
    return [other for other in rows if other != row]


def _strengths(region: Region, scan: str, rows: list[int], given: list[int]) -> list[float]:
    alone = [abs(region.z(scan, row)) for row in rows]
    if not given:
        return alone
    return [*map(float, np.minimum(alone, np.abs(region.conditional(scan, rows, given))))]


def join(
    region: Region, loci: list[Locus], signals: list[Signal], threshold: float
) -> list[Signal]:
    """Adds one scan's signals to the `loci` that they repeat, one to each. Returns the rest.

    Two scans seldom pick the same lead. They have one signal if either lead explains the other.
    """
    pairs = [
        (abs(region.r(signal.lead, other.lead)), signal, other, locus)
        for signal in signals
        for locus in loci
        for other in locus.values()
        if region.r(signal.lead, other.lead)
    ]
    left = {signal.lead: signal for signal in signals}
    for _, signal, other, locus in sorted(pairs, key=lambda pair: -pair[0]):
        if signal.lead not in left or signal.scan in locus:
            continue
        if any(
            is_explained(region, first, [second.lead], threshold)
            for first, second in [(signal, other), (other, signal)]
        ):
            locus[signal.scan] = signal
            del left[signal.lead]
    return list(left.values())


def is_explained(region: Region, signal: Signal, rows: list[int], threshold: float) -> bool:
    """Whether, given these variants, it loses both its significance and half of its chi2."""
    if signal.lead in rows:
        return True
    half = abs(region.z(signal.scan, signal.lead)) / np.sqrt(2)
    return bool(abs(region.z(signal.scan, signal.lead, rows)) < min(threshold, half))
