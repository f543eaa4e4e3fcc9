"""`h2` and `rg`: LD score regression straight from any summary statistics."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, TableLike
from veritrait.dataset.alleles import complementary, match, require_overlap, signs
from veritrait.dataset.filters import LEAST_OVERLAP
from veritrait.heritability import ld_regression
from veritrait.heritability.ld_regression import LARGE_CHI2, MOST_RG, Estimate, Scores, heritability
from veritrait.heritability.reference import Reference, ReferenceLike, read_reference
from veritrait.io.sumstats import open_sumstats
from veritrait.io.sumstats.fields import Fields
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.resources import Resources
from veritrait.statistics.tails import p_value

LEAST_VARIANTS = 2000
"""Ten for each jackknife block."""
LEAST_H2_Z = 2.0
TOO_FEW = f"fewer than {LEAST_VARIANTS:,} variants have both statistics and LD scores"
ALLELES = ["A1", "A2", "EAF"]

type Row = dict[str, Any]


def munge(
    stats: pl.DataFrame, reference: Reference, samples: float | None, least: float = 0
) -> pl.DataFrame:
    """LDSC's filters. Gives ROW of the reference, the alleles, Z and N, in genomic order."""
    if samples is not None:
        stats = stats.with_columns(N=float(samples))
    remedies = {"Z": "--field Z=COLUMN or --field BETA=COLUMN", "N": "--n or --field N=COLUMN"}
    for role, remedy in remedies.items():
        if stats[role].is_null().all():
            raise InputError(f"the summary statistics give no {role}; pass {remedy}")
    a1, a2 = pl.col("A1"), pl.col("A2")
    n = pl.col("N")
    frequency = pl.coalesce(pl.selectors.by_name("EAF", "MAF", require_all=False))
    single = [pl.any_horizontal(allele == base for base in "ACGT") for allele in (a1, a2)]
    tests = {
        "variants without Z or N": (pl.col("Z").is_finite() & (n > 0)).fill_null(False),
        "variants with INFO below 0.9": pl.col("INFO") >= 0.9,
        "variants with MAF of 1% or less": (frequency - 0.5).abs() < 0.49,
        "indels and A/T or C/G variants": single[0] & single[1] & ~complementary(a1, a2),
        "variants with N below 2/3 of its 90th percentile": n >= n.quantile(0.9, "linear") / 1.5,
    }
    stats = stats.select("CHR", "BP", "SNP", *ALLELES, "Z", "N", "INFO", MAF=frequency)
    for reason, test in tests.items():
        passes = stats.select(test.fill_null(True)).to_series()
        log.drop(reason, len(stats) - int(passes.sum()))
        stats = stats if passes.all() else stats.filter(passes)
    if stats.is_empty():
        return stats.select(*ALLELES, "Z", "N", ROW=pl.lit(0, pl.UInt32)).clear()
    pairs = match(stats, reference.variants)
    what = "the summary statistics and the LD scores"
    require_overlap(len(pairs), [stats, reference.variants], what, least)
    return stats.select(*ALLELES, "Z", "N")[pairs["ROW"]].with_columns(ROW=pairs["ROW_reference"])


def _scores(reference: Reference, rows: pl.Series) -> Scores:
    chosen = reference.variants.select("L2", "WEIGHT_L2")[rows]
    return Scores(chosen["L2"].to_numpy(), chosen["WEIGHT_L2"].to_numpy(), reference.common)


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_SE": estimate.se}


def _too_poor(munged: pl.DataFrame, scores: Scores) -> str:
    if (munged["Z"] ** 2 < LARGE_CHI2).sum() < LEAST_VARIANTS:
        return TOO_FEW
    if scores.common and scores.ld.std() > 0.1:
        return ""
    return "the LD scores hardly vary, so they cannot separate slope from intercept"


def _impossible(whose: str, estimate: Estimate) -> str:
    return (
        f"the fit failed, as {whose} is {estimate.value:.2f} (SE {estimate.se:.2f}); check N, "
        "any prevalences, and that the LD scores are of the same population"
    )


