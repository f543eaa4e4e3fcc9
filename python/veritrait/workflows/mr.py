"""`mr`: Mendelian randomisation from summary statistics, or from a cohort."""

from collections.abc import Mapping

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.association.biomarkers import sort_biomarkers
from veritrait.association.design import normalised, read_design
from veritrait.causality.two_sample import from_harmonised, from_stats
from veritrait.dataset.columns import Columns
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import LEAST_OVERLAP, Filters
from veritrait.dataset.panel import Panel
from veritrait.dataset.phenotypes import Phenotypes, open_inputs
from veritrait.dataset.selection import Selection
from veritrait.io.writers import write_result
from veritrait.loci.clump import INSTRUMENTS, Clumping
from veritrait.runtime.command import command
from veritrait.runtime.resources import Resources


@command
def mr(
    genotypes: GenotypesLike | None = None,
    *,
    exposure_stats: TableLike | None = None,
    outcome_stats: TableLike | None = None,
    harmonised: TableLike | None = None,
    pheno: TableLike | None = None,
    target: str | None = None,
    pheno_name: Names | None = None,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    clumping: Clumping = INSTRUMENTS,
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Estimates a causal effect, or sorts a table's biomarkers by their direction. Give one of:

    - `genotypes`, `exposure_stats` and `outcome_stats`: instruments are found by clumping.
    - `harmonised`: independent instruments, in TwoSampleMR's columns or those of `fields`.
    - `genotypes`, `pheno` and `target`: each other trait (or `pheno_name`) is a biomarker.

    Returns:
        For the first two, a row for each METHOD: ivw, egger, weighted_median and steiger. If
        `harmonised` holds several pairs of traits, these for each EXPOSURE and OUTCOME.
        For the third, a row for each BIOMARKER: its DIRECTION (upstream, downstream or
        undetermined), the REASON if undetermined, and the IVW estimate each way.
    """
    resources = Resources.of(threads, progress)
    if pheno is None and (covar is not None or covar_name or pheno_name):
        raise InputError("--covar, --covar-name and --pheno-name go with --pheno")
    sources = [genotypes, exposure_stats, outcome_stats, harmonised, pheno, target]
    given = sum(source is not None for source in sources)
    if given == 1 and harmonised is not None:
        return write_result(from_harmonised(harmonised, fields or {}, clumping.p1, seed), out)
    if given == 3 and genotypes is not None:
        if exposure_stats is not None and outcome_stats is not None:
            panel = Panel(Selection(genotypes, filters, resources))
            table = from_stats(
                exposure_stats, outcome_stats, fields or {}, panel, clumping, min_overlap, seed
            )
            return write_result(table, out)
        if pheno is not None and target is not None:
            phenotypes = Phenotypes(pheno, pheno_name, covar, covar_name, columns, target)
            table = _from_cohort(genotypes, filters, phenotypes, clumping, seed, resources)
            return write_result(table, out)
    raise InputError(
        "give genotypes with --exposure-stats and --outcome-stats, "
        "or genotypes with --pheno and --target, or --harmonised alone"
    )


def _from_cohort(
    genotypes: GenotypesLike,
    filters: Filters,
    phenotypes: Phenotypes,
    clumping: Clumping,
    seed: int,
    resources: Resources,
) -> pl.DataFrame:
    selection, tables = open_inputs(genotypes, filters, phenotypes, resources)
    design = read_design(selection, tables)
    if len(design.traits) < 2:
        raise InputError(f"the table has no biomarker besides {phenotypes.targets}")
    return sort_biomarkers(selection, normalised(selection, design), clumping, seed)
