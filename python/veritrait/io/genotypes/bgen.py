"""BGEN files, with their .sample files and .bgi indexes."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.chromosomes import standardise
from veritrait.io.genotypes.part import Part, sample_table
from veritrait.io.genotypes.variants import parse_variants
from veritrait.io.tables import Table
from veritrait.runtime import log

type Region = Callable[[pl.DataFrame], pl.Series]
"""Flags the wanted rows of a table of CHR, BP and SNP."""


def open_bgen(path: Path, sample: Path | None, ref_last: bool, region: Region | None) -> Part:
    index = Path(f"{path}.bgi")
    offsets = _indexed(path, index, region) if region and index.exists() else None
    source, variants, ids = _core.Source.bgen(path, offsets, ref_last)
    companion = path.with_suffix(".sample")
    if sample is None and companion.exists():
        listed = _read_sample(companion)["IID"].to_list()
        sample = companion if not ids or listed == ids else None
    if sample is None and not ids:
        raise InputError(f"{path} holds no sample IDs; give its .sample file with --sample")
    columns = _read_sample(sample) if sample else pl.DataFrame({"IID": ids})
    if len(columns) != source.samples:
        raise InputError(
            f"{sample} lists {len(columns):,} samples but {path} has {source.samples:,}; "
            "each BGEN file needs its own .sample file"
        )
    if ids and columns["IID"].to_list() != ids and set(columns["IID"]) == set(ids):
        raise InputError(f"{sample} lists the samples of {path} in another order; leave it out")
    samples = sample_table(columns, str(sample or path))
    return Part(source, parse_variants(variants), samples, (path, sample) if sample else (path,))


def _read_sample(path: Path) -> pl.DataFrame:
    table = Table(path, is_header=lambda row: row[0].upper().startswith("ID"))
    names = {name.lower(): name for name in table.names}
    roles = ["FID", "IID"] if list(names)[1:2] == ["id_2"] else ["IID"]
    chosen = dict(zip(table.names, roles, strict=False))
    chosen |= {names["sex"]: "SEX"} if "sex" in names else {}
    cells = table.read(list(chosen), text=chosen).rename(chosen)
    if cells.is_empty() or cells.item(0, 0) != "0":
        raise InputError(
            f"{path}: not a .sample file: it needs a header and a line of types that starts with 0"
        )
    return cells[1:]


def _indexed(path: Path, index: Path, region: Region) -> list[int] | None:
    """Where the wanted variants start, or None if the index is not of this file."""
    import sqlite3

    schema = pl.Schema({"CHR": str, "BP": int, "SNP": str, "START": int, "SIZE": int})
    query = "SELECT chromosome, position, rsid, file_start_position, size_in_bytes FROM Variant"
    try:
        with closing(sqlite3.connect(f"{index.resolve().as_uri()}?immutable=1", uri=True)) as db:
            table = pl.DataFrame(db.execute(query).fetchall(), schema, orient="row")
    except sqlite3.Error:
        table = pl.DataFrame(schema=schema)
    if (table["START"] + table["SIZE"]).max() != path.stat().st_size:
        log.note(f"{index} does not fit {path}, so the whole variant table is read.")
        return None
    table = table.with_columns(standardise(table["CHR"]))
    # Where a variant has no rsid, its other ID is in the file but not in the index.
    return table.filter(region(table) | table["SNP"].is_in(["", "."]))["START"].sort().to_list()
