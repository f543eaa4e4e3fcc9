"""Each person's sum of weights times effect alleles."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats
from veritrait.dataset.alleles import NoMatchError, paired, signs
from veritrait.dataset.panel import Panel, by_chromosome
from veritrait.dataset.segments import Segment
from veritrait.io.sumstats.weights import COPIES, Weights
from veritrait.runtime import log
from veritrait.runtime.shards import Shard

GOOD_OVERLAP = 0.75
"""The PGS Catalog's own calculator needs this share of a score's variants."""
CELLS = 2**22
"""The most genotypes that are held as floats."""


def weighted_sums(
    panel: Panel, weights: Weights, people: int, shard: Shard = Shard(), least: float = 0
) -> Iterator[Floats]:
    """Each chromosome's scores by `Selection.people`; NaN for someone who is not in its file.

    Stops if a share of the weights below `least` can be used.
    """
    threads = panel.resources.threads
    joined = _located(weights.variants, panel)
    listed = len(weights.variants) + weights.unplaced
    used = len(joined)
    _require_share(used, listed, least)
    advance = panel.resources.stage("Scoring", len(joined))
    for at, group in by_chromosome(joined, shard):
        segment = panel.segments[at]
        matrix = np.nan_to_num(weights.scores[group["WEIGHT"]].to_numpy())
        additive = group[COPIES[1]].is_null().to_numpy()
        sums, uncalled = _additive(segment, group, matrix * additive[:, None], threads, advance)
        if (other := ~additive & ~uncalled).any():
            sums += _by_genotype(segment, group.filter(other), matrix[other], threads)
        log.tally("dropped", "variants without any call", uncalled.sum())
        used -= int(uncalled.sum())
        _require_share(used, listed, least)
        spread = np.full((len(sums), people), np.nan)
        spread[:, segment.people] = sums * (segment.kept if segment.inheritance == "Y" else 1)
        log.tally("counts", "variants_scored", (~uncalled).sum())
        yield spread
    if used < len(joined):
        log.info(f"Dropped {len(joined) - used:,} variants without any call.")
    if least and used < GOOD_OVERLAP * listed:
        log.warn(f"The scores will predict less well, as {_share(used, listed)}.")


def _share(used: int, listed: int) -> str:
    return f"only {used:,} of the {listed:,} weights ({used / listed:.0%}) can be used"


def _require_share(used: int, listed: int, least: float) -> None:
    if not used:
        raise InputError(
            "no variant of the weights has calls and the alleles that the genotypes have"
        )
    if used < least * listed:
        raise InputError(f"{_share(used, listed)}; check the genome build, or lower --min-overlap")


def _located(variants: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    """The usable rows, with their number as WEIGHT, their SIGN and their place in the panel."""
    absent = [name for name in COPIES if name not in variants.columns]
    variants = variants.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    variants = variants.with_row_index("WEIGHT")
    # Matching is one to one, but a site may have a weight for each allele or each model.
    site = ["SNP", "CHR", "BP"]
    layers = [variants]
    if variants.select(site).hash_rows().n_unique() < len(variants):
        layers = variants.with_columns(LAYER=pl.int_range(pl.len()).over(site)).partition_by(
            "LAYER"
        )
    pieces = [paired(layers[0], panel.variants)]
    for layer in layers[1:]:
        with suppress(NoMatchError):
            pieces.append(paired(layer, panel.variants))
    joined = pl.concat(pieces).sort("ROW", maintain_order=True)
    joined = joined.with_columns(signs(joined, infer_strand=True)).drop_nulls("SIGN")
    return joined.with_columns(panel.variants.select("SEGMENT", "CHR", "SOURCE_ROW")[joined["ROW"]])


def _ploidy(segment: Segment) -> int:
    """Blocks code one copy of Y or MT as 2."""
    return 1 if segment.inheritance in ("Y", "MT") else 2


def _batches(segment: Segment, group: pl.DataFrame, threads: int) -> Iterator[tuple[slice, Floats]]:
    rows = group["SOURCE_ROW"].to_numpy()
    size = max(CELLS // len(segment.people), 1)
    for start in range(0, len(rows), size):
        batch = slice(start, start + size)
        yield batch, segment.part.source.read(rows[batch], threads)


def _additive(
    segment: Segment,
    group: pl.DataFrame,
    matrix: Floats,
    threads: int,
    advance: Callable[[int], None],
) -> tuple[Floats, Flags]:
    """The sums, and the variants at which nobody is called, which add nothing."""
    sign = group["SIGN"].to_numpy()
    matrix = matrix * _ploidy(segment) / 2
    rows = group["SOURCE_ROW"].to_numpy()
    sums, means, _ = segment.part.source.score(
        rows, matrix * sign[:, None], False, threads, advance
    )
    # Those variants have a mean of 0, as do the ones at which everyone has REF.
    suspects = np.flatnonzero(np.array(means) == 0)
    uncalled = np.zeros(len(rows), bool)
    for batch, counts in _batches(segment, group[suspects], threads):
        uncalled[suspects[batch]] = np.isnan(counts).all(axis=1)
    # Where the effect allele is REF, its count is 2 less the count of ALT.
    return sums + 2 * matrix[(sign < 0) & ~uncalled].sum(axis=0)[:, None], uncalled


def _by_genotype(segment: Segment, group: pl.DataFrame, matrix: Floats, threads: int) -> Floats:
    """A dosage lies between its two nearest genotypes, and a missing call takes the mean term."""
    is_alt = group["SIGN"].to_numpy()[:, None] > 0
    none, one, two = group.select(COPIES).fill_null(0).to_numpy().T[:, :, None]
    sums = np.zeros((matrix.shape[1], len(segment.people)))
    for batch, counts in _batches(segment, group, threads):
        copies = np.where(is_alt[batch], counts, 2 - counts) * _ploidy(segment) / 2
        terms = none[batch] + (one - none)[batch] * copies.clip(max=1)
        terms += (two - one)[batch] * (copies - 1).clip(0)
        sums += matrix[batch].T @ np.where(np.isnan(terms), np.nanmean(terms, 1)[:, None], terms)
    return sums
