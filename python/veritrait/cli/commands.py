"""The subcommands."""

from typing import Annotated

import polars as pl
import typer
from typer import Option

import veritrait
from veritrait import Clumping, Columns, Filters, GenotypeFiles, InputError
from veritrait.association.formats import Format
from veritrait.cli.shell import subcommand
from veritrait.io.types import Progress
from veritrait.loci.overlapping import Rule

app = typer.Typer(
    help=veritrait.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

Pheno = Annotated[str, Option(help="A table of traits with an ID column.")]
Covar = Annotated[str | None, Option(help="A table of covariates with an ID column.")]
CovarName = Annotated[str | None, Option(help="The covariates, from --covar or else from --pheno.")]
Fields = Annotated[list[str] | None, Option("--field", help="Name a column, as in P=pval or SNP=marker.")]
Threads = Annotated[int | None, Option(min=1, help="Threads to use; by default, all available.")]
Seed = Annotated[int, Option(min=0, help="The seed of every random choice.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Prefix = Annotated[str, Option(help="The start of each output file's name.")]
Folder = Annotated[str, Option(help="The folder to write to.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"veritrait {veritrait.__version__} ({veritrait._core.SIMD})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _mapping(pairs: list[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(equals for _, equals, _ in split):
        raise InputError("--field takes ROLE=COLUMN, as in --field P=pval")
    return {role.upper(): name for role, _, name in split}


def _text(table: pl.DataFrame, rows: int = 20) -> str:
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=rows,
        tbl_cols=-1,
        tbl_width_chars=200,
        fmt_str_lengths=120,
        float_precision=3,
    ):
        return str(table)


@app.command()
@subcommand
def scan(
    genotypes: GenotypeFiles,
    filters: Filters,
    columns: Columns,
    progress: Progress | None,
    pheno: Pheno,
    out: Prefix,
    pheno_name: Annotated[str | None, Option(help="The traits; by default, all.")] = None,
    covar: Covar = None,
    covar_name: CovarName = None,
    rank_normalise: Annotated[bool, Option("--rank-normalise", help="Scan normal scores of quantitative traits.")] = False,
    format: Annotated[Format, Option(help="The form of the association tables.")] = "tsv",
    threads: Threads = None,
) -> str:
    """Test every variant against every trait, by linear or logistic regression."""
    return _text(veritrait.scan(**locals()))


@app.command()
@subcommand
def clump(
    genotypes: GenotypeFiles,
    clumping: Clumping,
    filters: Filters,
    progress: Progress | None,
    stats: Annotated[str, Option(help="Summary statistics.")],
    out: Annotated[str, Option(help="The TSV file to write.")],
    fields: Fields = None,
    threads: Threads = None,
) -> str:
    """Group significant variants into independent loci."""
    clumps = veritrait.clump(**locals() | {"fields": _mapping(fields)})
    return f"{len(clumps):,} clumps written to {out}"


@app.command()
@subcommand
def overlap(
    genotypes: GenotypeFiles,
    clumping: Clumping,
    filters: Filters,
    progress: Progress | None,
    target_stats: Annotated[str, Option(help="Summary statistics of the target.")],
    proxy_stats: Annotated[str, Option(help="Summary statistics of the proxy.")],
    out: Prefix,
    by: Annotated[Rule, Option(help="Loci overlap if they share a variant, or a base.")] = "members",
    fields: Fields = None,
    threads: Threads = None,
) -> str:
    """Find which loci a target and its proxy have in common."""
    result = veritrait.overlap(**locals() | {"fields": _mapping(fields)})
    return _text(pl.DataFrame([result.summary()]))
