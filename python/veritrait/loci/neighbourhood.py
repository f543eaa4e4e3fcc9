"""The stretch of chromosome that a regional plot shows, and the LD that colours it."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, Indices
from veritrait.loci.correlations import Correlations, Reference

FLANK = 250_000
NEIGHBOURS = 60
"""A sparse map has long LD, so a window grows until it holds this many variants."""


@dataclass(frozen=True)
class Window:
    chromosome: str
    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> Self:
        chromosome, _, span = text.rpartition(":")
        span = re.sub(r"[,_\s](?=\d{3}(?!\d))", "", span)
        found = re.fullmatch(r"(.+):(\d{1,15})-(\d{1,15})", f"{chromosome}:{span}")
        if not found or int(found[2]) >= int(found[3]):
            raise InputError(
                f"--region {text}: give CHR:FROM-TO in bases, with FROM below TO, "
                "as in 7:1000000-2500000"
            )
        return cls(found[1], int(found[2]), int(found[3]))

    @classmethod
    def around(cls, chromosome: str, lead: int, positions: Indices) -> Self:
        """`positions` are those of the chromosome's variants."""
        distances = np.sort(np.abs(positions - lead))
        reach = max(FLANK, int(1.02 * distances[:NEIGHBOURS].max(initial=0)))
        last = int(positions.max(initial=lead)) + reach // 10
        return cls(chromosome, max(lead - reach, 0), min(lead + reach, last))

    def covering(self, positions: Indices) -> Window:
        """Widened where need be, with a little room to spare."""
        margin = (self.end - self.start) // 40
        start = (positions - margin).min(initial=self.start)
        end = (positions + margin).max(initial=self.end)
        return Window(self.chromosome, max(int(start), 0), int(end))

    @property
    def holds(self) -> pl.Expr:
        return (pl.col("CHR") == self.chromosome) & pl.col("BP").is_between(self.start, self.end)

    @property
    def touches(self) -> pl.Expr:
        """For rows with a START and an END."""
        overlaps = (pl.col("START") <= self.end) & (pl.col("END") >= self.start)
        return (pl.col("CHR") == self.chromosome) & overlaps

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"


def r2_with(reference: Reference, variants: pl.DataFrame, lead: int) -> Floats:
    """Of rows of a `Panel` with the one numbered `lead`. NaN is for one that does not vary."""
    segments = variants["SEGMENT"].to_numpy()
    alike = segments == segments[lead]
    row = int(alike[:lead].sum())
    ld = Correlations(reference, variants if alike.all() else variants.filter(alike))
    r2 = np.full(len(variants), np.nan)
    if ld.varies[row]:
        r2[alike] = np.where(ld.varies, ld.with_variant(row) ** 2, np.nan)
    return r2.clip(max=1)
