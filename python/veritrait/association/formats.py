"""Association tables on disk, written a batch at a time."""

import glob
import io
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.chromosomes import HUMAN, ChromosomeSet
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.io.writers import with_p, write_tsv
from veritrait.runtime import log

Format = Literal["tsv", "parquet", "plink2", "gwas-ssf"]

ROW_GROUP = 250_000
PLINK_ERRORS = {
    ".": ".",
    "firth": ".",
    "monomorphic": "CONST_OMITTED_ALLELE",
    "collinear": "CORR_TOO_HIGH",
    "too_few_samples": "SAMPLE_CT<=PREDICTOR_CT",
    "constant_trait": "INVALID_RESULT",
    "not_converged": "FIRTH_CONVERGE_FAIL",
}
SSF_CHROMOSOMES = {"X": "23", "XY": "23", "Y": "24", "MT": "25"} | {
    str(number): str(number) for number in range(1, 23)
}


def check_format(format: str, chr_set: ChromosomeSet | None = None) -> None:
    if format == "gwas-ssf" and chr_set not in (None, HUMAN):
        raise InputError("GWAS-SSF has only human chromosomes; choose another --format")
    if format not in get_args(Format):
        raise InputError(f"--format {format!r} is not one of {', '.join(get_args(Format))}")


def suffix_of(format: Format, binary: bool) -> str:
    glm = "glm.logistic.hybrid" if binary else "glm.linear"
    return {"plink2": glm, "gwas-ssf": "ssf.tsv"}.get(format, format)


@dataclass(frozen=True)
class TableWriter:
    """One trait's file. It is opened for each batch, as thousands of traits may be written."""

    path: Path
    format: Format
    binary: bool
    threads: int = 1

    def append(self, table: pl.DataFrame, first_variant: int, sites: bytes | None = None) -> None:
        """`sites` may give the `shared_sites` of the table's variants."""
        if self.format == "parquet":
            # Parquet cannot be appended to, so batches wait as files of their own.
            piece = f"{self.path}.{first_variant:012}"
            table.write_parquet(piece, compression="uncompressed", statistics=False)
            return
        if self.format == "tsv":
            with self.path.open("ab") as file:
                if not file.tell():
                    file.write("\t".join(table.columns).encode() + b"\n")
            cells = [sites, *_cells(table.drop(VARIANT_SCHEMA))] if sites else _cells(table)
            _core.append_rows(self.path, cells, len(table), self.threads)
            return
        table = _as_plink2(table, self.binary) if self.format == "plink2" else _as_ssf(table)
        with self.path.open("ab") as file:
            null = "#NA" if self.format == "gwas-ssf" else "NA"
            write_tsv(table, file, header=not file.tell(), null=null)

    def finish(self) -> None:
        if self.format == "parquet":
            pieces = self.path.parent.glob(f"{glob.escape(self.path.name)}.{'[0-9]' * 12}")
            join_parquet(sorted(pieces), self.path)


def shared_sites(variants: pl.DataFrame, format: Format) -> bytes | None:
    """The start of each row, made once for all the traits that have these variants."""
    return _as_lines(variants) if format == "tsv" else None


def _as_lines(table: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    write_tsv(table, text, header=False)
    return text.getvalue()


def _cells(table: pl.DataFrame) -> list[Any]:
    """The columns as `_core.append_rows` takes them. polars writes all but the statistics."""

    def is_statistic(column: pl.Series) -> bool:
        return column.dtype == pl.Float64 or (column.dtype == pl.UInt32 and not column.has_nulls())

    cells: list[Any] = []
    for are_statistics, run in itertools.groupby(table, is_statistic):
        columns = list(run)
        if are_statistics:
            for column in columns:
                values = column.to_numpy()
                cells.append((values, table["LOG10P"].to_numpy()) if column.name == "P" else values)
        elif [x.name for x in columns] == ["STATUS"] and columns[0].eq_missing(".").all():
            # For a short batch, polars' writer takes as long to start as the rest does to finish.
            cells.append(b".\n" * len(table))
        else:
            cells.append(_as_lines(pl.DataFrame(columns)))
    return cells


def join_parquet(paths: list[Path], destination: Path) -> None:
    """The same rows give the same bytes, however they were split among `paths`."""
    pl.scan_parquet(paths, glob=False).sink_parquet(destination, row_group_size=ROW_GROUP)


def _as_plink2(table: pl.DataFrame, binary: bool) -> pl.DataFrame:
    beta = pl.col("BETA")
    table = with_p(table.with_columns(OR=beta.exp(), STAT=beta / pl.col("SE")))
    firth = pl.when(pl.col("STATUS") == "firth").then(pl.lit("Y")).otherwise(pl.lit("N"))
    logistic = {"OR": "OR", "LOG(OR)_SE": "SE", "Z_STAT": "STAT"}
    linear = {"BETA": "BETA", "SE": "SE", "T_STAT": "STAT"}
    columns: dict[str, str | pl.Expr] = {
        **{"#CHROM": "CHR", "POS": "BP", "ID": "SNP", "REF": "A2", "ALT": "A1", "A1": "A1"},
        "A1_FREQ": "EAF",
        **({"MACH_R2": "INFO"} if "INFO" in table.columns else {}),
        **({"FIRTH?": firth} if binary else {}),
        "TEST": pl.lit("ADD"),
        "OBS_CT": "N",
        **(logistic if binary else linear),
        "P": "P",
        "ERRCODE": pl.col("STATUS").replace_strict(PLINK_ERRORS),
    }
    return table.select(**columns)


def _as_ssf(table: pl.DataFrame) -> pl.DataFrame:
    """The GWAS Catalog takes only results, on a human chromosome, for alleles of bases."""
    fitted = table.drop_nulls(["BETA", "SE", "EAF", "P"]).with_columns(
        pl.col("CHR").replace_strict(SSF_CHROMOSOMES, default=None),
        pl.col("A1", "A2").str.to_uppercase(),
    )
    bases = pl.col("A1", "A2").str.contains("^[ACGT]+$")
    table = with_p(fitted.filter(pl.col("CHR").is_not_null(), pl.col("BP") > 0, bases))
    reason = "rows whose chromosome, position or alleles GWAS-SSF does not allow"
    log.tally("dropped", reason, len(fitted) - len(table))
    return table.select(
        chromosome="CHR",
        base_pair_location="BP",
        effect_allele="A1",
        other_allele="A2",
        beta="BETA",
        standard_error="SE",
        effect_allele_frequency="EAF",
        p_value="P",
        rsid=pl.when(pl.col("SNP").str.contains(r"^rs\d+$")).then("SNP"),
        variant_id=pl.concat_str("CHR", "BP", "A2", "A1", separator="_"),
        n="N",
        **({"info": pl.col("INFO").clip(0, 1)} if "INFO" in table.columns else {}),
    )
