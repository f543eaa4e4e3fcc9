"""Checks effects, errors and P values against each other, and derives those that are missing."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.io.sumstats.layout import Layout

SAMPLE = 2000
"""A fault of scale affects a whole column, so this many rows are checked."""
LEAST_ROWS = 3
LEEWAY = 1.5
"""The factor by which two values of log P may differ, as tests and corrections do."""
COARSE = 0.01
"""If rounding may move a tenth of the Z by more than this, P gives Z where it is more precise."""
Z_95 = 1.959964
LN_10 = math.log(10)

type Range = tuple[Floats, Floats]


def with_statistics(frame: pl.DataFrame, layout: Layout, *, with_p: bool) -> pl.DataFrame:
    """Fills in BETA, SE and Z; and P and LOG10P, which without `with_p` are not taken from Z."""
    for role, what in [("OR", "an odds ratio"), ("SE", "a standard error")]:
        if len(negative := frame[role].filter(frame[role] < 0)):
            way_out = f"if it holds log odds, pass --field BETA={layout.headings.get(role)}"
            raise InputError(
                f"{layout.table.label}, column {layout.column(role)}: {negative[0]:g} is not "
                f"{what}; {way_out if role == 'OR' else 'write NA for a missing value'}"
            )
    step = max(len(frame) // SAMPLE, 1)
    rounding = _z_rounding(frame.gather_every(step))
    frame = _with_effects(frame)
    sample = frame.gather_every(step).with_columns(ROUNDING=rounding)
    log10p = _stated_log10p(frame, sample, layout)
    _check_effects(sample, layout)
    _check_ratio_errors(sample.with_columns(LOG10P=log10p), layout)
    frame = _with_z(frame.with_columns(LOG10P=log10p), sample, rounding)
    if len(frame) and not frame["SE"].count():
        se = pl.col("BETA") / pl.col("Z")
        frame = frame.with_columns(SE=pl.when(se.is_finite() & (se > 0)).then(se))
    return _with_p(frame) if with_p else frame


def _with_effects(frame: pl.DataFrame) -> pl.DataFrame:
    if frame["OR"].count():
        frame = frame.with_columns(pl.coalesce("BETA", pl.when(pl.col("OR") > 0).then("OR").log()))
    if frame["L95"].count():
        lower, upper = pl.col("L95"), pl.col("U95")
        of_ratio = pl.col("OR").is_not_null() | (lower > pl.col("BETA"))
        width = pl.when(of_ratio).then((upper / lower).log()).otherwise(upper - lower)
        frame = frame.with_columns(pl.coalesce("SE", width.fill_nan(None) / (2 * Z_95)))
    return frame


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


def _stated_log10p(frame: pl.DataFrame, sample: pl.DataFrame, layout: Layout) -> pl.Expr:
    """-log10 P from the table's own columns, once they are known to agree with the rest."""
    ranges = list(_ranges(sample, layout))
    stated: list[pl.Expr] = []
    for role in ("P", "LOG10P", "LNP", "LOGP"):
        if not frame[role].count():
            continue
        log10p = _reading(frame[role], sample, ranges, layout)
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
    unsigned = (sample["Z"] >= 0).all()
    for role, values in [("OR", sample["OR"] - 1), *[("Z", sample["Z"])] * (not unsigned)]:
        opposed = (sample["BETA"] * values < 0).drop_nulls()
        if len(opposed) >= LEAST_ROWS and opposed.sum() > 0.25 * len(opposed):
            effect = layout.column("BETA" if "BETA" in layout.headings else "OR")
            raise InputError(
                f"{label}: {layout.column(role)} and {effect} point in opposite directions in many "
                f"rows; leave the wrong one out, as in --field {role}="
            )
    tested = any(sample[role].count() for role in ("P", "LOG10P", "LNP", "LOGP"))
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


def _with_z(frame: pl.DataFrame, sample: pl.DataFrame, rounding: pl.Expr) -> pl.DataFrame:
    if sample["Z"].count() and (sample["BETA"] < 0).any() and (frame["Z"] >= 0).all():
        frame = frame.with_columns(Z=pl.col("Z") * pl.col("BETA").sign())
    if not (frame["Z"].has_nulls() and frame["BETA"].count()):
        return frame
    z = (pl.col("BETA") / pl.col("SE")).fill_nan(None)
    coarse = sample.drop_nulls("BETA")["ROUNDING"].fill_null(math.inf) > COARSE
    if 10 * coarse.sum() > len(coarse) and frame["LOG10P"].count():
        from scipy.special import ndtri_exp

        size = -ndtri_exp(-LN_10 * frame["LOG10P"].to_numpy() - math.log(2))
        # An effect that was rounded to -0.000 keeps its sign.
        from_p = pl.Series(np.copysign(size, frame["BETA"].to_numpy()), nan_to_null=True)
        p_rounding = (_rounding(sample["P"]) / pl.col("P")).fill_nan(0).fill_null(0)
        better = (p_rounding / from_p.abs().clip(0.8) < rounding).fill_null(True)
        usable = from_p.is_finite() & frame["BETA"].is_not_null()
        z = pl.when(better & usable).then(from_p).otherwise(z)
    return frame.with_columns(pl.coalesce("Z", z))


def _with_p(frame: pl.DataFrame) -> pl.DataFrame:
    """Z gives a P that is absent from the table, or was printed as 0."""
    log10p = frame["LOG10P"].to_numpy().copy()
    derive = np.isinf(log10p) if frame["LOG10P"].count() else np.ones(len(frame), bool)
    derive &= frame["Z"].is_not_null().to_numpy()
    log10p[derive] = _core.log10p(frame["Z"].to_numpy()[derive])
    frame = frame.with_columns(LOG10P=pl.Series(log10p, nan_to_null=True))
    if frame["P"].count() and not frame["P"].is_between(0, 1).all():
        frame = frame.with_columns(P=pl.lit(None, pl.Float64))
    if not frame["P"].has_nulls():
        return frame
    return frame.with_columns(P=pl.coalesce("P", 10.0 ** -pl.col("LOG10P")))
