"""PLINK 1 file sets, and the sample and variant tables of PLINK 2."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.io.genotypes.part import Part, sample_table
from veritrait.io.genotypes.simulated import SUFFIX, load_generator
from veritrait.io.genotypes.variants import VARIANT_SCHEMA, VariantTable
from veritrait.io.tables import Table

FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO"]
BIM = ["CHR", "SNP", "CM", "BP", "A1", "A2"]


def open_bed(prefix: str) -> Part:
    bed, bim, fam = (Path(f"{prefix}.{suffix}") for suffix in ("bed", "bim", "fam"))
    generator = Path(f"{prefix}.{SUFFIX}")
    main = generator if generator.exists() and not bed.exists() else bed
    main.stat()
    samples = read_samples(Table(fam, names=FAM))
    names = {name: name for name in VARIANT_SCHEMA}
    variants = VariantTable(read_variants(Table(bim, names=BIM), names))
    load = _core.Source.bed if main == bed else load_generator
    return Part(load(main, len(samples), len(variants)), variants, samples, (main, bim, fam))


def read_samples(table: Table) -> pl.DataFrame:
    roles = {name: name.lstrip("#").upper() for name in table.names}
    roles = {name: role for name, role in roles.items() if role in FAM[:5]}
    if "IID" not in roles.values():
        raise InputError(f"{table.label}: no IID column")
    return sample_table(table.read(list(roles), text=roles).rename(roles), table.label)


def read_variants(table: Table, names: dict[str, str]) -> Iterator[pl.DataFrame]:
    """`names` gives the table's name for each of CHR, BP, SNP, A1 and A2."""
    if absent := [name for name in names.values() if name not in table.names]:
        raise InputError(f"{table.label}: no {absent[0]} column")
    text = [name for role, name in names.items() if role != "BP"]
    for cells in table.batches(list(names.values()), text=text):
        cells = cells.with_columns(table.positions(cells[names["BP"]]).fill_null(0)).fill_null(".")
        yield cells.select(pl.col(names[role]).alias(role) for role in VARIANT_SCHEMA)


def read_centimorgans(bim: Path) -> Floats:
    table = Table(bim, names=BIM)
    return table.strict_numbers(table.read(["CM"]).to_series()).fill_null(0).to_numpy()
