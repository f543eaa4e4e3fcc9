"""`h2` and `rg`: LD score regression straight from any summary statistics."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, TableLike
from veritrait.dataset.alleles import complementary, match, signs
from veritrait.heritability.ld_regression import (
    LARGE_CHI2,
    Estimate,
    Line,
    Scores,
    correlation,
    covariance,
    heritability,
)
from veritrait.heritability.reference import Reference, ReferenceLike, read_reference
from veritrait.io.sumstats import load_sumstats
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.resources import Resources

LEAST_VARIANTS = 2000
"""Ten for each jackknife block."""
LEAST_H2_Z = 2.0
MOST_RG = 1.2
TOO_FEW = f"fewer than {LEAST_VARIANTS:,} variants have both statistics and LD scores"
ALLELES = ["A1", "A2", "EAF"]


def munge(stats: pl.DataFrame, reference: Reference, samples: float | None) -> pl.DataFrame:
    """LDSC's filters. Gives ROW of the reference, the alleles, Z and N, in genomic order."""
    if samples is not None:
        stats = stats.with_columns(N=float(samples))
    for role, remedy in [
        ("Z", "--field BETA=COLUMN --field SE=COLUMN"),
        ("N", "--n or --field N=COLUMN"),
    ]:
        if stats[role].is_null().all():
            raise InputError(f"the summary statistics give no {role}; pass {remedy}")
    a1, a2, n = pl.col("A1"), pl.col("A2"), pl.col("N")
    single = [pl.any_horizontal(allele == base for base in "ACGT") for allele in (a1, a2)]
    tests = {
        "variants without Z or N": (pl.col("Z").is_finite() & (n > 0)).fill_null(False),
        "variants with INFO below 0.9": pl.col("INFO") >= 0.9,
        "variants with MAF of 1% or less": (pl.col("EAF") - 0.5).abs() < 0.49,
        "indels and A/T or C/G variants": single[0] & single[1] & ~complementary(a1, a2),
        "variants with N below 2/3 of its 90th percentile": n >= n.quantile(0.9, "linear") / 1.5,
    }
    stats = stats.select("CHR", "BP", "SNP", *ALLELES, "Z", "N", "INFO")
    for reason, test in tests.items():
        passes = stats.select(test.fill_null(True)).to_series()
        log.drop(reason, len(stats) - int(passes.sum()))
        stats = stats if passes.all() else stats.filter(passes)
    if stats.is_empty():
        return stats.select(*ALLELES, "Z", "N", ROW=pl.lit(0, pl.UInt32)).clear()
    pairs = match(stats, reference.variants)
    return stats.select(*ALLELES, "Z", "N")[pairs["ROW"]].with_columns(ROW=pairs["ROW_reference"])


def _scores(reference: Reference, rows: pl.Series) -> Scores:
    ld, weight_ld = (
        reference.variants[name].to_numpy().take(rows.to_numpy()) for name in ("L2", "WEIGHT_L2")
    )
    return Scores(ld, weight_ld, reference.common)


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_SE": estimate.se}


def _too_poor(munged: pl.DataFrame, scores: Scores) -> str:
    if (munged["Z"] ** 2 < LARGE_CHI2).sum() < LEAST_VARIANTS:
        return TOO_FEW
    return (
        ""
        if scores.common and scores.ld.std() > 0.1
        else "the LD scores hardly vary, so they cannot separate slope from intercept"
    )


def estimate_h2(munged: pl.DataFrame, reference: Reference) -> dict[str, Any]:
    scores, z = _scores(reference, munged["ROW"]), munged["Z"].to_numpy()
    if reason := _too_poor(munged, scores):
        return {"N_VARIANTS": len(z), "REASON": reason}
    line = heritability(z, munged["N"].to_numpy(), scores, two_step=True)
    summary = {"N_VARIANTS": len(z), "MEAN_CHI2": float(np.mean(z * z)), "REASON": "."}
    return summary | _columns("H2", line.slope) | _columns("INTERCEPT", line.intercept)


