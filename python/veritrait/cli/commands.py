"""The subcommands. Each returns what to print."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl

import veritrait
from veritrait import Clumping, Columns, Filters, GenotypeFiles, InputError
from veritrait.association.formats import Format
from veritrait.cli.parser import Command, Positional
from veritrait.cli.terminal import as_text
from veritrait.imputation.recipe import Preset
from veritrait.io.types import Names, Progress
from veritrait.loci.overlapping import Rule

Pheno = Annotated[str, "A table of traits with an ID column."]
Covar = Annotated[str | None, "A table of covariates with an ID column."]
CovarName = Annotated[Names | None, "The covariates, from --covar or else from --pheno."]
Field = Annotated[list[str] | None, "Names a column of the statistics, as in P=pval."]
Threads = Annotated[int | None, "Threads to use; by default, all available."]
Seed = Annotated[int, "The seed of every random choice."]
Device = Annotated[str, "auto, cpu, cuda or cuda:N."]
ModelName = Annotated[str, Positional("A TOML file, or a preset such as biobank or null.")]
Prefix = Annotated[str, "The start of each output file's name."]
Folder = Annotated[str, "The folder to write to."]


def demo(
    progress: Progress | None,
    out: Folder = "veritrait-demo",
    seed: Seed = 0,
    threads: Threads = None,
) -> str:
    """Simulate a small biobank, study it, and score each analysis against the truth."""
    result = veritrait.demo(**locals())
    return "\n".join(
        [
            "",
            *result.study.summary,
            "",
            as_text(result.scores),
            "",
            f"Report: {Path(out, 'report.html')}",
        ]
    )


def run(
    genotypes: GenotypeFiles,
    clumping: Clumping,
    filters: Filters,
    columns: Columns,
    progress: Progress | None,
    pheno: Pheno,
    target: Annotated[str, "The partly measured trait."],
    out: Folder,
    covar: Covar = None,
    covar_name: CovarName = None,
    inputs: Annotated[Names | None, "The columns that build the proxy; by default, all."] = None,
    exclude_inputs: Annotated[Names | None, "Columns that must not build the proxy."] = None,
    rank_normalise: Annotated[bool, "Study the target's normal scores (the default)."] = True,
    device: Device = "auto",
    seed: Seed = 0,
    threads: Threads = None,
) -> str:
    """Impute a partly measured trait, scan it, and say which loci are real."""
    study = veritrait.run(**locals())
    return "\n".join(["", *study.summary, "", f"Report: {Path(out, 'report.html')}"])


def impute(
    table: Annotated[str, Positional("A table of people by traits.")],
    columns: Columns,
    progress: Progress | None,
    out: Annotated[str, "The table to write: .tsv, .csv, either with .gz, or .parquet."],
    draws: Annotated[int, "Also make this many multiple imputations."] = 0,
    draw_name: Annotated[Names | None, "The traits to draw; by default, all with gaps."] = None,
    model: Annotated[str | None, "Apply this saved model instead of training one."] = None,
    save_model: Annotated[str | None, "Save the model to this safetensors file."] = None,
    preset: Annotated[Preset, "'published' is AutoComplete's recipe."] = "default",
    effort: Annotated[float, "Multiplies the length of training."] = 1.0,
    device: Device = "auto",
    seed: Seed = 0,
    threads: Threads = None,
) -> str:
    """Fill the gaps of a table with a copy-masking autoencoder."""
    quality = veritrait.impute(**locals()).quality.filter(pl.col("N_IMPUTED") > 0)
    return as_text(quality.select("TRAIT", "N_OBSERVED", "N_IMPUTED", "R2", "FLAG"))


def pool(
    scans: Annotated[list[str], Positional("The association tables of one trait's draws.")],
    out: Annotated[str, "The TSV file to write."],
) -> str:
    """Combine the scans of multiple imputations by Rubin's rules."""
    pooled = veritrait.pool(**locals())
    ratio = pooled.select((pl.col("SE") / pl.col("SE_SINGLE")).median()).item()
    return f"Pooled standard errors are {ratio:.2f} times those of a single imputation (median)."


