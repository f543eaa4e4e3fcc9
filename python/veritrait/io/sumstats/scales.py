"""Checks effects, errors and P values against each other, and finds the scale of each."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.io.sumstats.derived import LN_10, Rounding, Scales, with_effects
from veritrait.io.sumstats.layout import SIGNIFICANCE, Layout

LEAST_ROWS = 3
LEEWAY = 1.5
"""The factor by which two values of log P may differ, as tests and corrections do."""
COARSE = 0.01
"""If rounding may move a tenth of the Z by more than this, P gives Z where it is more precise."""

type Range = tuple[Floats, Floats]


def find_scales(
    sample: pl.DataFrame, extremes: pl.DataFrame, layout: Layout, *, has_n: bool, with_p: bool
) -> Scales:
    """`sample` are evenly spaced rows, and `extremes` hold each column's least and greatest."""
    for role, what in [("OR", "an odds ratio"), ("SE", "a standard error")]:
        if len(negative := extremes[role].filter(extremes[role] < 0)):
            way_out = f"if it holds log odds, pass --field BETA={layout.headings.get(role)}"
            raise InputError(
                f"{layout.table.label}, column {layout.column(role)}: {negative[0]:g} is not "
                f"{what}; {way_out if role == 'OR' else 'write NA for a missing value'}"
            )
    z_rounding = _z_rounding(sample)
    extremes = with_effects(extremes)
    sample = with_effects(sample).with_columns(ROUNDING=z_rounding)
    log10p = _stated_log10p(extremes, sample, layout)
    _check_effects(sample, layout)
    _check_ratio_errors(sample.with_columns(LOG10P=log10p), layout)
    has_log10p = bool(extremes.select(log10p.count()).item())
    coarse = sample.drop_nulls("BETA")["ROUNDING"].fill_null(math.inf) > COARSE
    rounding = None
    if has_log10p and 10 * coarse.sum() > len(coarse):
        p_rounding = (_rounding(sample["P"]) / pl.col("P")).fill_nan(0).fill_null(0)
        rounding = Rounding(z_rounding, p_rounding)
    has_negative_effects = sample["Z"].count() and (sample["BETA"] < 0).any()
    return Scales(
        log10p,
        rounding,
        z_is_unsigned=bool(has_negative_effects and (extremes["Z"] >= 0).all()),
        has_n=has_n,
        has_se=bool(extremes["SE"].count()),
        has_log10p=has_log10p,
        p_is_log=not extremes["P"].is_between(0, 1).all(),
        with_p=with_p,
    )


def _rounding(sample: pl.Series) -> pl.Expr:
    """Half a unit in the last place printed, whether the column has fixed decimals or digits."""
    values = np.abs(sample.drop_nulls().to_numpy())
    values = values[(values > 1e-100) & (values < 1e100)]
    if not len(values):
        return pl.lit(0.0)

    def unit(scaled: Floats) -> float:
        exact = (10.0**-at for at in range(8) if np.allclose(scaled.round(at), scaled, 1e-12, 0))
        return next(exact, 0.0)

    magnitude = 10.0 ** pl.col(sample.name).abs().log10().floor()
    digits = unit(values / 10 ** np.floor(np.log10(values)))
    return pl.max_horizontal(unit(values), digits * magnitude) / 2


def _z_rounding(sample: pl.DataFrame) -> pl.Expr:
    """How far rounding may have moved BETA / SE."""
    of_ratio = _rounding(sample["OR"]) / pl.col("OR")
    beta = _rounding(sample["BETA"]) if sample["BETA"].count() else of_ratio
    se = _rounding(sample["SE"])
    return ((beta + pl.col("BETA").abs() * se / pl.col("SE")) / (pl.col("SE") - se).abs()).fill_nan(
        math.inf
    )


def _range(z: pl.Series, sample: pl.DataFrame, rounding: Floats | float = 0.0) -> Range:
    """The values of -log10 P that fit these statistics, whether they are z or t."""
    size = z.abs().to_numpy()
    df = (sample["N"].fill_null(1e9).to_numpy() - 2).clip(1, 1e9)
    return _core.log10p((size - rounding).clip(0), df), _core.log10p(size + rounding)


def _ranges(sample: pl.DataFrame, layout: Layout) -> Iterator[tuple[str, Range]]:
    """What each other column says of -log10 P."""
    if (z := sample["BETA"] / sample["SE"]).count():
        effect = layout.column("OR" if sample["OR"].count() else "BETA")
        rounding = sample["ROUNDING"].fill_null(0).to_numpy().clip(max=1e6)
        yield f"{effect} over {layout.column('SE')}", _range(z, sample, rounding)
    if sample["Z"].count():
        yield layout.column("Z"), _range(sample["Z"], sample)


def _disagree(log10p: Floats, expected: Range) -> bool:
    """In most of the rows that can tell."""
    lower, upper = expected
    telling = np.isfinite(log10p + lower) & (np.maximum(log10p, lower) > 0.5)
    # Many programs print no P below some floor.
    floored = log10p == log10p.max(initial=0, where=telling)
    telling &= ~floored | (floored.sum() == 1)
    fits = (log10p >= lower / LEEWAY - 0.05) & (log10p <= upper * LEEWAY + 0.05)
    return bool(telling.sum() >= LEAST_ROWS and fits[telling].mean() < 0.5)


