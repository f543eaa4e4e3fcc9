"""BGEN files, with their .sample files and .bgi indexes."""

import io
import itertools
from contextlib import closing
from pathlib import Path

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.genotypes.part import Part, sample_table
from veritrait.io.genotypes.variants import parse_variants
from veritrait.io.ids import WITHDRAWN
from veritrait.io.tables import Table
from veritrait.runtime import log

INDEX_ROWS = """
    SELECT CAST(
        file_start_position || '\t' || size_in_bytes || '\t' || number_of_alleles || '\t'
        || position || '\t' || chromosome || '\t' || rsid || '\t'
        || allele1 || '\t' || ifnull(allele2, '') || '\n' AS BLOB
    ) FROM Variant
"""


def open_bgen(path: Path, sample: Path | None, ref_last: bool, chromosome: str | None) -> Part:
    """`chromosome` is for variants whose own is blank."""
    index = Path(f"{path}.bgi")
    listed = _read_index(index) if index.exists() else None
    source, text, ids, is_indexed = _core.Source.bgen(path, listed, chromosome, ref_last)
    variants = parse_variants(text)
    if is_indexed:
        variants.find_ids = source.ids
    elif listed is not None:
        log.note(f"{index} does not fit {path}, so the whole variant table is read.")
    companion = path.with_suffix(".sample")
    if sample is None and companion.exists():
        columns = _named_as(ids, _read_sample(companion))
        sample = None if columns is None else companion
    else:
        columns = _read_sample(sample) if sample else None
    if columns is None:
        if not ids:
            raise InputError(f"{path} holds no sample IDs; give its .sample file with --sample")
        columns = pl.DataFrame({"IID": ids})
    if len(columns) != source.samples:
        raise InputError(
            f"{sample} lists {len(columns):,} samples but {path} has {source.samples:,}; "
            "each BGEN file needs its own .sample file"
        )
    if ids and columns["IID"].to_list() != ids and set(columns["IID"]) == set(ids):
        raise InputError(f"{sample} lists the samples of {path} in another order; leave it out")
    samples = sample_table(columns, str(sample or path))
    return Part(source, variants, samples, (path, sample) if sample else (path,))


def _named_as(ids: list[str], columns: pl.DataFrame) -> pl.DataFrame | None:
    """A .sample file's columns, if it lists the people of these IDs, some perhaps as withdrawn."""
    if not ids:
        return columns
    if len(ids) == len(columns):
        embedded = pl.lit(pl.Series(ids))
        pasted = pl.format("{}_{}", "FID", "IID") if "FID" in columns else pl.col("IID")
        if columns.select((WITHDRAWN | (pl.col("IID") == embedded)).all()).item():
            return columns
        if columns.select((WITHDRAWN | (pasted == embedded)).all()).item():
            return columns.with_columns(
                IID=pl.when(WITHDRAWN).then("IID").otherwise(embedded)
            ).drop("FID")
    return None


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


def _read_index(index: Path) -> bytes:
    """A line for each variant, or none if this is no index."""
    import sqlite3

    log.read(index)
    text = io.BytesIO()
    try:
        with closing(sqlite3.connect(f"{index.resolve().as_uri()}?immutable=1", uri=True)) as db:
            text.writelines(itertools.chain.from_iterable(db.execute(INDEX_ROWS)))
    except sqlite3.Error, TypeError:
        return b""
    return text.getvalue()
