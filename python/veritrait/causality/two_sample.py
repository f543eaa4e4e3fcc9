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
NUMBERS = [
    "BETA",
    "SE",
    "P",
    "Q",
    "INTERCEPT",
    "INTERCEPT_SE",
    "INTERCEPT_P",
    "R2_EXPOSURE",
    "R2_OUTCOME",
]
SCHEMA = pl.Schema(
    {"METHOD": pl.String, "INSTRUMENTS": pl.Int64}
    | dict.fromkeys(NUMBERS, pl.Float64)
    | {"REASON": pl.String}
)


def _read_harmonised(source: TableLike, fields: Mapping[str, str], p1: float) -> pl.DataFrame:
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
        log.drop(
            "instruments whose mr_keep is false",
            int((~(kept := flags.is_in(["true", "t", "1"]).fill_null(False))).sum()),
        )
        frame = frame.filter(kept)
    return frame.filter(pl.col("P_SELECTION") < p1) if "P_SELECTION" in names else frame


def _find_instruments(
    exposure: pl.DataFrame, outcome: pl.DataFrame, panel: Panel, clumping: Clumping
) -> pl.DataFrame:
    """Clumps only the variants that the outcome has too, so that no locus is lost needlessly."""
    significant = exposure.filter(pl.col("LOG10P") >= log10_threshold(clumping.p1)).drop_nulls(
        ["BETA", "SE"]
    )
    if significant.is_empty():
        raise InputError(
            f"no variant of the exposure has BETA, SE and P of {clumping.p1:g} or less"
        )
    with log.quietly():
        aligned = align(outcome.drop_nulls(["BETA", "SE"]), significant)
    log.drop("significant variants that the outcome lacks", len(significant) - len(aligned))
    significant = significant[aligned["ROW"]]
    leads = find_clumps(panel, significant, replace(clumping, p2=0))["ROW"]
    sides = [("_EXPOSURE", significant), ("_OUTCOME", aligned)]
    return pl.concat(
        [side[leads].select(pl.col("BETA", "SE", "N").name.suffix(end)) for end, side in sides],
        how="horizontal",
    )


def _estimate(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    table = table.drop_nulls(EFFECTS).filter(
        pl.col("BETA_EXPOSURE") != 0, pl.col("SE_EXPOSURE") > 0, pl.col("SE_OUTCOME") > 0
    )
    if table.is_empty():
        raise InputError("no instrument has effects and standard errors for both traits")
    given, rows = Instruments(*(table[name].to_numpy() for name in EFFECTS)), {}
    few: dict[str, Any] = {"REASON": "needs at least 3 instruments"}
    rows["ivw"] = ivw(given)
    rows["egger"] = egger(given) if len(given) > 2 else few
    rows["weighted_median"] = (
        weighted_median(given, np.random.default_rng(seed)) if len(given) > 2 else few
    )
    sizes = [
        table[name].fill_null(strategy="mean").to_numpy()
        for name in ("N_EXPOSURE", "N_OUTCOME")
        if name in table.columns
    ]
    unsized: dict[str, Any] = {"REASON": "needs both sample sizes"}
    rows["steiger"] = (
        steiger(given, *sizes)
        if len(sizes) == 2 and np.isfinite(np.array(sizes)).all()
        else unsized
    )
    return pl.DataFrame(
        [
            {"METHOD": name, "INSTRUMENTS": len(given), "REASON": "."} | row
            for name, row in rows.items()
        ],
        SCHEMA,
    )
