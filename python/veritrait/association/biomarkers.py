"""Scans of many biomarkers, of which only the variants that could be instruments are kept."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait.aliases import Floats, Singles
from veritrait.association.design import Design
from veritrait.association.scanner import batches
from veritrait.causality.direction import Instrumented, sort_scans, standard_residual
from veritrait.dataset.phenotypes import analysed
from veritrait.dataset.selection import Selection
from veritrait.loci.clump import Clumping, log10_threshold
from veritrait.statistics.regression import basis
from veritrait.statistics.spacing import stride

SPACED = 500_000
"""A genetic correlation gains nothing from more variants."""


@dataclass(frozen=True)
class Significant:
    tables: list[pl.DataFrame]
    """For each trait, with PLACE: the same rows, each of which is significant for some trait."""
    step: int
    z: Singles
    """By trait, and then by every `step`th variant that passed the filters."""


def scan_significant(
    selection: Selection, design: Design, p: float, also: pl.Series | None = None
) -> Significant:
    """`also` are the PLACEs of further rows to keep."""
    step = stride(len(selection), SPACED)
    passed = 0
    pieces = []
    spaced = []
    for batch in batches(selection, design):
        wanted = np.any([fit.log10p >= log10_threshold(p) for fit in batch.fits], axis=0)
        if also is not None:
            wanted |= batch.places.is_in(also.implode()).to_numpy()
        pieces.append(
            [batch.table(x).with_columns(batch.places).filter(wanted) for x in batch.fits]
        )
        spaced.append(np.array([fit.z[-passed % step :: step] for fit in batch.fits], np.float32))
        passed += len(batch.variants)
    tables = [pl.concat(parts) for parts in zip(*pieces, strict=True)]
    return Significant(tables, step, np.hstack(spaced))


def error_correlations(traits: list[Floats], design: Floats) -> Floats:
    """Between plain scans of the traits, which may have gaps."""
    errors = np.array([standard_residual(values, design) for values in traits])
    return np.asarray(errors @ errors.T)


def sort_biomarkers(
    selection: Selection, design: Design, clumping: Clumping, seed: int
) -> pl.DataFrame:
    """The first trait of `design` is the target. One scan serves every biomarker."""
    tables = scan_significant(selection, design, clumping.p1).tables
    target, *scans = (Instrumented.of(selection, table, clumping) for table in tables)
    among = analysed(selection, design.covariates)
    values = [trait.values[among] for trait in design.traits]
    noise = error_correlations(values, basis(design.covariates.values(), among))
    named = {trait.name: scan for trait, scan in zip(design.traits[1:], scans, strict=True)}
    return sort_scans(target, named, noise, seed)
