"""Which rows belong to the one analysis that a table is read as."""

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Indices
from veritrait.io.sumstats.layout import Layout
from veritrait.io.tables import Table
from veritrait.runtime import log
from veritrait.runtime.log import examples

STRATA = {"TRAIT": "traits", "ANCESTRY": "ancestries", "STRATUM": "strata"}
COMPOUND = ["HAPLOTYPE", "DIPLOTYPE", "INTERACTION"]
NAMELESS = (pl.col("SNP") == ".").fill_null(True) & pl.col("BP").is_null()
MOST_CONFLICTS = 0.1
"""If a larger share of rows repeat a variant with other values, there are several analyses."""


def is_true(role: str) -> pl.Expr:
    return pl.col(role).str.to_lowercase().is_in(["true", "t", "1", "yes", "y"]).fill_null(False)


def without(frame: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
    flags = frame.select(unwanted.fill_null(False)).to_series()
    log.drop(reason, flags.sum())
    return frame.filter(~flags) if flags.any() else frame


def one_analysis(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Adds LINE, each row's number. MODEL becomes DOM, REC, or null for an additive row."""
    label = layout.table.label
    for role, kind in STRATA.items():
        if frame[role].count() and len(values := frame[role].drop_nulls().unique().sort()) > 1:
            raise InputError(
                f"{label} holds several {kind} in {layout.column(role)} ({examples(values)}); give "
                f"one at a time, or pass --field {role}= if the column is only an annotation"
            )
    conditional = ~pl.col("CRITERIA").is_in(["NA", "."])
    for role, flag in [*((role, is_true(role)) for role in COMPOUND), ("CRITERIA", conditional)]:
        if frame[role].count() and (count := frame.select(flag.sum()).item()):
            raise InputError(
                f"{label}: {layout.column(role)} marks {count:,} rows as depending on more than "
                "one variant, which is not supported; remove those rows"
            )
    frame = _with_model(frame.with_row_index("LINE"))
    if frame["UNRELIABLE"].count():
        reason = (
            f"rows of summary statistics that {layout.column('UNRELIABLE')} marks as unreliable"
        )
        frame = without(frame, is_true("UNRELIABLE"), reason)
    return frame


def _with_model(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(frame[role].count() for role in ("MODEL", "DOMINANT", "RECESSIVE")):
        return frame
    model = pl.col("MODEL").str.to_uppercase().str.extract("^(?:IS_)?(DOM|REC)")
    dominant = pl.when(is_true("DOMINANT")).then(pl.lit("DOM"))
    recessive = pl.when(is_true("RECESSIVE")).then(pl.lit("REC"))
    return frame.with_columns(MODEL=pl.coalesce(dominant, recessive, model))


def additive(frame: pl.DataFrame, layout: Layout, roles: list[str]) -> pl.DataFrame:
    """The rows that are additive by their TEST, or also by their MODEL."""
    for role in roles:
        if not frame[role].count():
            continue
        terms = frame[role].drop_nulls().unique().sort()
        # regenie names its tests ADD-WGR-FIRTH and the like.
        kept = terms.str.contains("(?i)^ADD(ITIVE)?($|-)") & ~terms.str.contains("-INT")
        other = pl.col(role).is_in(terms.filter(~kept).implode())
        frame = without(frame, other, "rows of summary statistics for other terms than ADD")
        if frame.is_empty():
            raise InputError(
                f"{layout.table.label} has no additive test: {layout.column(role)} holds "
                f"{examples(terms)}; to use them all the same, pass --field {role}="
            )
    return frame


def distinct(frame: pl.DataFrame, table: Table, keys: list[str], values: list[str]) -> pl.DataFrame:
    """One of each set of identical rows, and none of those that disagree about a variant."""
    keys = [name for name in keys if frame[name].count()]
    suspects = frame[_sharing_a_hash(frame, keys)] if keys else frame.clear()
    if suspects.is_empty():
        return frame
    kept = suspects.unique([*keys, *values], keep="first", maintain_order=True)
    log.drop("rows that repeat an identical row", len(suspects) - len(kept))
    conflicts = kept.filter(pl.struct(keys).is_duplicated())
    if len(conflicts) > MOST_CONFLICTS * len(frame):
        _refuse_conflicts(conflicts, table, keys)
    if alleles := [name for name in keys if name.startswith("A2")]:
        # Without both alleles, they may be different variants at one site.
        conflicts = conflicts.drop_nulls(alleles)
        log.drop("rows that repeat a variant with other values", len(conflicts))
        kept = kept.join(conflicts, "LINE", how="anti")
    dropped = suspects.join(kept, "LINE", how="anti")["LINE"]
    return frame.filter(~pl.col("LINE").is_in(dropped.implode()))


def _sharing_a_hash(frame: pl.DataFrame, keys: list[str]) -> Indices:
    """Rows that may be repeats. Sorting one or two columns' hashes is quicker than grouping."""
    placed = "BP" in keys and not frame["BP"].has_nulls()
    site = [name for name in keys if name in (("BP", "CHR") if placed else ("BP", "SNP"))]
    hashes = frame.select(site or keys).hash_rows().to_numpy()
    ordered = np.sort(hashes)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if repeated.is_empty():
        return np.empty(0, np.int64)
    return np.flatnonzero(pl.Series(hashes).is_in(repeated.implode()))


def _refuse_conflicts(conflicts: pl.DataFrame, table: Table, keys: list[str]) -> None:
    """Names the column that tells the repeats apart with the fewest values."""
    cells = table.read(table.names, text=table.names)[conflicts["LINE"]]
    variant = conflicts.select(keys).hash_rows()
    telling = [x for x in cells if not pl.DataFrame({"0": variant, "1": x}).is_duplicated().any()]
    differ = ""
    if telling:
        column = min(telling, key=pl.Series.n_unique)
        differ = f", such as in {column.name!r} ({examples(column.unique().sort())})"
    raise InputError(
        f"{table.label}: {len(conflicts):,} rows repeat a variant with other values{differ}; "
        "give one analysis at a time"
    )
