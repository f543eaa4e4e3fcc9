"""Mendelian randomisation from summary statistics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import TableLike
from veritrait.causality.harmonised import EFFECTS, PAIR, read_harmonised
from veritrait.causality.instruments import Instruments, egger, ivw, steiger, weighted_median
from veritrait.dataset.alleles import oriented, paired, require_overlap
from veritrait.dataset.panel import Panel
from veritrait.io.sumstats import open_studies
from veritrait.loci.clump import Clumping, find_leads, log10_threshold
from veritrait.runtime import log

NUMBERS = "BETA SE P Q INTERCEPT INTERCEPT_SE INTERCEPT_P R2_EXPOSURE R2_OUTCOME"
SCHEMA = pl.Schema(
    {"METHOD": pl.String, "INSTRUMENTS": pl.Int64}
    | dict.fromkeys(NUMBERS.split(), pl.Float64)
    | {"REASON": pl.String}
)


def from_harmonised(
    source: TableLike, fields: Mapping[str, str], p1: float, seed: int
) -> pl.DataFrame:
    table = read_harmonised(source, fields, p1)
    if table.select(PAIR).n_unique() < 2:
        return _estimate(table, seed)
    estimates = []
    for instruments in table.partition_by(PAIR):
        pair = instruments.select(PAIR).head(1)
        estimates.append(pair.join(_estimate(instruments, seed, needed=False), how="cross"))
    return pl.concat(estimates)


def from_stats(
    exposure_stats: TableLike,
    outcome_stats: TableLike,
    fields: Mapping[str, str],
    panel: Panel,
    clumping: Clumping,
    least: float,
    seed: int,
) -> pl.DataFrame:
    """Clumps only the variants that the outcome has too, so that no locus is lost needlessly."""
    studies = open_studies([exposure_stats, outcome_stats], fields, panel.chr_set)
    for name, stats in zip(["exposure", "outcome"], studies, strict=True):
        if len(stats) and not all(map(stats.has, ["A1", "BETA", "SE"])):
            raise InputError(
                f"the {name} needs effect alleles, BETA and SE; name them as in --field A1=COLUMN"
            )
    exposure, outcome = studies
    estimated = pl.col("BETA").is_not_null() & pl.col("SE").is_not_null()
    strong = pl.col("LOG10P") >= log10_threshold(clumping.p1)
    significant = exposure.where(estimated & strong).drop("ROW")
    outcomes = outcome.only(outcome.flags(estimated))
    if significant.is_empty():
        raise InputError(
            f"no variant of the exposure has BETA, SE and P of {clumping.p1:g} or less"
        )
    with log.quietly():
        pairs = paired(outcomes, significant)
    log.drop("significant variants that the outcome lacks", len(significant) - len(pairs))
    aligned = oriented(pairs)
    if aligned.is_empty():
        raise InputError(
            "no significant variant can be put on the same allele in both studies; "
            "A/T and C/G variants need a frequency in each"
        )
    what = "the exposure's significant variants and the outcome"
    require_overlap(len(aligned), [significant, outcomes], what, least)
    significant = significant[aligned["ROW"]]
    leads = find_leads(panel, significant, clumping, least)
    effects = pl.col("BETA", "SE", "N").name
    table = significant.select(effects.suffix("_EXPOSURE"))
    return _estimate(table.hstack(aligned.select(effects.suffix("_OUTCOME")))[leads], seed)


def _estimate(table: pl.DataFrame, seed: int, *, needed: bool = True) -> pl.DataFrame:
    table = table.drop_nulls(EFFECTS).filter(
        pl.col("BETA_EXPOSURE") != 0, pl.col("SE_EXPOSURE") > 0, pl.col("SE_OUTCOME") > 0
    )
    if table.is_empty():
        reason = "no instrument has effects and standard errors for both traits"
        if needed:
            raise InputError(reason)
        return pl.DataFrame([{"METHOD": "ivw", "INSTRUMENTS": 0, "REASON": reason}], SCHEMA)
    given = Instruments(*(table[name].to_numpy() for name in EFFECTS))
    rows: dict[str, dict[str, Any]] = {"ivw": ivw(given)}
    if len(given) > 2:
        rows["egger"] = egger(given)
        rows["weighted_median"] = weighted_median(given, np.random.default_rng(seed))
    else:
        rows["egger"] = rows["weighted_median"] = {"REASON": "needs at least 3 instruments"}
    sizes = table.select(pl.col("^N_.*$").fill_null(strategy="mean")).to_numpy().T
    sized = len(sizes) == 2 and np.isfinite(sizes).all()
    rows["steiger"] = steiger(given, *sizes) if sized else {"REASON": "needs both sample sizes"}
    common = {"INSTRUMENTS": len(given), "REASON": "."}
    return pl.DataFrame([common | row | {"METHOD": name} for name, row in rows.items()], SCHEMA)
