"""`meta`: one association table from the scans of separate cohorts."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, Floats, Indices, Names, TableLike
from veritrait.association.union import COMPARED, LEAST_COMPARED, RESULTS, Union
from veritrait.dataset.alleles import UPPER
from veritrait.dataset.filters import LEAST_OVERLAP
from veritrait.io.chromosomes import parse_set, sort_key
from veritrait.io.sumstats import KEYS, open_sumstats
from veritrait.io.sumstats.fields import Fields
from veritrait.io.writers import write_pages
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.pages import Paged

ROWS_AT_ONCE = 100_000
POSITION_BITS = 44
OTHER_UNITS = 10
"""A ratio of two traits' standard deviations that case shares or ancestry hardly explain."""


@command
def meta(
    stats: Sequence[TableLike],
    *,
    chr_set: Names = (),
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    out: FilePath | None = None,
) -> pl.DataFrame:
    """Combines studies of separate people by inverse-variance weights, with alleles aligned.

    If a study has only Z and N, all are weighted by sample size, and BETA and SE are null.

    Args:
        stats: Two or more tables, in any dialects that `read_sumstats` takes.
        chr_set: For another species than humans, as in PLINK.
        min_overlap: Stop if a smaller share of a study's variants match the earlier studies'.
        fields: Column names for `read_sumstats`.
        out: If given, rows stream to this file, with a record in `OUT.json`, and are not held.

    Returns:
        An association table of every variant, in order of position, with Z; the number of STUDIES
        that have it and the DIRECTION in each; Cochran's Q, its Q_P, and I2 in percent; and
        DerSimonian and Laird's RANDOM_BETA, RANDOM_SE and RANDOM_P. With `out`: each STUDY, its
        VARIANTS and its N.
    """
    count = len(stats) if isinstance(stats, Sequence) and not isinstance(stats, str) else 1
    if count < 2:
        raise InputError(f"a meta-analysis needs at least 2 studies, not {count}")
    union = Union(min_overlap)
    labels = []
    with Fields(fields, shared=True) as shared:
        for number, source in enumerate(stats, 1):
            study = open_sumstats(source, shared, parse_set(chr_set), with_p=False)
            labels.append(f"study {number} ({study.label})")
            union.add(study)
    by_size = _needs_sample_sizes(union, labels)
    _check_pairs(union, labels, by_size)
    pages = (_combined(union, rows, by_size) for rows in _in_order(union))
    if out is None:
        return pl.concat(pages, rechunk=True)
    studies = pl.DataFrame(map(_described, labels, union.results, strict=True))
    log.results(
        studies=studies.to_dicts(), weights="sample size" if by_size else "inverse variance"
    )
    write_pages(pages, out)
    return studies


def _described(label: str, results: Paged) -> dict[str, object]:
    pages = pl.concat(
        page.select(VARIANTS=pl.col("Z").count(), N=pl.col("N").max())
        for page in results.pages(["Z", "N"])
    )
    return {
        "STUDY": label,
        **pages.select(pl.sum("VARIANTS"), pl.max("N").cast(int)).row(0, named=True),
    }


def _needs_sample_sizes(union: Union, labels: list[str]) -> bool:
    studies = dict(zip(labels, union.results, strict=True))
    lacking = [label for label, x in studies.items() if not (x.has("BETA") and x.has("SE"))]
    if not lacking:
        return False
    for label, results in studies.items():
        if not (results.has("Z") and results.has("N")):
            raise InputError(
                f"{lacking[0]} has no BETA and SE, and {label} has no signed Z with N; every "
                "study needs the same one of these pairs. --field names a column"
            )
    log.note(f"As {lacking[0]} has no BETA and SE, the studies are weighted by sample size.")
    return True


def _results(union: Union, rows: Indices) -> dict[str, Floats]:
    """Each of `RESULTS`, as studies by variants."""
    values = np.full((len(RESULTS), len(union.results), len(rows)), np.nan)
    for at, results in enumerate(union.results):
        listed = rows < len(results)
        for column, out in zip(results.take(rows[listed], RESULTS), values, strict=True):
            out[at, listed] = column.to_numpy()
    return dict(zip(RESULTS, values, strict=True))


