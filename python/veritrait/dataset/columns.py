"""What each column of a table holds: its type, and which of its values mean missing."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, Names
from veritrait.io.names import as_list, matching, require
from veritrait.io.tables import Table
from veritrait.runtime import log
from veritrait.runtime.log import examples

CONTROL_AND_CASE = [("false", "true"), ("no", "yes"), ("n", "y"), ("control", "case")]
LIKELY_CODES = {-1, -2, -3, -7, -9, -10, -11, -13, -21, -23, -99, -121, -313, -818, -999, -9999}
MAX_SPELLINGS = 50
"""A column with more labels than this may be free text, in which any spelling goes."""
DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d{2,4})([ T].*)?$"


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Settles what the values of a table leave open. Lists of columns take globs."""

    binary: Names = field(
        default=(),
        metadata={"help": "Columns with two values; 0/1/2 is read as missing/control/case."},
    )
    quantitative: Names = field(default=(), metadata={"help": "Columns to use as numbers."})
    categorical: Names = field(default=(), metadata={"help": "Columns whose values are labels."})
    missing_code: Names = field(
        default=(),
        metadata={"help": "VALUE or COLUMN=VALUE means missing; the value 'none' keeps -9."},
    )


class Kind(enum.Enum):
    QUANTITATIVE = "quantitative"
    BINARY = "binary"
    ZERO_ONE_TWO = "0/1/2"
    CATEGORICAL = "categorical"
    DATE = "date"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: Floats
    """NaN where missing. Binary values are 0 and 1, and labels are places in `levels`."""
    levels: tuple[str, ...] = ()


def check_settings(settings: Columns, names: Sequence[str]) -> None:
    """A setting for a column that no table has is a typo, and must not pass unnoticed."""
    for kind in ("binary", "quantitative", "categorical"):
        require(getattr(settings, kind), names, f"--{kind}", "the input")
    coded = [code.rpartition("=")[0] for code in as_list(settings.missing_code)]
    require(coded, names, "--missing-code", "the input")


def interpret(table: Table, cells: pl.Series, settings: Columns) -> Column:
    """Types one column of `table`, noting each judgement."""
    name = cells.name

    def is_picked(patterns: Names) -> bool:
        return bool(patterns) and name in matching(patterns, table.names)

    declared = [kind for kind in Kind if is_picked(getattr(settings, kind.value, ()))]
    if len(declared) > 1:
        raise InputError(f"{name!r} is declared both {declared[0].value} and {declared[1].value}")
    kind = declared[0] if declared else None
    pairs = (code.rpartition("=") for code in as_list(settings.missing_code))
    codes = [value for pattern, _, value in pairs if not pattern or is_picked([pattern])]
    if cells.dtype == pl.String:
        cells = cells.set(cells.is_in(codes), None)
        if kind != Kind.QUANTITATIVE and _is_text(cells, table.numbers(cells), kind):
            return _labels(cells if "none" in codes else cells.set(cells == "-9", None), kind)
    way_out = f"correct it, or pass --missing-code '{name}=VALUE' or --categorical '{name}'"
    values = table.strict_numbers(cells, way_out).to_numpy()
    if np.isinf(values).any():
        raise InputError(f"{table.label}, column {name!r}: a value is infinite; make it NA")
    values = _blank_codes(name, values, codes)
    if kind == Kind.CATEGORICAL:
        levels, places = np.unique(values, return_inverse=True)
        names = tuple(f"{level:.15g}" for level in levels[~np.isnan(levels)])
        return Column(name, kind, np.where(np.isnan(values), np.nan, places), names)
    return _numbers(name, values, kind)


def _is_text(cells: pl.Series, numbers: pl.Series, kind: Kind | None) -> bool:
    """Whether a column holds labels, rather than numbers with some text among them."""
    text = cells.filter(numbers.is_null()).drop_nulls()
    if text.is_empty() or kind == Kind.CATEGORICAL:
        return not text.is_empty()
    # 1,234 and 12% are numbers that we cannot read, not labels.
    numeric = numbers.is_not_null() | cells.str.contains(r"^[-+<>$€£(]?\s*\d[\d.,' ]*[-%)]?$")
    numeric = (numeric & ~cells.str.contains(DATE) & (cells != "-9")).fill_null(False)
    labels = cells.filter(~numeric).drop_nulls()
    return len(labels) > numeric.sum() and labels.n_unique() >= cells.filter(numeric).n_unique()


