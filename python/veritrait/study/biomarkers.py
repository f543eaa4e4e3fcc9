"""What each input gives the proxy, and how it stands to the target genetically."""

from dataclasses import replace

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.association.scanner import batches
from veritrait.causality.direction import sort_scans, standard_residual
from veritrait.correction.analyses import Scanned, z_of
from veritrait.correction.labelling import linear_terms
from veritrait.dataset.columns import Column, Kind
from veritrait.heritability.moments import genetic_correlation
from veritrait.loci.clump import INSTRUMENTS, log10_threshold
from veritrait.statistics.regression import rank_normal, residualise

SAMPLES = 50_000
VARIANTS = 500_000
"""A genetic correlation gains nothing from more."""
SCHEMA = pl.Schema(
    {
        "INPUT": pl.String,
        "RG": pl.Float64,
        "RG_SE": pl.Float64,
        "DIRECTION": pl.String,
        "DIRECTION_REASON": pl.String,
    }
)


def most_scanned(scanned: Scanned) -> int:
    """Inputs whose genetics are studied. Under the mixed model, each needs a fit of its own."""
    return 50 if scanned.mixed is None else 20


def contributions(inputs: list[Column], proxy: Floats, design: Floats) -> Floats:
    """Each input's share of the proxy's variance after covariates: its slope times its correlation.

    The shares (Pratt's) add up to the R2 of a linear fit, however correlated the inputs are. One
    that only cancels another's noise has a negative share.
    """
    some = slice(None, None, -(-len(proxy) // SAMPLES))
    terms = [linear_terms(replace(column, values=column.values[some])) for column in inputs]
    free = residualise(
        np.column_stack([proxy[some], *(x for own in terms for x in own)]), design[some]
    )
    gram = free.T @ free
    slopes = np.linalg.lstsq(gram[1:, 1:], gram[1:, 0], rcond=1e-10)[0]
    owners = np.repeat(np.arange(len(inputs)), [len(own) for own in terms])
    return np.asarray(
        np.bincount(owners, slopes * gram[1:, 0], len(inputs)) / max(gram[0, 0], 1e-300)
    )


def genetics(
    scanned: Scanned, inputs: list[Column], corrected: pl.DataFrame, influence: Floats, seed: int
) -> pl.DataFrame:
    """Scans the inputs, and sets each beside the target's corrected scan."""
    traits = [Column(x.name, Kind.QUANTITATIVE, rank_normal(x.values)) for x in inputs]
    if not traits:
        return pl.DataFrame(schema=SCHEMA)
    threshold, step = log10_threshold(INSTRUMENTS.p1), -(-len(corrected) // VARIANTS)
    start, pieces, spaced = 0, [], []
    for batch in batches(scanned.selection, scanned.design(traits), counted=False):
        target, kept = corrected.slice(start, len(batch.variants)), slice(-start % step, None, step)
        heights = [target["LOG10P"].to_numpy(), *(own["LOG10P"] for own in batch.fits)]
        strong = np.any([own >= threshold for own in heights], axis=0)
        tables = (target, *map(batch.table, batch.fits))
        pieces.append([table.with_columns(batch.places).filter(strong) for table in tables])
        spaced.append(
            np.array([own["BETA"][kept] / own["SE"][kept] for own in batch.fits], np.float32)
        )
        start += len(target)
    target, *scans = (pl.concat(tables) for tables in zip(*pieces, strict=True))
    errors = np.array(
        [standard_residual(x, scanned.basis) for x in (influence, *(x.values for x in traits))]
    )
    noise = errors @ errors.T
    named = {trait.name: scan for trait, scan in zip(traits, scans, strict=True)}
    called = sort_scans(scanned.selection, target, named, noise, INSTRUMENTS, seed)
    z = z_of(corrected)[::step]
    pairs = zip(
        np.hstack(spaced),
        noise[0, 1:],
        called.select("BIOMARKER", "DIRECTION", "REASON").rows(),
        strict=True,
    )
    rows = [
        (name, *(genetic_correlation(z, own, shared) or (None, None)), direction, reason)
        for own, shared, (name, direction, reason) in pairs
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")