def estimate_h2(munged: pl.DataFrame, reference: Reference, liability: float) -> Row:
    """`liability` is the factor that gives H2_LIABILITY."""
    scores = _scores(reference, munged["ROW"])
    z = munged["Z"].to_numpy()
    if reason := _too_poor(munged, scores):
        return {"N_VARIANTS": len(z), "REASON": reason}
    line = heritability(z, munged["N"].to_numpy(), scores, two_step=True)
    summary = {"N_VARIANTS": len(z), "MEAN_CHI2": float(np.mean(z * z)), "REASON": "."}
    summary |= _columns("INTERCEPT", line.intercept)
    scaled = Estimate(line.slope.value * liability, line.slope.deleted * liability)
    for name, estimate in [("H2", line.slope), ("H2_LIABILITY", scaled)]:
        if estimate.is_outside(0, 1):
            return summary | {"REASON": _impossible(name, estimate)}
        summary |= _columns(name, estimate)
    return summary


def estimate_rg(first: pl.DataFrame, second: pl.DataFrame, reference: Reference) -> Row:
    if any(len(side) and side["A1"].is_null().all() for side in (first, second)):
        raise InputError("genetic correlation needs the effect alleles; pass --field A1=COLUMN")
    in_first = np.full(len(reference.variants), -1)
    in_first[first["ROW"].to_numpy()] = np.arange(len(first))
    rows = in_first[second["ROW"].to_numpy()]
    renamed = first.select(pl.all().name.suffix("_reference"))
    both = second.filter(rows >= 0).hstack(renamed[rows[rows >= 0]])
    both = both.with_columns(pl.col("Z") * signs(both)).drop_nulls("Z")
    scores = _scores(reference, both["ROW"])
    if reason := _too_poor(both, scores):
        return {"N_VARIANTS": len(both), "REASON": reason}
    z = [both[name].to_numpy() for name in ("Z_reference", "Z")]
    samples = [both[name].to_numpy() for name in ("N_reference", "N")]
    lines = [heritability(z[at], samples[at], scores, two_step=False) for at in (0, 1)]
    shared = ld_regression.covariance(z, samples, lines, scores)
    row: Row = {"N_VARIANTS": len(both)}
    row |= _columns("GCOV", shared.slope) | _columns("GCOV_INTERCEPT", shared.intercept)
    for at, line in enumerate(lines, 1):
        row |= _columns(f"INTERCEPT_{at}", line.intercept)
        if not line.slope.is_outside(0, 1):
            row |= _columns(f"H2_{at}", line.slope)
    for at, line in enumerate(lines, 1):
        if f"H2_{at}" not in row:
            failed = {"GCOV": None, "GCOV_SE": None, "REASON": _impossible(f"H2_{at}", line.slope)}
            return row | failed
    for at, line in enumerate(lines, 1):
        if line.slope.value < LEAST_H2_Z * line.slope.se or line.slope.deleted.min() <= 0:
            return row | {"REASON": f"the heritability of trait {at} is too near zero (under 2 SE)"}
    estimate = ld_regression.correlation(shared.slope, lines[0].slope, lines[1].slope)
    if abs(estimate.value) > MOST_RG:
        return row | {"REASON": f"the estimate is beyond {MOST_RG}, so the model does not fit"}
    p = p_value(estimate.value / max(estimate.se, 1e-150))
    return row | {"RG": estimate.value, "SE": estimate.se, "P": p, "REASON": "."}


