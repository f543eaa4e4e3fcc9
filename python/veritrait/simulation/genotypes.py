"""Lays out simulated variants; Rust makes their genotypes on demand."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats
from veritrait.io.genotypes.part import FEMALE, MALE, Genotypes, Part, sample_table
from veritrait.io.genotypes.simulated import SUFFIX, Generator
from veritrait.io.genotypes.variants import VariantTable
from veritrait.io.writers import write_tsv
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources
from veritrait.simulation.causal_model import GenotypeModel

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
    if model.spectrum == "neutral":
        return low * (high / low) ** quantiles
    return low + (high - low) * quantiles


@lru_cache(maxsize=1)
def _people(count: int) -> pl.DataFrame:
    number = pl.int_range(1, count + 1)
    ids = pl.format("s{}", number)
    sex = pl.when(number % 2 == 1).then(MALE).otherwise(FEMALE).cast(pl.String)
    return sample_table(pl.select(FID=ids, IID=ids, SEX=sex), "the simulation")


class Simulated(Genotypes):
    def __init__(self, generator: Generator, variants: pl.DataFrame) -> None:
        people = _people(generator.samples)
        part = Part(generator.source(), VariantTable([variants]), people, contents=generator)
        super().__init__([part], partial(Simulated, generator, variants))
        self._generator = generator

    def write(
        self, prefix: FilePath, with_bed: bool, outputs: Outputs, resources: Resources
    ) -> None:
        bed = Path(f"{prefix}.bed")
        variants = self.variants.select("CHR", "SNP", pl.lit(0).alias("CM"), "BP", "A1", "A2")
        write_tsv(variants, outputs.stage(f"{prefix}.bim"), header=False)
        samples = self.samples.select("FID", "IID", PAT=0, MAT=0, SEX="SEX", PHENO=-9)
        write_tsv(samples, outputs.stage(f"{prefix}.fam"), header=False)
        if with_bed:
            advance = resources.stage("Writing genotypes", len(variants))
            self.parts[0].source.write_bed(outputs.stage(bed), resources.threads, advance)
        elif bed.exists():
            raise InputError(
                f"{bed} exists, and would be read in place of the new genotypes; remove it"
            )
        else:
            self._generator.save(outputs.stage(f"{prefix}.{SUFFIX}"))


def draw_genotypes(model: GenotypeModel, samples: int, rng: np.random.Generator) -> Simulated:
    count = model.variants
    chromosomes = np.arange(count) * min(model.chromosomes, count) // count
    firsts = np.searchsorted(chromosomes, chromosomes)
    # Positions must fit the 32 bits that other programs give them.
    widest = 10**9 // int((chromosomes == 0).sum())
    spacing = min(model.spacing or (3000 if model.ld else 10**6), widest)
    gaps = rng.geometric(1 / spacing, count) if model.ld else np.full(count, spacing)
    along = gaps.cumsum()
    positions = along - along[firsts] + gaps[firsts]
    quantiles = rng.random(count)
    segments = starts = along[:0]
    if model.ld:
        along += chromosomes * (LONGEST_TRACT + 1) * SEGMENT
        anchors = rng.integers(ANCHORS, size=count)
        clades = np.unique(along // BLOCK * ANCHORS + anchors, return_inverse=True)[1]
        jittered = rng.random(count)[clades] + rng.normal(0, 0.03, count)
        quantiles = np.abs((jittered + 1) % 2 - 1)
        segments = along // SEGMENT
        starts = anchors * (2**16 // ANCHORS)
    linkage = segments.astype(np.uint32), starts.astype(np.uint16)
    seed = int(rng.integers(2**63))
    generator = Generator(samples, _frequencies(model, quantiles), *linkage, model.missing, seed)
    variants = pl.DataFrame({"CHR": chromosomes + 1, "BP": positions}).select(
        pl.col("CHR").cast(pl.String),
        "BP",
        SNP=pl.format("v{}", pl.int_range(1, count + 1)),
        A1=pl.lit("A"),
        A2=pl.lit("G"),
    )
    return Simulated(generator, variants)