def estimate_rg(first: pl.DataFrame, second: pl.DataFrame, reference: Reference) -> dict[str, Any]:
    if any(len(side) and side["A1"].is_null().all() for side in (first, second)):
        raise InputError("genetic correlation needs the effect alleles; pass --field A1=COLUMN")
    in_first = np.full(len(reference.variants), -1)
    in_first[first["ROW"].to_numpy()] = np.arange(len(first))
    rows = in_first[second["ROW"].to_numpy()]
    both = second.filter(rows >= 0).hstack(
        first.select(pl.all().name.suffix("_reference"))[rows[rows >= 0]]
    )
    both = both.with_columns(pl.col("Z") * signs(both)).drop_nulls("Z")
    scores = _scores(reference, both["ROW"])
    if reason := _too_poor(both, scores):
        return {"N_VARIANTS": len(both), "REASON": reason}
    z, samples = (
        (both[f"{name}_reference"].to_numpy(), both[name].to_numpy()) for name in ("Z", "N")
    )
    own: tuple[Line, Line] = tuple(
        heritability(z[at], samples[at], scores, two_step=False) for at in (0, 1)
    )  # type: ignore[assignment]
    shared = covariance(z, samples, own, scores)
    row: dict[str, Any] = (
        {"N_VARIANTS": len(both)}
        | _columns("GCOV", shared.slope)
        | _columns("GCOV_INTERCEPT", shared.intercept)
    )
    for at, line in enumerate(own, 1):
        row |= _columns(f"H2_{at}", line.slope) | _columns(f"INTERCEPT_{at}", line.intercept)
    for at, line in enumerate(own, 1):
        if line.slope.value < LEAST_H2_Z * line.slope.se or line.slope.deleted.min() <= 0:
            return row | {"REASON": f"the heritability of trait {at} is too near zero (under 2 SE)"}
    estimate = correlation(shared.slope, own[0].slope, own[1].slope)
    if abs(estimate.value) > MOST_RG:
        return row | {"REASON": f"the estimate is beyond {MOST_RG}, so the model does not fit"}
    log10p = _core.log10p(np.array([estimate.value / max(estimate.se, 1e-150)]))[0]
    return row | {
        "RG": estimate.value,
        "SE": estimate.se,
        "P": 10.0 ** -min(float(log10p), 300),
        "REASON": ".",
    }


def _with_errors(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_SE")]


H2_COLUMNS = ["TRAIT", *_with_errors("H2", "INTERCEPT"), "MEAN_CHI2", "N_VARIANTS", "REASON"]
RG_COLUMNS = [
    *["TRAIT1", "TRAIT2", "RG", "SE", "P"],
    *_with_errors("H2_1", "H2_2", "GCOV", "INTERCEPT_1", "INTERCEPT_2", "GCOV_INTERCEPT"),
    *["N_VARIANTS", "REASON"],
]


def _frame(rows: list[dict[str, Any]], columns: list[str]) -> pl.DataFrame:
    types = {"N_VARIANTS": pl.Int64} | dict.fromkeys(
        ["TRAIT", "TRAIT1", "TRAIT2", "REASON"], pl.String
    )
    return pl.DataFrame(rows, {name: types.get(name, pl.Float64) for name in columns})


def _each(
    stats: Sequence[TableLike],
    work: Callable[[TableLike], dict[str, Any]],
    key: str,
    resources: Resources,
    first: int = 1,
) -> list[dict[str, Any]]:
    """Traits are shared between threads, as most steps of one trait cannot be."""
    with log.thread_pool(min(resources.threads, 4)) as pool:
        rows = zip(stats, pool.map(work, stats), strict=True)
        return [{key: _name(source, at)} | row for at, (source, row) in enumerate(rows, first)]


def _name(source: TableLike, place: int) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"table {place}"


def _load(
    reference: Reference, fields: Mapping[str, str] | None, samples: float | None, source: TableLike
) -> pl.DataFrame:
    return munge(load_sumstats(source, fields or {}, with_p=False), reference, samples)


@command
def h2(
    stats: TableLike | Sequence[TableLike],
    *,
    ref_ld: ReferenceLike,
    w_ld: ReferenceLike | None = None,
    n: float | None = None,
    samp_prev: float | None = None,
    pop_prev: float | None = None,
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
    load = partial(_load, reference, fields, n)
    rows = _each(sources, lambda source: estimate_h2(load(source), reference), "TRAIT", resources)
    table = _frame(rows, H2_COLUMNS)
    if samp_prev and pop_prev:
        density = NormalDist().pdf(NormalDist().inv_cdf(pop_prev))
        factor = (pop_prev * (1 - pop_prev) / density) ** 2 / (samp_prev * (1 - samp_prev))
        table = table.with_columns(
            H2_LIABILITY=pl.col("H2") * factor, H2_LIABILITY_SE=pl.col("H2_SE") * factor
        )
    return write_result(table, out)


@command
def rg(
    stats: Sequence[TableLike],
    *,
    ref_ld: ReferenceLike,
    w_ld: ReferenceLike | None = None,
    n: float | None = None,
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
    load = partial(_load, reference, fields, n)
    first, name = load(stats[0]), {"TRAIT1": _name(stats[0], 1)}
    rows = _each(
        stats[1:],
        lambda source: name | estimate_rg(first, load(source), reference),
        "TRAIT2",
        resources,
        2,
    )
    return write_result(_frame(rows, RG_COLUMNS), out)
