"""Which columns of a raw table the proxy is built from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats
from veritrait.dataset.columns import Column, Kind
from veritrait.imputation.layout import NOT_TRAITS, why_unusable
from veritrait.io.names import field_of
from veritrait.runtime import log
from veritrait.runtime.log import examples

NEAR_COPY = 0.95
LEAST_SHARE = 0.01
"""An input must be known for this share of both the labelled and the unlabelled."""


@dataclass(frozen=True)
class Inputs:
    used: list[Column]
    table: pl.DataFrame
    """INPUT, USED, REASON, the shares known in the LABELLED and UNLABELLED, R with the target."""

    def require_some(self, target: str) -> None:
        names = self.table["INPUT"]
        why = f"{examples(names)} are all unusable" if len(names) else "the table has no other"
        if not self.used:
            raise InputError(
                f"no column can predict {target}: {why}; the proxy needs inputs measured in both "
                "labelled and unlabelled samples"
            )


def _correlation(first: Floats, second: Floats) -> float | None:
    both = ~np.isnan(first + second)
    if both.sum() < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return None
    return float(np.corrcoef(first[both], second[both])[0, 1])


def choose_inputs(
    read: Callable[[str], Column], names: list[str], named: bool, target: Column, unlabelled: Flags
) -> Inputs:
    """`named` says that the user listed the inputs, so only those that cannot work are left out."""
    labelled = ~np.isnan(target.values)
    seen: dict[int, str] = {}

    def why_left_out(name: str) -> str:
        if not named and name.lower() in NOT_TRAITS:
            return "an ID"
        if not named and field_of(name) == field_of(target.name):
            return "another instance of the target's field"
        if reason := _unusable(read(name), labelled, unlabelled):
            return reason
        twin = seen.setdefault(hash(read(name).values.tobytes()), name)
        return "" if twin == name else f"a copy of {twin}"

    used = []
    rows: list[tuple[object, ...]] = []
    for name in names:
        if reason := why_left_out(name):
            log.note(f"{name} is not used as an input: it is {reason}.")
            rows.append((name, False, reason, None, None, None))
            continue
        used.append(column := read(name))
        known = ~np.isnan(column.values)
        r = None if column.kind == Kind.CATEGORICAL else _correlation(column.values, target.values)
        if r and abs(r) > NEAR_COPY:
            log.warn(
                f"The input {name} has r = {r:.3f} with {target.name}. If it is derived from "
                "the target, leave it out with --exclude-inputs."
            )
        rows.append((name, True, None, known[labelled].mean(), known[unlabelled].mean(), r))
    schema = {"INPUT": pl.String, "USED": pl.Boolean, "REASON": pl.String}
    schema |= dict.fromkeys(["LABELLED", "UNLABELLED", "R"], pl.Float64)
    return Inputs(used, pl.DataFrame(rows, schema, orient="row"))


def _unusable(column: Column, labelled: Flags, unlabelled: Flags) -> str:
    known = ~np.isnan(column.values)
    if reason := why_unusable(column):
        return reason
    if not known.any() or not np.ptp(column.values[known]):
        return "constant or empty"
    for group, name in [(unlabelled, "labelled"), (labelled, "unlabelled")]:
        if known[group].mean() < LEAST_SHARE:
            return f"measured only in the {name}"
    return ""
