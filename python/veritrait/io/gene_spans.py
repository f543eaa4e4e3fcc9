"""Where genes are: from GTF, GFF3, BED or a table."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard
from urllib.parse import unquote

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, TableLike
from veritrait.io.chromosomes import ChromosomeSet, standardise
from veritrait.io.delimited import HEAD_LINES, is_number
from veritrait.io.tables import PARQUET, SHEETS, Table
from veritrait.io.text import chunks, require_file

SPAN = ["CHR", "START", "END", "GENE"]
BED = [*SPAN, "SCORE", "STRAND"]
FEATURES = ["CHR", "SOURCE", "TYPE", "START", "END", "SCORE", "STRAND", "PHASE", "ATTRIBUTES"]
FEATURE_LINE = re.compile(rb"(?:[^\t]*\t){3}[^\t]+\t[^\t]+\t[^\t]*\t[-+.?]\t[^\t]*\t[^\t]*[ =]")
GENE = pl.col("TYPE").str.contains(r"(?i)(^|_|pseudo)gene$")
LEVELS = [GENE, pl.col("TYPE").is_in(["transcript", "mRNA"]), pl.col("TYPE").is_in(["exon", "CDS"])]
"""Genes are taken from the first kind of row that the file has."""
NAMES = ["gene_name", "gene", "Name", "gene_id", "ID", "Parent"]
BIOTYPES = ["gene_type", "gene_biotype", "biotype"]
HUMAN_ACCESSIONS = {f"NC_{number:06}": str(number) for number in range(1, 23)}
HUMAN_ACCESSIONS |= {"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"}


@dataclass(frozen=True)
class GeneFile:
    label: str
    genes: pl.DataFrame
    """CHR, START and END (from 1, inclusive), GENE, STRAND and CODING, in order of position."""
    header: str = ""
    lengths: dict[str, int] = field(default_factory=dict)
    """Of the chromosomes, where the file states them."""


def _is_text(source: TableLike) -> TypeGuard[FilePath]:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and Path(str(source)).suffix.lower() not in PARQUET | SHEETS


def read_genes(source: TableLike, chr_set: ChromosomeSet | None = None) -> GeneFile:
    if _is_text(source):
        path = Path(source)
        if path.suffix == ".bed" and path.with_suffix(".bim").exists():
            raise InputError(f"{path} holds PLINK's genotypes; --genes takes GTF, GFF3 or BED")
        if features := _read_features(path, chr_set):
            return features
        require_file(path, "a BED file or a table of genes")
    return _read_table(source, chr_set)


def _read_table(source: TableLike, chr_set: ChromosomeSet | None) -> GeneFile:
    def is_first(row: Sequence[str]) -> bool:
        return {*SPAN} <= {*row} or (len(row) > 2 and all(map(is_number, row[1:3])))

    def naming(rows: list[list[str]], at: int) -> tuple[list[str], int]:
        if {*SPAN} <= {*rows[at]}:
            return rows[at], at + 1
        return [*BED, *map(str, range(len(rows[at])))][: len(rows[at])], at

    table = Table(source, label="the genes", is_header=is_first, names=naming)
    if not {*SPAN} <= {*table.names}:
        raise InputError(
            f"{table.label} is not a file of genes; give GTF, GFF3, BED with a name in its fourth "
            "column, or a table with the columns CHR, START, END and GENE"
        )
    words = [name for name in ("CHR", "GENE", "STRAND") if name in table.names]
    cells = table.read([*words, "START", "END"], text=words)
    # BED, which has no header, counts from 0.
    is_bed = _is_text(source) and "START" not in table.preamble
    spans = cells.with_columns(
        START=table.positions(cells["START"]) + int(is_bed),
        END=table.positions(cells["END"]),
        STRAND="STRAND" if "STRAND" in words else pl.lit(None, pl.String),
        CODING=True,
    )
    return GeneFile(table.label, _genes(spans, table.label, chr_set), table.preamble)


def _read_features(path: Path, chr_set: ChromosomeSet | None) -> GeneFile | None:
    """None if the file is neither GTF nor GFF3."""
    header = None
    regions = []
    found: list[pl.DataFrame] = []
    level = len(LEVELS) - 1
    for chunk in chunks(path):
        if header is None:
            header = b"".join(re.findall(rb"(?m)^#.*\n", chunk[: 2**20])).decode(errors="replace")
            lines = (line for line in io.BytesIO(chunk) if not line.startswith(b"#"))
            if not any(FEATURE_LINE.match(next(lines, b"")) for _ in range(HEAD_LINES)):
                return None
        rows, sequences, _ = chunk.partition(b"##FASTA")
        features = _features(rows + b"\n", path)
        regions.append(features.filter(pl.col("ATTRIBUTES").str.contains("genome=chromosome")))
        best = next((at for at in range(level) if len(features.filter(LEVELS[at]))), level)
        found = found if best == level else []
        level = best
        found.append(_described(features.filter(LEVELS[level])))
        if sequences:
            break
    if header is None:
        return None
    spans = _with_positions(pl.concat(found), path)
    if level:
        # Introns separate the rows of one transcript.
        spans = spans.group_by("CHR", "GENE", "TRANSCRIPT", "STRAND").agg(
            pl.min("START"), pl.max("END"), pl.col("CODING").any()
        )
    # RefSeq names each chromosome by an accession, and says which it is in a row of its own.
    wholes = _with_positions(pl.concat(regions), path)
    names = dict(wholes.select("CHR", _attribute(["chromosome"])).drop_nulls().rows())
    human = pl.col("CHR").str.head(9).replace_strict(HUMAN_ACCESSIONS, default=pl.col("CHR"))
    renamed = pl.col("CHR").replace_strict(names, default=human) if names else human
    stated = re.findall(r"(?m)^##sequence-region\s+(\S+)\s+1\s+(\d{1,15})\b", header)
    ends = [(name, int(end)) for name, end in stated] + wholes.select("CHR", "END").rows()
    lengths = pl.DataFrame(ends, {"CHR": pl.String, "END": pl.Int64}, orient="row")
    chromosomes = standardise(lengths.select(renamed).to_series(), chr_set)
    genes = _genes(spans.with_columns(renamed), str(path), chr_set)
    return GeneFile(str(path), genes, header, dict(zip(chromosomes, lengths["END"], strict=True)))


def _features(rows: bytes, path: Path) -> pl.DataFrame:
    lines = pl.Series("LINE", rows.decode().split("\n"))
    lines = lines.filter(~lines.str.contains(r"^\s*(#|track |browser |$)"))
    features = lines.str.split_exact("\t", len(FEATURES) - 1).struct.rename_fields(FEATURES)
    table = features.struct.unnest()
    if len(short := lines.filter(table["ATTRIBUTES"].is_null())):
        raise InputError(
            f"{path}: the row {short[0][:60]!r} lacks the 9 tab-separated columns of GTF and "
            "GFF3; is the file truncated?"
        )
    return table


def _attribute(keys: list[str]) -> pl.Expr:
    """The first of these that a row has, as GTF or GFF3 writes it."""
    patterns = (rf'(?:^|;)\s*{key}[ =]+"?([^";]+)' for key in keys)
    return pl.coalesce(map(pl.col("ATTRIBUTES").str.extract, patterns)).str.strip_chars()


def _described(features: pl.DataFrame) -> pl.DataFrame:
    biotype = pl.coalesce(_attribute(BIOTYPES), "TYPE")
    return features.select(
        *("CHR", "START", "END", "STRAND"),
        GENE=_attribute(NAMES).str.strip_prefix("gene:"),
        TRANSCRIPT=_attribute(["transcript_id", "Parent", "ID"]),
        CODING=biotype.str.contains("^(protein_coding|mRNA|CDS)"),
    )


def _with_positions(features: pl.DataFrame, path: Path) -> pl.DataFrame:
    for name in ("START", "END"):
        positions = features[name].str.strip_chars().cast(pl.Float64, strict=False)
        positions = positions.cast(pl.Int64, strict=False)
        if len(text := features[name].filter(positions.is_null())):
            raise InputError(f"{path}: {text[0]!r} is not a position; correct it")
        features = features.with_columns(positions)
    return features


def _genes(spans: pl.DataFrame, label: str, chr_set: ChromosomeSet | None) -> pl.DataFrame:
    """Joins the rows of one name that overlap, as a gene's transcripts do."""
    spans = spans.drop_nulls(SPAN).filter(pl.col("GENE") != ".")
    if spans.is_empty():
        raise InputError(f"{label} names no gene; give GTF, GFF3, or BED with a fourth column")
    if len(backwards := spans.filter(pl.col("END") < pl.col("START") - 1)):
        raise InputError(f"{label}: {backwards['GENE'][0]!r} ends before it starts; correct it")
    escaped = spans["GENE"].filter(spans["GENE"].str.contains("%"))
    spans = spans.with_columns(
        pl.col("GENE").replace({name: unquote(name) for name in escaped}),
        CHR=standardise(spans["CHR"], chr_set),
        STRAND=pl.when(pl.col("STRAND").is_in(["+", "-"])).then("STRAND"),
        CODING=pl.col("CODING") | ~pl.col("CODING").any(),
    )
    is_apart = (pl.col("START") > pl.col("END").cum_max().shift()).fill_null(True)
    copies = spans.sort("START").with_columns(COPY=is_apart.cum_sum().over("CHR", "GENE"))
    genes = copies.group_by("CHR", "GENE", "COPY").agg(
        pl.min("START"), pl.max("END"), pl.first("STRAND"), pl.col("CODING").any()
    )
    return genes.select(*SPAN, "STRAND", "CODING").sort(SPAN)