def scan(
    genotypes: GenotypeFiles,
    filters: Filters,
    columns: Columns,
    progress: Progress | None,
    pheno: Pheno,
    out: Prefix,
    pheno_name: Annotated[Names | None, "The traits; by default, all."] = None,
    covar: Covar = None,
    covar_name: CovarName = None,
    rank_normalise: Annotated[bool, "Scan normal scores of quantitative traits."] = False,
    format: Annotated[Format, "The form of the association tables."] = "tsv",
    threads: Threads = None,
) -> str:
    """Test every variant against every trait, by linear or logistic regression."""
    return as_text(veritrait.scan(**locals()))


def clump(
    genotypes: GenotypeFiles,
    clumping: Clumping,
    filters: Filters,
    progress: Progress | None,
    stats: Annotated[str, "Summary statistics."],
    out: Annotated[str, "The TSV file to write."],
    field: Field = None,
    threads: Threads = None,
) -> str:
    """Group significant variants into independent loci."""
    clumps = veritrait.clump(**_with_fields(locals()))
    return f"{len(clumps):,} clumps written to {out}"


def overlap(
    genotypes: GenotypeFiles,
    clumping: Clumping,
    filters: Filters,
    progress: Progress | None,
    target_stats: Annotated[str, "Summary statistics of the target."],
    proxy_stats: Annotated[str, "Summary statistics of the proxy."],
    out: Prefix,
    by: Annotated[Rule, "Loci overlap if they share a variant, or a base."] = "members",
    field: Field = None,
    threads: Threads = None,
) -> str:
    """Find which loci a target and its proxy have in common."""
    return as_text(pl.DataFrame([veritrait.overlap(**_with_fields(locals())).summary()]))


def simulate(
    model: ModelName,
    genotypes: GenotypeFiles,
    progress: Progress | None,
    out: Prefix,
    samples: Annotated[int | None, "Overrides the model's."] = None,
    variants: Annotated[int | None, "Overrides the model's."] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> str:
    """Simulate a cohort from a causal model, on your own genotypes if you give any."""
    given: dict[str, Any] = locals() | {
        "genotypes": None if genotypes == GenotypeFiles() else genotypes
    }
    return as_text(veritrait.simulate(**given).truth.traits)


def experiment(
    name: Annotated[
        str,
        Positional(
            "direction, recovery, sharing, decoupling, sibling, correction, imputers, or a TOML "
            "file."
        ),
    ],
    progress: Progress | None,
    out: Folder,
    replicates: Annotated[int | None, "Overrides the experiment's."] = None,
    table: Annotated[str | None, "For imputers: the table to compare them on."] = None,
    methods: Annotated[
        Names | None, "For imputers: any of published, mean, softimpute, knn, mice and missforest."
    ] = None,
    rows: Annotated[int | None, "For imputers: use only this many random rows."] = None,
    device: Device = "auto",
    seed: Seed = 0,
    threads: Threads = None,
) -> str:
    """Run a grid of simulations, or compare imputers, and draw the figure."""
    results = veritrait.experiment(**locals()).results
    return f"{len(results):,} rows in {Path(out, 'results.tsv')}; figure: {Path(out, 'figure.png')}"


def plan(
    model: ModelName,
    target: Annotated[str, "The partly measured trait."] = "P",
    inputs: Annotated[Names | None, "The proxy's inputs; by default, every other trait."] = None,
    labelled: Annotated[float | None, "The share of people who have the target."] = None,
    samples: Annotated[int | None, "Overrides the model's."] = None,
    variants: Annotated[int | None, "Overrides the model's."] = None,
    alpha: Annotated[float | None, "The significance level; by default, 0.05 / variants."] = None,
    out: Annotated[str | None, "A TSV file to write."] = None,
    seed: Seed = 0,
) -> str:
    """Give the expected TPR, FDR and effective N of a design, from theory."""
    return as_text(veritrait.plan(**locals()))


def _with_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Turns the repeated --field into the mapping that the functions take."""
    pairs = [pair.partition("=") for pair in given["field"] or ()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("--field takes ROLE=COLUMN, as in --field P=pval")
    others = {name: value for name, value in given.items() if name != "field"}
    return others | {"fields": {role.upper(): name for role, _, name in pairs}}


COMMANDS: list[Command] = [
    demo,
    run,
    impute,
    scan,
    clump,
    overlap,
    pool,
    simulate,
    experiment,
    plan,
]
