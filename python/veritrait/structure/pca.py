"""`pca`: principal components of ancestry."""

from collections.abc import Callable

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, Progress
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import QUALITY, Filters
from veritrait.dataset.matrix import Markers, hold
from veritrait.dataset.panel import Panel, thin
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import AUTOSOMAL
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.resources import Resources
from veritrait.statistics.spacing import stride

ROUNDS = 10
OVERSAMPLING = 8
MAX_COMPONENTS = 200
PRUNED_R2 = 0.2
PRUNED_BASES = 500_000
PRUNING_SAMPLES = 4_000
PRUNING_VARIANTS = 1_000_000


@command
def pca(
    genotypes: GenotypesLike,
    *,
    components: int = 10,
    prune: bool = True,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Finds the leading eigenvectors of the autosomal relationship matrix, as `plink2 --pca` does.

    Args:
        prune: First keep only common, well-called variants with r2 of at most 0.2 within 500 kb,
            so that no stretch of strong LD makes a component of its own.
        out: A table to write, which `covar` takes. The eigenvalues are in `OUT.json`.

    Returns:
        FID (if the genotypes have it), IID, and PC1, PC2, ..., each of length 1.
    """
    resources = Resources.of(threads, progress)
    unset = {"maf": QUALITY.maf, "geno": QUALITY.geno} if prune else {}
    selection = Selection(genotypes, filters.with_defaults(unset), resources)
    variants = Panel(selection).variants.filter(AUTOSOMAL)
    variants = _pruned(selection, thin(variants, PRUNING_VARIANTS)) if prune else variants
    most = min(len(variants), int(selection.kept.sum()) - 1, MAX_COMPONENTS)
    if not 1 <= components <= most:
        raise InputError(
            f"--components is {components}; with {len(variants):,} autosomal variants and "
            f"{selection.kept.sum():,} samples, it must be from 1 to {most}"
        )
    markers = hold(selection, variants, np.flatnonzero(selection.kept))
    advance = resources.stage("Finding components", ROUNDS)
    values, vectors = leading(markers, components, ROUNDS, np.random.default_rng(seed), advance)
    if len(values) < components:
        raise InputError(f"the genotypes vary in only {len(values)} directions; lower --components")
    log.counts(variants_used=len(variants))
    log.results(eigenvalues=values.tolist())
    names = [f"PC{at + 1}" for at in range(components)]
    table = pl.DataFrame(vectors.astype(np.float32), names, orient="row")
    return write_result(selection.ids.filter(selection.kept).hstack(table), out, private=True)


def leading(
    markers: Markers,
    count: int,
    rounds: int,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of Z Z' / M, by block Krylov iteration."""
    matrix = markers.matrix
    samples, variants = matrix.shape
    width = min(count + OVERSAMPLING, variants)
    space = np.empty((variants, 0), np.float32)
    scores = []
    block = matrix.over_samples(rng.standard_normal((samples, width), np.float32))
    for _ in range(rounds):
        scale = np.linalg.norm(block)
        for _ in range(2):
            block -= space @ (space.T @ block)
        # In a small cohort the space soon holds all of the block, and only rounding is left.
        directions, lengths, _ = np.linalg.svd(block, full_matrices=False)
        block = np.ascontiguousarray(directions[:, lengths > 1e-5 * scale])
        if block.shape[1]:
            space = np.hstack([space, block])
            scores.append(matrix.over_variants(block))
        advance(1)
        if not block.shape[1] or len(scores) == rounds:
            break
        block = matrix.over_samples(scores[-1])
    projected = np.hstack([np.empty((samples, 0), np.float32), *scores])
    values, rotation = np.linalg.eigh((projected.T @ projected).astype(np.float64))
    vectors = (projected @ rotation[:, ::-1][:, :count].astype(np.float32)).astype(np.float64)
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    lengths = np.copysign(np.linalg.norm(vectors, axis=0).clip(1e-300), largest)
    return values[::-1][:count] / variants, vectors / lengths


def _pruned(selection: Selection, variants: pl.DataFrame) -> pl.DataFrame:
    """The index variants of clumping every variant, in an order unrelated to position."""
    resources = selection.resources
    kept = [variants.clear()]
    advance = resources.stage("Pruning", len(variants))
    for (at, _), group in variants.partition_by("SEGMENT", "CHR", as_dict=True).items():
        group = group.sort("BP", maintain_order=True)
        segment = selection.segments[at]
        step = stride(int(segment.kept.sum()), PRUNING_SAMPLES)
        sampled = segment.kept & (segment.kept.cumsum() % step == 0)
        owners = _core.clump(
            segment.part.source,
            group["SOURCE_ROW"].to_numpy(),
            group["BP"].to_numpy(),
            np.random.default_rng(0).permutation(len(group)).astype(np.uint32),
            len(group),
            PRUNED_BASES,
            PRUNED_R2,
            sampled,
            np.zeros_like(sampled),
            resources.threads,
            advance,
        )
        kept.append(group.filter(owners == np.arange(len(group))))
    log.drop("variants in LD with one that is kept", len(variants) - sum(map(len, kept)))
    return pl.concat(kept)