def _with_errors(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_SE")]


H2_COLUMNS = ["TRAIT", *_with_errors("H2", "INTERCEPT"), "MEAN_CHI2", "N_VARIANTS", "REASON"]
RG_COLUMNS = [
    *["TRAIT1", "TRAIT2", "RG", "SE", "P"],
    *_with_errors("H2_1", "H2_2", "GCOV", "INTERCEPT_1", "INTERCEPT_2", "GCOV_INTERCEPT"),
    *["N_VARIANTS", "REASON"],
]


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    types = {"N_VARIANTS": pl.Int64, "REASON": pl.String}
    return pl.DataFrame(rows, {name: types.get(name, pl.Float64) for name in columns})


def _in_parallel(
    work: Callable[[TableLike], Row], sources: Sequence[TableLike], resources: Resources
) -> list[Row]:
    """Traits are shared between threads, as most steps of one trait cannot be."""
    with log.thread_pool(min(resources.threads, 4)) as pool:
        return list(pool.map(work, sources))


def _names(sources: Sequence[TableLike]) -> list[str]:
    return [
        os.fspath(source) if isinstance(source, str | os.PathLike) else f"table {at}"
        for at, source in enumerate(sources, 1)
    ]


def _load(
    reference: Reference,
    fields: Fields,
    samples: float | None,
    least: float,
    source: TableLike,
    samp_prev: float | None = None,
) -> pl.DataFrame:
    stats = open_sumstats(source, fields, with_p=False).collect()
    if samp_prev not in (None, 0.5) and samples is None and stats["N_EFFECTIVE"].count():
        raise InputError(
            f"{_names([source])[0]} gives only the effective N, which goes with --samp-prev 0.5; "
            "pass that, or the total with --n"
        )
    return munge(stats, reference, samples, least)


@command
def h2(
    stats: TableLike | Sequence[TableLike],
    *,
    ref_ld: ReferenceLike,
    w_ld: ReferenceLike | None = None,
    n: float | None = None,
    samp_prev: float | None = None,
    pop_prev: float | None = None,
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """SNP heritability of one or more traits, as LDSC estimates it.

    Args:
        ref_ld: LD scores: the prefix of LDSC's files, split by chromosome or not, or a frame.
        w_ld: LD scores among the regression's variants, for the weights; by default `ref_ld`.
        n: The sample size, in place of the files'.
        samp_prev: With `pop_prev`, adds H2_LIABILITY for a binary trait.
        min_overlap: Stop if a smaller share of the variants match.

    Returns:
        TRAIT, H2 and INTERCEPT with their _SE, MEAN_CHI2, N_VARIANTS, and REASON, which is "."
        unless there is no estimate.
    """
    resources = Resources.of(threads)
    given = [share for share in (samp_prev, pop_prev) if share is not None]
    if len(given) == 1 or not all(0 < share < 1 for share in given):
        raise InputError("--samp-prev and --pop-prev go together, each between 0 and 1")
    reference = read_reference(ref_ld, w_ld)
    sources = list(stats) if isinstance(stats, list | tuple) else [stats]
    factor = 1.0
    columns = H2_COLUMNS
    if samp_prev and pop_prev:
        density = NormalDist().pdf(NormalDist().inv_cdf(pop_prev))
        factor = (pop_prev * (1 - pop_prev) / density) ** 2 / (samp_prev * (1 - samp_prev))
        columns = H2_COLUMNS + _with_errors("H2_LIABILITY")
    with Fields(fields, shared=True) as shared:
        load = partial(_load, reference, shared, n, min_overlap, samp_prev=samp_prev)
        rows = _in_parallel(lambda x: estimate_h2(load(x), reference, factor), sources, resources)
    table = _frame(rows, columns).with_columns(TRAIT=pl.Series(_names(sources), dtype=pl.String))
    return write_result(table, out)


@command
def rg(
    stats: Sequence[TableLike],
    *,
    ref_ld: ReferenceLike,
    w_ld: ReferenceLike | None = None,
    n: float | None = None,
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    out: FilePath | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Genetic correlation of the first trait with each of the others. Arguments are as for `h2`.

    Returns:
        TRAIT1, TRAIT2, RG, SE and P; H2_1, H2_2, GCOV, INTERCEPT_1, INTERCEPT_2 and
        GCOV_INTERCEPT with their _SE; N_VARIANTS; and REASON, which is "." unless RG is null.
    """
    resources = Resources.of(threads)
    if not isinstance(stats, list | tuple) or len(stats) < 2:
        raise InputError(
            "a genetic correlation needs the summary statistics of at least two traits"
        )
    reference = read_reference(ref_ld, w_ld)
    with Fields(fields, shared=True) as shared:
        load = partial(_load, reference, shared, n, min_overlap)
        first = load(stats[0])
        rows = _in_parallel(lambda x: estimate_rg(first, load(x), reference), stats[1:], resources)
    names = _names(stats)
    table = _frame(rows, RG_COLUMNS).with_columns(
        TRAIT1=pl.lit(names[0]), TRAIT2=pl.Series(names[1:])
    )
    return write_result(table, out)