def _labels(cells: pl.Series, kind: Kind | None) -> Column:
    name = cells.name
    levels = cells.drop_nulls().unique().sort()
    folded = set(levels.str.to_lowercase())
    pair = next((pair for pair in CONTROL_AND_CASE if folded <= set(pair)), None)
    if pair and kind != Kind.CATEGORICAL:
        cells = cells.str.to_lowercase()
        levels = pl.Series(pair)
        kind = Kind.BINARY
    if kind == Kind.BINARY:
        if len(levels) != 2:
            raise InputError(f"--binary: {name!r} has {len(levels)} values: {examples(levels)}")
        log.note(f"{name} is binary, with {levels[1]} as the case value.")
    elif kind is None:
        kind = Kind.DATE if levels.str.contains(DATE).all() else Kind.CATEGORICAL
        if kind == Kind.CATEGORICAL and len(levels) <= MAX_SPELLINGS:
            _check_spellings(name, levels)
    places = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Float64)
    return Column(name, kind, places.to_numpy(), tuple(levels))


def _check_spellings(name: str, levels: pl.Series) -> None:
    """Urban and urban are probably one label, but Aa and AA are not, so the user must say."""
    plain = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".\0")
    if plain.is_duplicated().any():
        alike = levels.filter(plain == plain.filter(plain.is_duplicated())[0])
        raise InputError(
            f"{name!r} has the labels {examples(alike)}, which look like one; spell them alike, "
            f"or pass --categorical '{name}' if they differ"
        )


def _is_zero_one_two(values: Floats) -> bool:
    parts = (values[:64], values)  # The first few settle most columns.
    return all(((x == 0) | (x == 1) | (x == 2) | np.isnan(x)).all() for x in parts)


def _numbers(name: str, values: Floats, kind: Kind | None) -> Column:
    if kind != Kind.QUANTITATIVE and _is_zero_one_two(values):
        present = [code for code in (0, 1, 2) if (values == code).any()]
    elif kind == Kind.BINARY:
        present = pl.Series(values).drop_nans().unique().sort().to_list()
    else:
        return Column(name, Kind.QUANTITATIVE, values)
    if present == [0, 1, 2] and kind:
        values = np.where(values == 0, np.nan, values)
        present = [1, 2]
        log.note(f"{name}: 0 is read as missing.")
    if present == [0, 1, 2]:
        return Column(name, Kind.ZERO_ONE_TWO, values)
    if len(present) > 2:
        raise InputError(f"--binary: {name!r} has {len(present)} values: {examples(present)}")
    if len(present) < 2 or (present == [0, 2] and not kind):
        return Column(name, Kind.QUANTITATIVE, values)
    log.note(f"{name} is binary, with {present[1]:g} as the case value.")
    cases = np.where(np.isnan(values), np.nan, values == present[1])
    return Column(name, Kind.BINARY, cases, tuple(f"{level:.15g}" for level in present))


def _blank_codes(name: str, values: Floats, codes: list[str]) -> Floats:
    numeric = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if len(numeric):
        values = np.where(np.isin(values, numeric), np.nan, values)
    if "none" in codes:
        return values
    if (nines := values == -9).any():
        if not _nine_is_code(values[~nines & ~np.isnan(values)], int(nines.sum())):
            log.note(f"{name}: -9 is read as a value, as the column ranges over it.")
            return values
        log.note(f"{name}: -9 is read as missing ({nines.sum():,} cells).")
        values = np.where(nines, np.nan, values)
    if _only_codes_are_negative(values):
        found = ", ".join(f"{code:g}" for code in np.unique(values[values < 0]))
        log.warn(
            f"{name}: its only negative values are {found}, which are often codes for missing. "
            f"They are used as numbers; if they are codes, pass --missing-code '{name}=VALUE'."
        )
    return values


def _only_codes_are_negative(values: Floats) -> bool:
    head = values[:256]
    if not LIKELY_CODES.issuperset(head[head < 0]):
        return False
    negative = values[values < 0]
    return len(negative) > 0 and LIKELY_CODES.issuperset(np.unique(negative))


def _nine_is_code(others: Floats, nines: int) -> bool:
    """-9 is a code if it stands apart from the other values, or far outnumbers its neighbours."""
    if not (others < 0).any() or _only_codes_are_negative(others):
        return True
    spread = max(1.0, float(np.std(others)))
    if others.min() > -9 + spread:
        return True
    nearby = np.unique(others[np.abs(others + 9) <= spread], return_counts=True)[1]
    return bool(nines > 5 * nearby.max(initial=1))
