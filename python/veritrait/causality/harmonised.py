"""Instruments in TwoSampleMR's columns."""

from collections.abc import Mapping

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import TableLike
from veritrait.dataset.alleles import signs
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.header import Header
from veritrait.io.sumstats.repeats import distinct
from veritrait.io.sumstats.rows import is_true, without
from veritrait.io.tables import Table
from veritrait.runtime.pages import Whole

NUMBERS = {
    "BETA_EXPOSURE": "beta.exposure",
    "SE_EXPOSURE": "se.exposure",
    "BETA_OUTCOME": "beta.outcome",
    "SE_OUTCOME": "se.outcome",
    "N_EXPOSURE": "samplesize.exposure",
    "N_OUTCOME": "samplesize.outcome",
    "P_SELECTION": "pval.selection",
}
FREQUENCIES = {"EAF_EXPOSURE": "eaf.exposure", "EAF_OUTCOME": "eaf.outcome"}
TEXT = {
    "SNP": "SNP rsid",
    "EXPOSURE": "exposure exposure_name trait.exposure phenotype.exposure risk_factor",
    "OUTCOME": "outcome outcome_name trait.outcome phenotype.outcome",
    "ID_EXPOSURE": "id.exposure exposure_id",
    "ID_OUTCOME": "id.outcome outcome_id",
    "A1_EXPOSURE": "effect_allele.exposure",
    "A2_EXPOSURE": "other_allele.exposure",
    "A1_OUTCOME": "effect_allele.outcome",
    "A2_OUTCOME": "other_allele.outcome",
    "KEEP": "mr_keep",
    "REMOVE": "remove",
}
EFFECTS = list(NUMBERS)[:4]
PAIR = ["EXPOSURE", "OUTCOME"]


def read_harmonised(source: TableLike, fields: Mapping[str, str], p1: float) -> pl.DataFrame:
    """`PAIR`, which tell the analyses apart, and `NUMBERS`."""
    table = Table(source, label="the instruments")
    roles = NUMBERS | FREQUENCIES | TEXT
    headings = Header(table.names).roles(roles) | Fields(fields).of(table, roles)
    headings = {role: name for role, name in headings.items() if name}
    if absent := [role for role in EFFECTS if role not in headings]:
        raise InputError(
            f"{table.label} has no column for {absent[0]}; name it with --field {absent[0]}=COLUMN"
        )
    cells = table.read(list(headings.values()), text=[headings.get(role, "") for role in TEXT])
    readers = dict.fromkeys(NUMBERS, table.strict_numbers) | dict.fromkeys(
        FREQUENCIES, table.numbers
    )
    frame = pl.DataFrame(
        readers.get(role, pl.Series.clone)(cells[name]).alias(role)
        for role, name in headings.items()
    )
    frame = frame.with_row_index("LINE").with_columns(
        pl.lit(None, pl.String if role in TEXT else pl.Float64).alias(role)
        for role in roles.keys() - headings.keys()
    )
    frame = frame.with_columns(_label(frame, role) for role in PAIR)
    if "KEEP" in headings:
        frame = without(frame, ~is_true("KEEP"), "instruments whose mr_keep is false")
    frame = without(frame, is_true("REMOVE"), "instruments whose remove is true")
    if "P_SELECTION" in headings:
        is_weak = (pl.col("P_SELECTION") >= p1).fill_null(True)
        frame = without(frame, is_weak, f"instruments whose pval.selection is not below {p1:g}")
    if frame["SNP"].count():
        keys = [*PAIR, "SNP", "A1_EXPOSURE", "A2_EXPOSURE"]
        frame = distinct(Whole(frame), table, keys, EFFECTS).collect()
    return _on_one_allele(frame).select(*PAIR, *NUMBERS)


def _label(frame: pl.DataFrame, role: str) -> pl.Expr:
    """A trait's name, with its ID if two studies share the name."""
    name = pl.coalesce(role, f"ID_{role}")
    if frame.select(role, f"ID_{role}").n_unique() == frame.select(name).n_unique():
        return name
    return pl.concat_str(role, f"ID_{role}", separator=" ", ignore_nulls=True)


def _on_one_allele(frame: pl.DataFrame) -> pl.DataFrame:
    """Two tables that were only joined may name different effect alleles."""
    sides = {"OUTCOME": "", "EXPOSURE": "_reference"}
    pairs = frame.select(
        pl.col(f"{role}_{side}").alias(role + end)
        for side, end in sides.items()
        for role in ("A1", "A2", "EAF")
    ).with_columns(pl.col(pl.String).str.to_uppercase())
    differ = (pairs["A1"] != pairs["A1_reference"]).fill_null(False)
    sign = pl.repeat(1.0, len(frame), eager=True)
    sign.scatter(differ.arg_true(), signs(pairs.filter(differ)))
    return frame.with_columns(pl.col("BETA_OUTCOME") * sign)
