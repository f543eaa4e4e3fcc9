"""Mendelian randomisation from summary statistics."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import TableLike
from veritrait.causality.instruments import Instruments, egger, ivw, steiger, weighted_median
from veritrait.dataset.alleles import align
from veritrait.dataset.panel import Panel
from veritrait.io.sumstats import load_sumstats
from veritrait.io.tables import Table
from veritrait.loci.clump import Clumping, find_clumps, log10_threshold
from veritrait.runtime import log

HARMONISED = {
    "BETA_EXPOSURE": "beta.exposure",
    "SE_EXPOSURE": "se.exposure",
    "BETA_OUTCOME": "beta.outcome",
    "SE_OUTCOME": "se.outcome",
    "N_EXPOSURE": "samplesize.exposure",
    "N_OUTCOME": "samplesize.outcome",
    "P_SELECTION": "pval.selection",
}
"""TwoSampleMR's names."""
EFFECTS = list(HARMONISED)[:4]
NUMBERS = "BETA SE P Q INTERCEPT INTERCEPT_SE INTERCEPT_P R2_EXPOSURE R2_OUTCOME"
SCHEMA = pl.Schema(
    {"METHOD": pl.String, "INSTRUMENTS": pl.Int64}
    | dict.fromkeys(NUMBERS.split(), pl.Float64)
    | {"REASON": pl.String}
)


def from_harmonised(
    source: TableLike, fields: Mapping[str, str], p1: float, seed: int
) -> pl.DataFrame:
    table = Table(source, label="the instruments")
    if unknown := fields.keys() - HARMONISED.keys():
        raise InputError(f"--field: {unknown.pop()!r} is not one of {', '.join(HARMONISED)}")
    names = {role: name for role, name in {**HARMONISED, **fields}.items() if name in table.names}
    if absent := [role for role in (*EFFECTS, *fields) if role not in names]:
        raise InputError(
            f"{table.label} has no column for {absent[0]}; name it with --field {absent[0]}=COLUMN"
        )
    cells = table.read(list(names.values()))
    frame = pl.DataFrame(
        table.strict_numbers(cells[name]).alias(role) for role, name in names.items()
    )
    if "mr_keep" in table.names:
        flags = table.read(["mr_keep"], text=["mr_keep"]).to_series().str.to_lowercase()
        kept = flags.is_in(["true", "t", "1"]).fill_null(False)
        log.drop("instruments whose mr_keep is false", int((~kept).sum()))
        frame = frame.filter(kept)
    if "P_SELECTION" in names:
        frame = frame.filter(pl.col("P_SELECTION") < p1)
    return _estimate(frame, seed)


def from_stats(
    exposure_stats: TableLike,
    outcome_stats: TableLike,
    fields: Mapping[str, str],
    panel: Panel,
    clumping: Clumping,
    seed: int,
) -> pl.DataFrame:
    """Clumps only the variants that the outcome has too, so that no locus is lost needlessly."""
    exposure = load_sumstats(exposure_stats, fields).drop_nulls(["BETA", "SE"])
    outcome = load_sumstats(outcome_stats, fields).drop_nulls(["BETA", "SE"])
    significant = exposure.filter(pl.col("LOG10P") >= log10_threshold(clumping.p1))
    if significant.is_empty():
        raise InputError(
            f"no variant of the exposure has BETA, SE and P of {clumping.p1:g} or less"
        )
    with log.quietly():
        aligned = align(outcome, significant)
    log.drop("significant variants that the outcome lacks", len(significant) - len(aligned))
    significant = significant[aligned["ROW"]]
    leads = find_clumps(panel, significant, replace(clumping, p2=0))["ROW"]
    effects = pl.col("BETA", "SE", "N").name
    table = significant.select(effects.suffix("_EXPOSURE"))
    return _estimate(table.hstack(aligned.select(effects.suffix("_OUTCOME")))[leads], seed)


def _estimate(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    table = table.drop_nulls(EFFECTS).filter(
        pl.col("BETA_EXPOSURE") != 0, pl.col("SE_EXPOSURE") > 0, pl.col("SE_OUTCOME") > 0
    )
    if table.is_empty():
        raise InputError("no instrument has effects and standard errors for both traits")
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
