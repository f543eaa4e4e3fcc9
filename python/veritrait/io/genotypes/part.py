"""Open genotypes: a source of blocks with its variant and sample tables."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices, Names
from veritrait.io.chromosomes import ChromosomeSet, guess_set, parse_set, spellings
from veritrait.io.genotypes.variants import VARIANT_SCHEMA, VariantTable
from veritrait.io.ids import WITHDRAWN, check_unique

MALE = 1
FEMALE = 2
SEXES = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}


@dataclass(frozen=True)
class Part:
    """One genotype file."""

    source: _core.Source
    variants: VariantTable
    samples: pl.DataFrame
    """IID, SEX (1 male, 2 female, 0 unknown), FOUNDER, WITHDRAWN, and FID if the file has it."""
    paths: tuple[Path, ...] = ()
    contents: object = None
    """If there are no files: the array or the generator, for a `digest`."""
    chr_set: ChromosomeSet | None = None
    """If its header declares one."""
    has_haploid: Flags | None = None
    """For each variant of a VCF, whether some genotype is written as haploid."""


class Genotypes:
    """One or more genotype files that are open for any number of analyses."""

    def __init__(
        self,
        parts: Sequence[Part],
        reopen: Callable[[], Genotypes],
        chr_set: ChromosomeSet | None = None,
    ) -> None:
        self._reopen = reopen
        written = [name for part in parts for name in part.variants.chromosomes]
        self.chr_set = chr_set or guess_set(written)
        """None if nothing shows a species other than humans."""
        if self.chr_set:
            self.chr_set.check(written)
        names = spellings(written, self.chr_set)
        self.parts = [replace(part, variants=part.variants.renamed(names)) for part in parts]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens them for itself."""
        return operator.call, (self._reopen,)

    @property
    def variants(self) -> pl.DataFrame:
        """CHR, BP, SNP, A1 (the counted allele, ALT) and A2."""
        return pl.concat(page for part in self.parts for page in part.variants.pages())

    @property
    def samples(self) -> pl.DataFrame:
        """The samples of the first file."""
        return self.parts[0].samples

    def read(self, variants: ArrayLike | None = None) -> Floats:
        """Counts of A1 from 0 to 2, samples by variants, with NaN where missing."""
        rows = np.arange(sum(len(part.variants) for part in self.parts))
        rows = rows if variants is None else rows[np.atleast_1d(variants)]
        values = np.empty((len(rows), len(self.samples)))
        for source, inside, local in self.split(rows):
            values[inside] = source.read(local, _core.available_threads())
        return values.T

    def split(self, rows: Indices) -> Iterator[tuple[_core.Source, Flags, NDArray[np.uint32]]]:
        """Each source that holds some of `rows` of `variants`: which, and their rows in it."""
        start = 0
        for part in self.parts:
            inside = (rows >= start) & (rows < start + len(part.variants))
            if inside.any():
                if not part.samples["IID"].equals(self.samples["IID"]):
                    raise InputError("these files have different samples; open them one by one")
                yield part.source, inside, (rows[inside] - start).astype(np.uint32)
            start += len(part.variants)


def sex_codes(cells: pl.Series) -> pl.Series:
    """0 where it is unknown. A column with gaps is often saved as floats."""
    text = cells.cast(pl.String)
    spellings = text.drop_nulls().unique()
    codes = [SEXES.get(spelling.removesuffix(".0").lower(), 0) for spelling in spellings]
    return text.replace_strict(spellings, codes, default=0, return_dtype=pl.Int8)


def sample_table(columns: pl.DataFrame, label: str) -> pl.DataFrame:
    """From text columns: IID, and any of FID, SEX, PAT and MAT."""
    if not 0 < len(columns) <= _core.MAX_SAMPLES:
        raise InputError(
            f"{label}: {len(columns):,} samples; 1 to {_core.MAX_SAMPLES:,} are needed"
        )
    if nameless := columns["IID"].null_count():
        raise InputError(f"{label}: {nameless:,} samples have no ID")
    given = set(columns.columns)
    parents = [pl.col(name).fill_null("0").is_in(["0", "0.0"]) for name in given & {"PAT", "MAT"}]
    samples = columns.select(
        *(name for name in ("FID", "IID") if name in given),
        SEX=sex_codes(columns["SEX"]) if "SEX" in given else pl.lit(0, pl.Int8),
        FOUNDER=pl.all_horizontal(pl.lit(True), *parents),
        WITHDRAWN=WITHDRAWN,
    )
    check_unique(samples.filter(~pl.col("WITHDRAWN")), label)
    return samples


def from_array(
    values: NDArray[Any],
    *,
    samples: Sequence[str] | pl.DataFrame | None = None,
    variants: pl.DataFrame | None = None,
    chr_set: Names | int = (),
) -> Genotypes:
    """Genotypes held in memory.

    Args:
        values: Samples by variants, from 0 to 2. NaN, or a negative integer, is missing.
        samples: IDs, or a frame with IID and optionally FID and SEX. By default "0", "1", ...
        variants: Any of CHR, BP, SNP, A1 and A2. By default 1 kb apart on chromosome 1.
        chr_set: For another species than humans, as in PLINK: 26, or "26 no-xy".
    """
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError("a genotype array must hold numbers, samples by variants")
    people, sites = values.shape
    if not isinstance(samples, pl.DataFrame):
        samples = pl.DataFrame({"IID": range(people) if samples is None else list(samples)})
    if len(samples) != people or (variants is not None and len(variants) != sites):
        raise InputError(
            f"the array is {people:,} samples by {sites:,} variants; its tables differ"
        )
    number = pl.int_range(1, sites + 1)
    table = pl.select(CHR=pl.lit("1"), BP=number * 1000, SNP=pl.format("v{}", number))
    table = table.with_columns(A1=pl.lit("ALT"), A2=pl.lit("REF"))
    table = table if variants is None else table.with_columns(variants.get_columns())
    dosages = values.dtype.kind == "f"

    def read(rows: NDArray[np.uint32]) -> NDArray[Any]:
        block = values.T[rows]
        if not dosages and block.dtype != np.int8:
            block = np.where(block < 0, -1, np.minimum(block, 3).astype(np.int8))
        return np.ascontiguousarray(block, np.float64 if dosages else np.int8)

    source = _core.Source.callback(read, people, sites, dosages)
    table = table.select(VARIANT_SCHEMA.names()).cast(VARIANT_SCHEMA)
    sample_rows = sample_table(samples.cast(pl.String), "samples")
    part = Part(source, VariantTable([table]), sample_rows, contents=values)
    reopen = partial(from_array, values, samples=samples, variants=variants, chr_set=chr_set)
    return Genotypes([part], reopen, parse_set(chr_set))
