"""A locus's LD matrix, which is applied to vectors without being formed.

Forming it takes variants^2 x people, which pays only for a small locus. Fine-mapping needs just
some dozens of products with it, at variants x people each, and a few small blocks of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.aliases import Floats, Indices, Singles
from veritrait.dataset.selection import Selection
from veritrait.loci.conditioning import axes_of, without
from veritrait.statistics.spacing import stride

MOST_GENOTYPES = 2**30
"""Bytes. A larger locus is held for only every so many people."""
GENOTYPES_FOR_A_THREAD = 2**20
MOST_FORMED = 300
NEGLIGIBLE = 1e-8
LEAST_LEFT = 1e-4
"""A variant with a smaller share of its variance left after the covariates has no LD."""


@dataclass(frozen=True, eq=False)
class Reference:
    """The people whose LD is used, as rows of `selection.people`."""

    selection: Selection
    people: Indices
    axes: Singles
    """An orthonormal basis of their centred covariates, in rows."""
    _thinned: dict[int, Reference] = field(default_factory=dict)
    """By step. One locus after another asks for the same."""

    @classmethod
    def of(cls, selection: Selection, people: Indices, design: Floats) -> Self:
        return cls(selection, people, np.ascontiguousarray(axes_of(design - design.mean(axis=0)).T))

    @cached_property
    def places_in(self) -> Callable[[int], tuple[_core.Source, Indices]]:
        """From a segment's number to its file, and the people's places there or -1."""
        selection = self.selection
        people = self.people

        @lru_cache(1)
        def find(number: int) -> tuple[_core.Source, Indices]:
            segment = selection.segments[number]
            places = segment.places_of(people, len(selection.people))
            return segment.part.source, np.where(segment.kept[places], places, -1)

        return find

    def free(self, traits: Floats) -> Singles:
        """Rows that cover the people, less their means and the covariates."""
        return np.ascontiguousarray(without(self.axes.T, traits))

    def thinned(self, most: int) -> Reference:
        """Every so many of the people, if there are more than `most`."""
        if (step := stride(len(self.people), most)) == 1:
            return self
        if step not in self._thinned:
            axes = self.axes.T[::step].astype(float)
            self._thinned[step] = self.of(self.selection, self.people[::step], axes)
        return self._thinned[step]


class Correlations:
    """Among `variants`, after covariates. They are rows of one segment of a `Panel`."""

    def __init__(self, reference: Reference, variants: pl.DataFrame) -> None:
        selection = reference.selection
        reference = reference.thinned(MOST_GENOTYPES // len(variants))
        self.people = len(reference.people)
        self._bytes = np.empty((len(variants), self.people), np.int8)
        self._threads = min(
            selection.resources.threads, 1 + self._bytes.size // GENOTYPES_FOR_A_THREAD
        )
        source, places = reference.places_in(variants["SEGMENT"][0])
        rows = variants["SOURCE_ROW"].to_numpy()
        spreads = _core.fill_locus(self._bytes, source, rows, places, self._threads)
        self._loadings = _core.locus_over_samples(self._bytes, reference.axes, self._threads)
        left = spreads - np.vecdot(self._loadings, self._loadings)
        self.varies = left > LEAST_LEFT * spreads
        self._scales = 1 / np.sqrt(np.where(self.varies, left, np.inf))
        self._formed: Floats | None = None

    @classmethod
    def for_many_fits(cls, reference: Reference, variants: pl.DataFrame) -> Self:
        ld = cls(reference, variants)
        if len(variants) <= MOST_FORMED:
            ld._formed = ld.among(np.arange(len(variants)))
        return ld

    @property
    def for_rust(self) -> Floats | Callable[[Floats], Floats]:
        """The matrix if it has been formed, and otherwise `times`."""
        return self.times if self._formed is None else self._formed

    def times(self, effects: Floats) -> Floats:
        """The z that joint `effects`, on the scale of z, give each variant."""
        if self._formed is not None:
            return np.asarray(np.vecdot(self._formed, effects))
        if len(effects) == 1:
            return np.asarray(effects * self.varies)
        weights = np.where(np.abs(effects) > NEGLIGIBLE, effects * self._scales, 0)
        values = _core.locus_over_variants(self._bytes, weights.astype(np.float32), self._threads)
        values -= values.mean(dtype=float)
        products = _core.locus_over_samples(self._bytes, values[None], self._threads)[:, 0]
        return np.asarray((products - self._loadings @ (weights @ self._loadings)) * self._scales)

    def with_variant(self, row: int) -> Floats:
        """Each variant's correlation with that one."""
        own = self._bytes[row, None].astype(np.float32)
        own -= own.mean(dtype=float)
        products = _core.locus_over_samples(self._bytes, own, self._threads)[:, 0]
        free = products - self._loadings @ self._loadings[row]
        return np.asarray(free * self._scales * self._scales[row])

    def scores(self, traits: Singles) -> Floats:
        """The products of each variant, scaled to length 1, with rows from `Reference.free`."""
        products = _core.locus_over_samples(self._bytes, traits, self._threads)
        return np.asarray(products * self._scales[:, None])

    def among(self, rows: Indices) -> Floats:
        if self._formed is not None:
            return self._formed[rows[:, None], rows]
        if len(self._bytes) == 1:
            return np.full((len(rows), len(rows)), float(self.varies[0]))
        loadings = self._loadings[rows]
        products = _core.locus_cross_products(self._bytes, rows.tolist(), self._threads)
        products -= loadings @ loadings.T
        scales = self._scales[rows]
        return np.asarray(products * np.outer(scales, scales)).clip(-1, 1)
