"""PLINK 1 file sets, and the sample and variant tables of PLINK 2."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.io.chromosomes import ChromosomeSet, declared_set
from veritrait.io.genotypes.part import Part, sample_table
from veritrait.io.genotypes.simulated import SUFFIX, load_generator
from veritrait.io.genotypes.variants import VariantTable
from veritrait.io.tables import Table

FAM = ["FID", "IID", "PAT", "MAT", "SEX"]
BIM = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
PVAR = {"CHR": "#CHROM", "BP": "POS", "SNP": "ID", "A1": "ALT", "A2": "REF"}


def open_bed(prefix: str) -> Part:
    bed, bim, fam = (Path(f"{prefix}.{suffix}") for suffix in ("bed", "bim", "fam"))
    generator = Path(f"{prefix}.{SUFFIX}")
    main = generator if generator.exists() and not bed.exists() else bed
    main.stat()
    samples = read_samples(fam)
    table, chr_set = open_variants(bim)
    variants = VariantTable(read_variants(table))
    load = _core.Source.bed if main == bed else load_generator
    return Part(
        load(main, len(samples), len(variants)),
        variants,
        samples,
        (main, bim, fam),
        chr_set=chr_set,
    )


def _start(path: Path) -> tuple[list[str], list[str]]:
    """The lines that start with #, and the words of the line after them."""
    comments = []
    # `Table` reads the file next, and explains whatever is wrong with it.
    with (
        suppress(Exception),
        xopen(path, threads=0, encoding="utf-8-sig", errors="replace") as file,
    ):
        for line in map(str.strip, file):
            if line.startswith("#"):
                comments.append(line)
            elif line:
                return comments, line.split("\t" if line.count("\t") >= len(FAM) - 1 else None)
    return comments, []


def _padded(names: list[str], width: int) -> list[str]:
    return [*names, *(f"column {at + 1}" for at in range(len(names), width))]


def read_samples(path: Path) -> pl.DataFrame:
    """A .fam or .psam file. As in PLINK 2, a header and not the suffix says which it is."""

    def is_header(row: Sequence[str]) -> bool:
        return bool(row) and row[0].lstrip("#").upper() in FAM[:2]

    comments, words = _start(path)
    if is_header(words) or any(is_header(line.split()) for line in comments):
        table = Table(path, is_header=is_header)
    else:
        table = Table(path, names=_padded(FAM, len(words)))
    roles = {name: name.lstrip("#").upper() for name in table.names}
    roles = {name: role for name, role in roles.items() if role in FAM}
    if "IID" not in roles.values():
        raise InputError(f"{table.label}: no IID column")
    return sample_table(table.read(list(roles), text=roles).rename(roles), table.label)


def open_variants(path: Path) -> tuple[Table, ChromosomeSet | None]:
    """A .bim or .pvar file, with the columns of a .pvar, and the species that it declares."""
    comments, words = _start(path)
    if any(line.startswith(BIM[0]) for line in comments):
        table = Table(path, is_header=lambda row: row[0] == BIM[0])
    elif len(words) == len(PVAR):
        table = Table(path, names=[name for name in BIM if name != "CM"])
    else:
        table = Table(path, names=_padded(BIM, len(words)))
    return table, declared_set("\n".join(comments))


def read_variants(table: Table) -> Iterator[pl.DataFrame]:
    if absent := [name for name in PVAR.values() if name not in table.names]:
        raise InputError(f"{table.label}: no {absent[0]} column")
    for cells in table.batches(list(PVAR.values()), text=set(PVAR.values()) - {"POS"}):
        cells = cells.with_columns(table.positions(cells["POS"]).fill_null(0)).fill_null(".")
        yield cells.select(**PVAR)


def read_centimorgans(bim: Path) -> Floats:
    """Empty if the file has no such column."""
    table, _ = open_variants(bim)
    if "CM" not in table.names:
        return np.empty(0)
    return table.strict_numbers(table.read(["CM"]).to_series()).fill_null(0).to_numpy()
