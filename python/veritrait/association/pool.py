"""`pool`: one association table from the scans of multiple imputations."""

import glob
import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, TableLike
from veritrait.io.chromosomes import ChromosomeSet
from veritrait.io.sumstats import KEYS, load_studies
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command

ROUNDING = 1e-4


@command
def pool(
    scans: Sequence[TableLike] | pl.DataFrame | FilePath, *, out: FilePath | None = None
) -> pl.DataFrame:
    """Combines the scans of one trait's draws by Rubin's rules.

    The pooled SE counts the uncertainty of the imputed values. It does not remove the bias that a
    variant of the imputer's inputs has in a filled-in trait; `run` does that.

    Args:
        scans: Association tables of the same variants, a glob for them, or one frame from `scan`.
        out: A TSV file to write, with a record in `OUT.json`.

    Returns:
        An association table, with Barnard and Rubin's degrees of freedom in DF, the standard
        error of a single imputation in SE_SINGLE, and the fraction of missing information in FMI.
    """
    # A scan names X, so its numbers stand for themselves in any species.
    tables = load_studies(_listed(scans), {}, ChromosomeSet(None))
    if len(tables) < 2:
        raise InputError(f"pooling needs the scans of at least 2 draws, not {len(tables)}")
    _check_one_cohort(tables)
    betas = np.stack([table["BETA"].to_numpy() for table in tables])
    errors = np.stack([table["SE"].to_numpy() for table in tables])
    if np.isnan(betas + errors).all():
        raise InputError("pooling needs BETA and SE, and the scans have none")
    draws = len(tables)
    beta = betas.mean(axis=0)
    within = (errors**2).mean(axis=0)
    between = (1 + 1 / draws) * betas.var(axis=0, ddof=1)
    total = within + between
    share = between / total
    # Barnard and Rubin (1999).
    complete_df = (tables[0]["N"].fill_null(1e9).to_numpy() - 2).clip(1)
    observed_df = (1 - share) * complete_df * (complete_df + 1) / (complete_df + 3)
    df = 1 / (share**2 / (draws - 1) + 1 / observed_df)
    log10p = _core.log10p(beta / np.sqrt(total), df)
    columns = {"BETA": beta, "SE": np.sqrt(total), "P": 10.0**-log10p, "LOG10P": log10p}
    columns |= {"STATUS": np.where(np.isnan(log10p), "not_fitted_in_every_draw", ".")}
    columns |= {"SE_SINGLE": np.sqrt(within), "FMI": share + (1 - share) * 2 / (df + 3), "DF": df}
    variants = tables[0].select(*KEYS, "EAF", pl.col("N").cast(pl.Int64))
    pooled = variants.hstack(pl.DataFrame(columns, nan_to_null=True))
    log.results(draws=draws, median_se_ratio=(pooled["SE"] / pooled["SE_SINGLE"]).median())
    return write_result(pooled, out)


def _check_one_cohort(tables: list[pl.DataFrame]) -> None:
    """Every draw has the same people, so only its effects differ from another's."""
    way_out = "Scan all draws together; or if these are separate cohorts, use `veritrait meta`"
    first = tables[0]
    for table in tables[1:]:
        if not table[KEYS].equals(first[KEYS]):
            raise InputError(f"the scans do not list the same variants and alleles. {way_out}")
        for name, meaning in {"N": "sample sizes", "EAF": "allele frequencies"}.items():
            differs = (table[name] - first[name]).abs() > ROUNDING
            if count := differs.sum():
                raise InputError(
                    f"the scans have different {meaning} at {count:,} variants, so they are not "
                    f"imputations of one cohort. {way_out}"
                )


def _listed(scans: Sequence[TableLike] | pl.DataFrame | FilePath) -> list[TableLike]:
    if isinstance(scans, pl.DataFrame):
        names = scans["TRAIT"].unique().to_list() if "TRAIT" in scans.columns else []
        listed: list[TableLike] = [*scans.partition_by("TRAIT")] if names else [scans]
    else:
        listed = []
        names = []
        for source in [scans] if isinstance(scans, str | os.PathLike) else scans:
            if isinstance(source, str | os.PathLike):
                paths = sorted(glob.glob(pattern := os.fspath(source))) or [pattern]  # noqa: PTH207
                names += paths
                listed += paths
            else:
                listed.append(source)
    if len(set(names)) < len(names):
        raise InputError("one scan is listed twice; each draw must count once")
    stems = [name.rpartition(os.sep)[2] for name in names]
    traits = {stem.rpartition(".draw")[0] for stem in stems if ".draw" in stem}
    if len(traits) > 1:
        shown = ", ".join(sorted(traits)[:3])
        raise InputError(f"these are draws of different traits ({shown}); pool one at a time")
    return listed
