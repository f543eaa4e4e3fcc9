"""What each column of a table holds: its type, and which of its values mean missing."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, Names
from veritrait.archive import storable
from veritrait.dataset.labels import check_spellings, folded, known_pair
from veritrait.dataset.missing import KEEP, blank_codes, refuse_codes
from veritrait.io.names import as_list, require
from veritrait.io.tables import Table
from veritrait.runtime import log
from veritrait.runtime.log import examples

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
        metadata={"help": "VALUE or COLUMN=VALUE means missing; 'none' keeps every number."},
    )
    case_label: Names = field(
        default=(), metadata={"help": "COLUMN=LABEL is the case, in a column with two values."}
    )
    id_column: Names = field(
        default=(), metadata={"help": "The column of IDs, or one for each table."}
    )


@storable
class Kind(enum.Enum):
    QUANTITATIVE = "quantitative"
    BINARY = "binary"
    ZERO_ONE_TWO = "0/1/2"
    CATEGORICAL = "categorical"
    DATE = "date"


@storable
@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: Floats
    """NaN where missing. Binary values are 0 and 1, and labels are places in `levels`."""
    levels: tuple[str, ...] = ()


def unnamed(values: Floats) -> Column:
    """A quantitative trait that is only a step of some calculation."""
    return Column("", Kind.QUANTITATIVE, values)


def check_settings(settings: Columns, names: Sequence[str]) -> None:
    """A setting for a column that no table has is a typo, and must not pass unnoticed."""
    for kind in ("binary", "quantitative", "categorical"):
        require(getattr(settings, kind), names, f"--{kind}", "the input")
    coded = [code.rpartition("=")[0] for code in as_list(settings.missing_code)]
    require(coded, names, "--missing-code", "the input")
    labelled = [label.rpartition("=")[0] for label in as_list(settings.case_label)]
    if not all(labelled):
        raise InputError("--case-label takes COLUMN=LABEL, as in --case-label status=ill")
    require(labelled, names, "--case-label", "the input")
    require(settings.id_column, names, "--id-column", "the input")


def declared_kind(table: Table, name: str, settings: Columns) -> Kind | None:
    kinds = [x for x in Kind if name in table.index.picked(getattr(settings, x.value, ()))]
    if Kind.BINARY not in kinds and table.index.values_for(name, settings.case_label):
        kinds.append(Kind.BINARY)
    if len(kinds) > 1:
        raise InputError(f"{name!r} is declared both {kinds[0].value} and {kinds[1].value}")
    return kinds[0] if kinds else None


def interpret(table: Table, cells: pl.Series, settings: Columns) -> Column:
    """Types one column of `table`, noting each judgement. A note names no label of the user's."""
    name = cells.name
    kind = declared_kind(table, name, settings)
    codes = table.index.values_for(name, settings.missing_code)
    case = next(iter(table.index.values_for(name, settings.case_label)), None)
    if cells.dtype == pl.String:
        cells = cells.set(cells.is_in(codes), None)
        if kind != Kind.QUANTITATIVE and _is_text(cells, table.numbers(cells), kind):
            return _labels(cells if KEEP in codes else cells.set(cells == "-9", None), kind, case)
    way_out = f"correct it, or pass --missing-code '{name}=VALUE' or --categorical '{name}'"
    values = blank_codes(name, table.strict_numbers(cells, way_out).to_numpy(), codes)
    if kind == Kind.CATEGORICAL:
        levels, places = np.unique(values, return_inverse=True)
        names = tuple(f"{level:.15g}" for level in levels[~np.isnan(levels)])
        return Column(name, kind, np.where(np.isnan(values), np.nan, places), names)
    if KEEP not in codes:
        refuse_codes(name, values, may_be_binary=kind != Kind.QUANTITATIVE)
    return _numbers(name, values, kind, case)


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


def _labels(cells: pl.Series, kind: Kind | None, case: str | None) -> Column:
    name = cells.name
    cells = cells.str.normalize("NFC")
    levels = cells.drop_nulls().unique().sort()
    if kind == Kind.BINARY or (kind is None and len(levels) <= MAX_SPELLINGS):
        plain = {level: folded(level) for level in levels}
        # Aa and AA are two labels, but Yes, yes and no are not three.
        if len(plain) == 2 and len(set(plain.values())) == 1 and not known_pair(plain.values()):
            plain = {level: level for level in levels}
        if pair := _control_and_case(name, sorted(set(plain.values())), kind, case):
            cases = cells.replace_strict(
                {x: float(plain[x] == pair[1]) for x in plain}, default=None
            )
            log.note(f"{name} is binary, with {pair[1]} as the case value.")
            return Column(name, Kind.BINARY, cases.cast(pl.Float64).to_numpy(), pair)
        if kind is None or len(levels) > 2:
            check_spellings(name, levels)
    if kind == Kind.BINARY:
        log.note(f"{name} is kept as labels, as no --case-label says which is the case.")
    is_date = kind is None and levels.str.contains(DATE).all()
    places = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Float64)
    return Column(
        name, Kind.DATE if is_date else Kind.CATEGORICAL, places.to_numpy(), tuple(levels)
    )


def _control_and_case(
    name: str, labels: list[str], kind: Kind | None, case: str | None
) -> tuple[str, str] | None:
    if case is None and (pair := known_pair(labels)):
        return pair
    if kind == Kind.BINARY and len(labels) != 2:
        raise _not_two(name, labels)
    if case is None:
        return None
    case = case if case in labels else folded(case)
    if case not in labels:
        raise InputError(f"--case-label: {name!r} holds {examples(labels)}, and no {case!r}")
    control = labels[-1] if labels[0] == case else labels[0]
    return control, case


def _not_two(name: str, values: Sequence[object]) -> InputError:
    return InputError(
        f"--binary: {name!r} has {len(values)} values: {examples(values, 5)}; "
        "give --missing-code those that mean missing"
    )


def _is_zero_one_two(values: Floats) -> bool:
    parts = (values[:64], values)  # The first few settle most columns.
    return all(((x == 0) | (x == 1) | (x == 2) | np.isnan(x)).all() for x in parts)


def _numbers(name: str, values: Floats, kind: Kind | None, case: str | None) -> Column:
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
        raise _not_two(name, present)
    if len(present) < 2 or (present == [0, 2] and not kind):
        return Column(name, Kind.QUANTITATIVE, values)
    levels = [f"{level:.15g}" for level in present]
    pair = _control_and_case(name, levels, kind, case) or tuple(levels)
    # Other numbers may be IDs, and a note is shared.
    shown = pair[1] if case or present[1] in (1, 2) else "the larger"
    log.note(f"{name} is binary, with {shown} as the case value.")
    cases = np.where(np.isnan(values), np.nan, values == present[levels.index(pair[1])])
    return Column(name, Kind.BINARY, cases, pair)
