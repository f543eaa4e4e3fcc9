"""Lays out simulated variants; Rust makes their genotypes on demand."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.io.genotypes import Genotypes, Part
from veritrait.io.genotypes.part import FEMALE, MALE, sample_table
from veritrait.io.outputs import Outputs, write_tsv
from veritrait.io.record import Record
from veritrait.io.types import FilePath, Floats
from veritrait.simulation.model import GenotypeModel

SEGMENT = 10_000
"""Bases within which no haplotype recombines."""
LONGEST_TRACT = 128
"""In segments, as the Rust simulator has it."""
ANCHORS = 3
"""Points on the circle of ancestors where arcs start. Variants of one anchor are nested."""
BLOCK = 50_000
"""Bases over which the variants of one anchor have similar frequencies."""


def _frequencies(model: GenotypeModel, quantiles: Floats) -> Floats:
    if not isinstance(model.maf, tuple):
        return np.full(len(quantiles), model.maf)
    low, high = sorted(model.maf)
    return (
        low * (high / low) ** quantiles
        if model.spectrum == "neutral"
        else low + (high - low) * quantiles
    )


@lru_cache(maxsize=1)
def _people(count: int) -> pl.DataFrame:
    number = pl.int_range(1, count + 1)
    ids = pl.format("s{}", number)
    sex = pl.when(number % 2 == 1).then(MALE).otherwise(FEMALE).cast(pl.String)
    return sample_table(pl.select(FID=ids, IID=ids, SEX=sex), "the simulation")


def draw_genotypes(model: GenotypeModel, samples: int, rng: np.random.Generator) -> Genotypes:
    count = model.variants
    chromosomes = np.arange(count) * min(model.chromosomes, count) // count
    firsts = np.searchsorted(chromosomes, chromosomes)
    # Positions must fit the 32 bits that other programs give them.
    spacing = min(
        model.spacing or (3000 if model.ld else 10**6), 10**9 // int((chromosomes == 0).sum())
    )
    gaps = rng.geometric(1 / spacing, count) if model.ld else np.full(count, spacing)
    along = gaps.cumsum()
    positions = along - along[firsts] + gaps[firsts]
    quantiles, linkage = rng.random(count), None
    if model.ld:
        along += chromosomes * (LONGEST_TRACT + 1) * SEGMENT
        anchors = rng.integers(ANCHORS, size=count)
        clades = np.unique(along // BLOCK * ANCHORS + anchors, return_inverse=True)[1]
        jittered = rng.random(count)[clades] + rng.normal(0, 0.03, count)
        quantiles = np.abs((jittered + 1) % 2 - 1)
        starts = anchors * (2**16 // ANCHORS)
        linkage = (along // SEGMENT).astype(np.uint32), starts.astype(np.uint16)
    frequencies = _frequencies(model, quantiles)
    source = _core.Source.simulated(
        samples, frequencies, linkage, model.missing, int(rng.integers(2**63))
    )
    variants = pl.DataFrame({"CHR": chromosomes + 1, "BP": positions}).select(
        pl.col("CHR").cast(pl.String),
        "BP",
        SNP=pl.format("v{}", pl.int_range(1, count + 1)),
        A1=pl.lit("A"),
        A2=pl.lit("G"),
    )
    return Genotypes([Part(source, variants, _people(samples))])


def write_bfile(part: Part, prefix: FilePath, outputs: Outputs, record: Record) -> None:
    bed, bim, fam = (Path(f"{prefix}.{suffix}") for suffix in ("bed", "bim", "fam"))
    variants = part.variants.select("CHR", "SNP", pl.lit(0).alias("CM"), "BP", "A1", "A2")
    write_tsv(variants, outputs.stage(bim), header=False)
    samples = part.samples.select("FID", "IID", PAT=0, MAT=0, SEX="SEX", PHENO=-9)
    write_tsv(samples, outputs.stage(fam), header=False)
    advance = record.stage("Writing genotypes", len(variants))
    part.source.write_bed(outputs.stage(bed), record.threads, advance)
