"""The stretches of a chromosome that are fine-mapped, each as a whole.

A fixed distance suits only one species. In a cross or a breed LD runs for megabases, and a window
that cuts a signal short gives a set that is falsely small, and another for its shadow next door.
So a window grows for as long as its leads account for associations beyond it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from veritrait.aliases import Floats, Indices
from veritrait.dataset.panel import Chromosome, Panel
from veritrait.loci.correlations import Correlations, Reference

NOTABLE_Z = 2.7
"""What a barely significant lead gives a variant at r = 0.5."""
LEAST_R = 0.1
CHANCE_SES = 5
PROBES = 8
FLANK = 48
"""The notable variants that are looked at on each side, at a time."""
AT_ONCE = 256
"""With so few notable variants on a chromosome, all of their LD is found in one go."""
PEOPLE = 10_000
MOST_VARIANTS = 20_000


class Window(NamedTuple):
    start: int
    end: int
    """Base positions, inclusive."""


def find_windows(
    reference_for: Callable[[str], Reference], panel: Panel, notable: pl.DataFrame, kb: float
) -> Iterator[Indices]:
    """Each window's rows of the panel, in order of position.

    `notable` are its variants whose |Z| reaches `NOTABLE_Z`, and the leads. Each has its ROW, its
    Z, and whether it is a LEAD. `reference_for` is given a chromosome's name.
    """
    for chromosome in panel.chromosomes():
        spans = (pl.col("ROW").is_between(span.start, span.stop - 1) for span in chromosome.spans)
        here = notable.filter(pl.any_horizontal(spans))
        if here["LEAD"].any():
            reference = reference_for(chromosome.name).thinned(PEOPLE)
            yield from rows_in(chromosome, _on_chromosome(reference, here, kb))


def rows_in(chromosome: Chromosome, windows: Iterable[tuple[int, int]]) -> Iterator[Indices]:
    positions = chromosome.read(["BP"])["BP"].to_numpy()
    order = np.argsort(positions, kind="stable")
    rows = chromosome.rows[order].astype(np.int64)
    positions = positions[order]
    for start, end in windows:
        yield rows[positions.searchsorted(start) : positions.searchsorted(end, "right")]


def _on_chromosome(reference: Reference, notable: pl.DataFrame, kb: float) -> Iterator[Window]:
    notable = notable.sort("BP", maintain_order=True)
    positions = notable["BP"].to_numpy()
    leads = positions[notable["LEAD"].to_numpy()]
    near = _merged([Window(at - round(1000 * kb), at + round(1000 * kb)) for at in leads.tolist()])
    growth = _Growth(reference, notable)
    for window in _merged([*map(growth.grown, near)]):
        yield from _split(window, notable)


def _merged(windows: list[Window]) -> list[Window]:
    merged: list[Window] = []
    for window in sorted(windows):
        if merged and window.start <= merged[-1].end:
            earlier = merged.pop()
            window = Window(earlier.start, max(earlier.end, window.end))
        merged.append(window)
    return merged


class _Growth:
    """Of the windows of one chromosome."""

    def __init__(self, reference: Reference, notable: pl.DataFrame) -> None:
        self._reference = reference
        self._notable = notable
        self._positions = notable["BP"].to_numpy()
        self._rows = notable["ROW"].to_numpy().astype(np.int64)
        self._z = notable["Z"].to_numpy()
        self._is_lead = notable["LEAD"].to_numpy()

    def grown(self, window: Window) -> Window:
        positions = self._positions
        inside = (positions >= window.start) & (positions <= window.end)
        leads = np.flatnonzero(inside & self._is_lead)
        probes = leads[np.argsort(-np.abs(self._z[leads]), kind="stable")[:PROBES]]
        reachable = np.abs(self._rows - self._rows[probes[0]]) < MOST_VARIANTS // 2
        while True:
            before = np.flatnonzero(reachable & (positions < window.start))[-FLANK:]
            after = np.flatnonzero(reachable & (positions > window.end))[:FLANK]
            flanks = np.concatenate([before, after])
            linked = positions[self._shadowed(probes, flanks)].tolist() if len(flanks) else []
            if not linked:
                return window
            window = Window(min(window.start, *linked), max(window.end, *linked))

    def _shadowed(self, probes: Indices, flanks: Indices) -> Indices:
        """Those of the `flanks` that owe at least half of their z to one of the `probes`."""
        if len(self._z) <= AT_ONCE:
            r = self._whole[np.ix_(probes, flanks)]
        else:
            r = self._ld(np.concatenate([probes, flanks]))[: len(probes), len(probes) :]
        shadows = r * self._z[probes, None] * np.sign(self._z[flanks])
        is_real = np.abs(r) >= max(LEAST_R, CHANCE_SES / np.sqrt(len(self._reference.people)))
        accounts = shadows >= np.maximum(NOTABLE_Z, np.abs(self._z[flanks]) / 2)
        return np.asarray(flanks[(is_real & accounts).any(axis=0)])

    @cached_property
    def _whole(self) -> Floats:
        return self._ld(np.arange(len(self._z)))

    def _ld(self, rows: Indices) -> Floats:
        return Correlations(self._reference, self._notable[rows]).among(np.arange(len(rows)))


def _split(window: Window, notable: pl.DataFrame) -> list[Window]:
    """A chain of loci that is too long is cut in the widest gap between its leads."""
    if np.ptp(notable["ROW"].to_numpy()) <= MOST_VARIANTS:
        return [window]
    inside = notable.filter(pl.col("BP").is_between(*window))
    leads = inside.filter("LEAD")
    if np.ptp(leads["ROW"].to_numpy()) <= MOST_VARIANTS:
        return [window]
    positions = leads["BP"].to_numpy()
    gaps = np.diff(positions)
    if not gaps.any():
        return [window]
    cut = int(positions[gaps.argmax()] + gaps.max() // 2)
    halves = Window(window.start, cut), Window(cut + 1, window.end)
    return [piece for half in halves for piece in _split(half, inside)]
