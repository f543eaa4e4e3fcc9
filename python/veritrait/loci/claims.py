"""Which index variant claims each variant, in a few bytes a variant."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait.aliases import Indices
from veritrait.dataset.panel import Chromosome, Panel, covered
from veritrait.dataset.variant_ids import Partners, Rows
from veritrait.runtime import log, pages
from veritrait.runtime.pages import Paged, blocks

TESTED = np.uint8(1)
LISTED = np.uint8(2)
CANDIDATE = np.uint8(4)
"""Bits of a variant's grade: it has a P value; it is listed if a member; it may be an index."""
CLAIMS = pl.Schema(dict.fromkeys(["VARIANT", "OWNER", "RANK", "TOTAL"], pl.UInt32()))
"""A row of the panel, the row of its index variant, and that clump's rank and other members."""


class Grades:
    """What clumping needs of each variant's P value: a byte, and a rank if it is a candidate."""

    def __init__(self, stats: Paged, partners: Partners, candidate: float, listed: float) -> None:
        """A candidate's LOG10P is at least `candidate`, and a listed one's is above `listed`."""
        grades = []
        strengths = []
        for page in stats.pages(["LOG10P"]):
            log10p = page["LOG10P"].to_numpy()
            is_candidate = log10p >= candidate
            is_listed = log10p > listed
            grades.append(
                TESTED * ~np.isnan(log10p) + LISTED * is_listed + CANDIDATE * is_candidate
            )
            strengths.append(log10p[is_candidate])
        # The last is for the variants without a partner.
        by_row = np.concatenate([*grades, np.zeros(1, np.uint8)])
        self._grades = np.concatenate([by_row[partners[block]] for block in blocks(len(partners))])
        untested = np.count_nonzero(partners >= 0) - np.count_nonzero(self._grades)
        log.drop("variants without a P value", untested)
        self.candidates = np.flatnonzero(self._grades & CANDIDATE).astype(np.uint32)
        places = np.flatnonzero(by_row & CANDIDATE).searchsorted(partners[self.candidates])
        order = np.argsort(-np.concatenate(strengths)[places], kind="stable")
        self._ranks = np.empty(len(order), np.uint32)
        self._ranks[order] = np.arange(len(order))

    def of(self, rows: Rows) -> NDArray[np.uint8]:
        return self._grades[rows]

    def ranks(self, rows: Rows) -> Rows:
        """The candidates' by ascending P. The others follow in the order given."""
        ranks = len(self.candidates) + np.arange(len(rows), dtype=np.uint32)
        is_candidate = self.of(rows) & CANDIDATE > 0
        ranks[is_candidate] = self._ranks[self.candidates.searchsorted(rows[is_candidate])]
        return ranks


def claims(
    panel: Panel, chromosomes: Sequence[Chromosome], grades: Grades, window: int, r2: float
) -> pl.DataFrame:
    """`CLAIMS` for each index variant and listed member."""
    advance = panel.resources.stage("Clumping", sum(len(x.segment.variants) for x in chromosomes))
    found = [CLAIMS.to_frame()]
    for at, group in itertools.groupby(chromosomes, lambda chromosome: chromosome.at):
        segment = panel.segments[at]
        founders = segment.kept & segment.founders
        founders = founders if founders.any() else segment.kept
        for rows, source_rows, positions in _lots(group, grades, window, advance):
            ranks = grades.ranks(rows)
            owners = _core.clump(
                segment.part.source,
                source_rows,
                positions,
                ranks,
                len(grades.candidates),
                window,
                r2,
                founders & ~segment.haploid,
                founders & segment.haploid,
                panel.resources.threads,
                advance,
            )
            sizes = np.bincount(owners[owners >= 0])
            is_index = owners == np.arange(len(rows))
            is_listed = is_index | ((owners >= 0) & (grades.of(rows) & LISTED > 0))
            owners = owners[is_listed]
            columns = rows[is_listed], rows[owners], ranks[owners], sizes[owners] - 1
            found.append(pl.DataFrame([pl.Series(x) for x in columns], CLAIMS))
    return pl.concat(found)


def _lots(
    chromosomes: Iterator[Chromosome], grades: Grades, window: int, advance: Callable[[int], None]
) -> Iterator[tuple[Rows, Rows, Indices]]:
    """The variants near a candidate: their rows in the panel and in the file, and positions.

    Several chromosomes are laid end to end, a window apart, so that the threads can share them.
    """
    waiting: list[tuple[Rows, Rows, Indices]] = []

    def joined() -> tuple[Rows, Rows, Indices]:
        rows, source_rows, steps = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        return rows, source_rows, steps.cumsum()

    for chromosome in chromosomes:
        rows = chromosome.rows
        if not (is_candidate := grades.of(rows) & CANDIDATE > 0).any():
            advance(len(rows))
            continue
        positions = chromosome.read(["BP"])["BP"].to_numpy()
        leads = positions[is_candidate]
        is_near = covered(positions, leads - window, leads + window)
        near = np.flatnonzero(is_near & (grades.of(rows) > 0))
        near = near[np.argsort(positions[near], kind="stable")]
        advance(len(rows) - len(near))
        steps = np.append(window + 1, np.diff(positions[near]).clip(max=window + 1))
        waiting.append((rows[near], chromosome.segment.variants[near], steps))
        if sum(len(lot[0]) for lot in waiting) >= pages.PART:
            yield joined()
    if waiting:
        yield joined()