def _stated_log10p(extremes: pl.DataFrame, sample: pl.DataFrame, layout: Layout) -> pl.Expr:
    """-log10 P from the table's own columns, once they are known to agree with the rest."""
    ranges = list(_ranges(sample, layout))
    stated: list[pl.Expr] = []
    for role in SIGNIFICANCE:
        if not extremes[role].count():
            continue
        log10p = _reading(extremes[role], sample, ranges, layout)
        values = sample.select(log10p).to_series().to_numpy()
        for other, expected in ranges:
            if _disagree(values, expected):
                raise InputError(
                    f"{layout.table.label}: {layout.column(role)} does not agree with {other} in "
                    f"most rows; {_way_out(role, values, sample, layout)}"
                )
        ranges.append((layout.column(role), (values, values)))
        stated.insert(0, log10p)
    return pl.coalesce(stated) if stated else pl.col("LOG10P")


def _reading(
    column: pl.Series, sample: pl.DataFrame, ranges: list[tuple[str, Range]], layout: Layout
) -> pl.Expr:
    """Programs differ on the sign of a logarithm, and some on its base."""
    role = column.name
    size = pl.col(role).abs()
    outside = column.filter((column < 0) | (column > 1)) if role == "P" else column
    if outside.is_empty():
        return pl.coalesce("TINY_P", size.log10().abs())
    if role in ("LOG10P", "LNP"):
        return size if role == "LOG10P" else size / LN_10
    if ranges and not ((column < 0).any() and (column > 0).any()):
        expected = ranges[-1][1]
        middle = (expected[0] + expected[1]) / 2
        values = sample[role].abs().to_numpy()
        if (telling := np.isfinite(values + middle) & (middle > 0.3)).any():
            ratio = np.median(values[telling] / middle[telling])
            if role == "LOGP" or min(abs(ratio - 1), abs(ratio / LN_10 - 1)) < 0.1:
                return size / LN_10 if ratio > math.sqrt(LN_10) else size
    name = layout.headings[role]
    fault = f"{outside[0]:g} is not a P value" if role == "P" else "the base of the log is unknown"
    raise InputError(
        f"{layout.table.label}, column {name!r}: {fault}; if the column holds -log10 P, pass "
        f"--field LOG10P={name}, or for ln P, --field LNP={name}"
    )


def _way_out(role: str, log10p: Floats, sample: pl.DataFrame, layout: Layout) -> str:
    """Tries the usual mix-ups."""
    headings = layout.headings
    z = sample["BETA"] / sample["SE"]
    guesses = [
        ("BETA", "OR", "odds ratios", log10p, sample["BETA"].log() / sample["SE"]),
        ("OR", "BETA", "log odds", log10p, sample["OR"] / sample["SE"]),
        ("LOG10P", "LNP", "ln P", log10p / LN_10, z if role == "LOG10P" else z.clear(len(z))),
    ]
    for taken, meant, content, values, statistic in guesses:
        usable = statistic.is_finite().sum() > 0.9 * z.count() > 0
        if taken in headings and usable and not _disagree(values, _range(statistic, sample)):
            name = headings[taken]
            return f"if {name!r} holds {content}, pass --field {meant}={name}"
    return "leave the wrong one out, as in --field SE=, --field Z= or --field P="


def _check_effects(sample: pl.DataFrame, layout: Layout) -> None:
    """Columns that give a direction must give the same one. Alone, an effect must look like one."""
    label = layout.table.label
    directions = {"OR": sample["OR"] - 1}
    if (sample["Z"] < 0).any():
        directions["Z"] = sample["Z"]
    for role, values in directions.items():
        opposed = (sample["BETA"] * values < 0).drop_nulls()
        if len(opposed) >= LEAST_ROWS and opposed.sum() > 0.25 * len(opposed):
            effect = layout.column("BETA" if "BETA" in layout.headings else "OR")
            raise InputError(
                f"{label}: {layout.column(role)} and {effect} point in opposite directions in many "
                f"rows; leave the wrong one out, as in --field {role}="
            )
    tested = any(sample[role].count() for role in SIGNIFICANCE)
    if layout.named.keys() & {"BETA", "OR"} or (tested and sample["SE"].count()):
        return
    role = "OR" if sample["OR"].count() else "BETA"
    values = sample[role].drop_nulls()
    near = values.is_between(0, 0.5) if role == "OR" else values.is_between(0.7, 1.5)
    if values.n_unique() >= 5 and (values > 0).all() and near.sum() >= 0.75 * len(values):
        name = layout.headings.get(role)
        raise InputError(
            f"{label}: {name!r} looks like {'log odds' if role == 'OR' else 'odds ratios'}; "
            f"say which it holds, with --field OR={name} or --field BETA={name}"
        )


def _check_ratio_errors(sample: pl.DataFrame, layout: Layout) -> None:
    """An odds ratio's own SE is OR times that of its log, which is too near to `_disagree`."""
    rows = sample.filter(pl.col("LOG10P").is_between(0.5, 300), pl.col("OR") > 0, pl.col("SE") > 0)
    if len(rows) < 10 or "SE" not in layout.headings:
        return
    z = (rows["BETA"] / rows["SE"]).to_numpy()
    as_log, as_ratio = [
        np.median(np.abs(_core.log10p(z * scale) / rows["LOG10P"].to_numpy() - 1))
        for scale in (1.0, rows["OR"].to_numpy())
    ]
    if as_log > max(5 * as_ratio, 0.02):
        raise InputError(
            f"{layout.table.label}: P shows {layout.column('SE')} to be the standard error of "
            f"{layout.column('OR')}, not of its log; pass --field SE= to take it from P"
        )