def _check_pairs(union: Union, labels: list[str], by_size: bool) -> None:
    """Fixed effects assume separate people and one scale."""
    count = len(union.results[0])
    results = _results(union, np.arange(0, count, count // COMPARED + 1))
    spreads = results["SE"] * np.sqrt(results["N"])
    for first, second in itertools.combinations(range(len(labels)), 2):
        both = ~np.isnan(results["Z"][first] + results["Z"][second])
        if both.sum() < LEAST_COMPARED:
            continue
        pair = f"{labels[first]} and {labels[second]}"
        same = {name: np.allclose(x[first, both], x[second, both]) for name, x in results.items()}
        if same["Z"]:
            raise InputError(f"{pair} hold the same results; each study must count once")
        if same["EAF"] and same["N"]:
            log.warn(
                f"The sample sizes and frequencies of {pair} are the same. If they are of the "
                "same people the P values are too small; `pool` combines imputations of one cohort."
            )
        ratios = np.abs(np.log(spreads[first] / spreads[second]))
        ratios = ratios[np.isfinite(ratios)]
        if len(ratios) and not by_size and (ratio := np.exp(np.median(ratios))) > OTHER_UNITS:
            log.warn(
                f"For their sizes, the standard errors of {pair} differ {ratio:.0f}-fold. If "
                "the trait is in other units, rescale one of them."
            )


def _in_order(union: Union) -> Iterator[Indices]:
    """Batches of rows, by chromosome and position. Variants without them come last."""
    pages = union.variants.pages(["CHR"])
    names = sorted(
        {name for page in pages for name in page["CHR"].drop_nulls().unique()}, key=sort_key
    )
    number = pl.col("CHR").cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names))
    last = 2**POSITION_BITS - 1
    key = number * 2**POSITION_BITS + pl.col("BP").clip(0, last).fill_null(last)
    keys = np.concatenate([x.select(key).to_series() for x in union.variants.pages(["CHR", "BP"])])
    order = np.argsort(keys, kind="stable")
    del keys
    return (order[start : start + ROWS_AT_ONCE] for start in range(0, len(order), ROWS_AT_ONCE))


@np.errstate(divide="ignore", invalid="ignore")
def _combined(union: Union, rows: Indices, by_size: bool) -> pl.DataFrame:
    from scipy.special import chdtrc

    results = _results(union, rows)
    errors = results["N"] ** -0.5 if by_size else results["SE"]
    betas = results["Z"] * errors if by_size else results["BETA"]
    has = np.isfinite(betas + errors) & (errors > 0)
    betas = np.where(has, betas, 0)
    variances = np.where(has, errors**2, np.inf)
    studies = has.sum(axis=0)
    beta, se = _weighted(betas, variances)
    weights = 1 / variances
    freedom = np.where(studies > 1, studies - 1, np.nan)
    q = np.where(studies > 1, (weights * (betas - beta) ** 2).sum(axis=0), np.nan)
    excess = np.maximum(q - freedom, 0)
    between = excess / (1 / se**2 - (weights**2).sum(axis=0) * se**2)
    random_beta, random_se = _weighted(betas, variances + np.nan_to_num(between))
    sizes = np.where(has, results["N"], 0).sum(axis=0)
    shares = np.where(np.isnan(sizes), weights, results["N"])
    shares = np.where(has & ~np.isnan(results["EAF"]), shares, 0)
    log10p = _core.log10p(beta / se)
    scale = np.nan if by_size else 1
    columns = {
        "EAF": np.nansum(shares * results["EAF"], axis=0) / shares.sum(axis=0),
        "N": sizes.round(),
        "BETA": scale * beta,
        "SE": scale * se,
        "P": 10.0**-log10p,
        "LOG10P": log10p,
        "Z": beta / se,
        "STUDIES": studies,
        "DIRECTION": _directions(betas, has),
        "Q": q,
        "Q_P": chdtrc(freedom, q),
        "I2": 100 * excess / np.maximum(q, freedom),
        "RANDOM_BETA": scale * random_beta,
        "RANDOM_SE": scale * random_se,
        "RANDOM_P": 10.0 ** -_core.log10p(random_beta / random_se),
    }
    variants = union.variants.take(rows, KEYS).with_columns(UPPER)
    table = variants.hstack(pl.DataFrame(columns, nan_to_null=True))
    return table.with_columns(pl.col("N").cast(pl.Int64, strict=False)).filter(studies > 0)


def _weighted(betas: Floats, variances: Floats) -> tuple[Floats, Floats]:
    precision = (1 / variances).sum(axis=0)
    return (betas / variances).sum(axis=0) / precision, precision**-0.5


def _directions(betas: Floats, has: Flags) -> pl.Series:
    """As METAL writes them."""
    codes = np.where(has, np.sign(betas).astype(int) + 1, 3)
    letters = np.ascontiguousarray(np.frombuffer(b"-0+?", np.uint8)[codes].T)
    return pl.Series(letters.view(f"S{len(betas)}").ravel()).cast(pl.String)
