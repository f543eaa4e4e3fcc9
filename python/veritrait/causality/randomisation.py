"""`mr`: Mendelian randomisation from summary statistics, or from a cohort."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.association.design import normalised
from veritrait.association.reading import open_inputs, read_design
from veritrait.causality.direction import sort_biomarkers
from veritrait.causality.estimators import Instruments, egger, ivw, steiger, weighted_median
from veritrait.forking import fork_safe
from veritrait.io.alleles import align
from veritrait.io.columns import Columns
from veritrait.io.filters import Filters
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import write_result
from veritrait.io.panel import Panel
from veritrait.io.record import Record
from veritrait.io.selection import Selection
from veritrait.io.sumstats import load_sumstats
from veritrait.io.tables import Table
from veritrait.io.types import FilePath, Names, Progress, TableLike
from veritrait.loci.clumping import INSTRUMENTS, Clumping, find_clumps, log10_threshold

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


@fork_safe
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
        For the first two, a row for each METHOD: ivw, egger, weighted_median and steiger.
        For the third, a row for each BIOMARKER: its DIRECTION (upstream, downstream or
        undetermined), the REASON if undetermined, and the IVW estimate each way.
    """
    record = Record("mr", locals())
    given = [
        each is not None
        for each in (genotypes, exposure_stats, outcome_stats, harmonised, pheno, target)
    ]
    if given == [False, False, False, True, False, False] and harmonised is not None:
        table = _estimate(_read_harmonised(harmonised, fields or {}, clumping.p1, record), seed)
    elif given == [True, True, True, False, False, False]:
        assert genotypes is not None and exposure_stats is not None and outcome_stats is not None
        exposure, outcome = (
            load_sumstats(each, fields or {}, record) for each in (exposure_stats, outcome_stats)
        )
        table = _estimate(
            _find_instruments(
                exposure, outcome, Panel(Selection(genotypes, filters, record)), clumping
            ),
            seed,
        )
    elif given == [True, False, False, False, True, True]:
        assert genotypes is not None and pheno is not None
        selection, tables = open_inputs(
            genotypes, filters, pheno, pheno_name, covar, covar_name, columns, record, target
        )
        design = read_design(selection, tables, columns)
        if len(design.traits) < 2:
            raise InputError(f"the table has no biomarker besides {target}")
        table = sort_biomarkers(selection, normalised(selection, design), clumping, seed)
    else:
        raise InputError(
            "give genotypes with --exposure-stats and --outcome-stats, "
            "or genotypes with --pheno and --target, or --harmonised alone"
        )
    return write_result(table, out, record)


def _read_harmonised(
    source: TableLike, fields: Mapping[str, str], p1: float, record: Record
) -> pl.DataFrame:
    table = Table(source, record, label="the instruments")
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
        record.drop(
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
    aligned = align(outcome.drop_nulls(["BETA", "SE"]), significant, Record("mr", silent=True))
    panel.selection.record.drop(
        "significant variants that the outcome lacks", len(significant) - len(aligned)
    )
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
        steiger(given, *sizes) if len(sizes) == 2 and np.isfinite(sizes).all() else unsized
    )
    return pl.DataFrame(
        [
            {"METHOD": name, "INSTRUMENTS": len(given), "REASON": "."} | row
            for name, row in rows.items()
        ],
        SCHEMA,
    )
