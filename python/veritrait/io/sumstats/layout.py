"""Which column plays which role, from the header and from what the user named."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from veritrait._core import InputError
from veritrait.aliases import TableLike
from veritrait.io.sumstats.dialects import COMMON, DIALECTS, FREQUENCY, NUMBERS, PLAIN, Dialect
from veritrait.io.sumstats.effect_allele import PARTNERS, settle_alleles
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.header import Header, fold
from veritrait.io.tables import Table
from veritrait.io.text import require_file
from veritrait.runtime import log
from veritrait.runtime.log import examples

SIGNIFICANCE = ["P", "LOG10P", "LNP", "LOGP"]
RESULTS = ["BETA", "OR", "SE", "L95", "U95", "Z", *SIGNIFICANCE]
RIVALS = [SIGNIFICANCE, ["BETA", "OR"]]
"""To name one of these is to turn down the others."""


@dataclass(frozen=True)
class Layout:
    table: Table
    dialect: Dialect
    headings: Mapping[str, str]
    """For each role that the table has."""
    named: Mapping[str, str]
    """Those that the user gave."""
    frequency_of: str
    """The role of the allele that the EAF column describes."""

    def column(self, role: str) -> str:
        """For a message."""
        return repr(self.headings.get(role, role))


def open_layout(source: TableLike, fields: Fields, label: str) -> Layout:
    def is_header(names: Sequence[str]) -> bool:
        return len({*Header(names).roles(COMMON).values(), *fields.headings() & set(names)}) > 1

    table = Table(source, label=label, is_header=is_header)
    dialect = Header(table.names).dialect()
    for headless in DIALECTS:
        if headless.row and re.fullmatch(headless.row, " ".join(table.names)):
            if isinstance(source, str | os.PathLike):
                require_file(Path(source), "a table without a header")
            table = Table(source, names=headless.marks.split())
            dialect = headless
    named = fields.of(table, COMMON)
    headings = _recognised(table, dialect, named)
    for rivals in RIVALS:
        if any(named.get(role) for role in rivals):
            headings = {role: name for role, name in headings.items() if role not in rivals}
    headings |= named
    if "FORMAT" in headings and "STUDY" not in headings:
        headings["STUDY"] = _only_study(table, headings["FORMAT"])
    if dialect is not PLAIN:
        fields.check_reversal(table, named, headings.get("ALLELE2") or headings.get("REF"))
    frequency_of = settle_alleles(Header(table.names), headings, table.label)
    headings = {role: name for role, name in headings.items() if name}
    return Layout(table, dialect, headings, named, frequency_of)


def _recognised(table: Table, dialect: Dialect, named: Mapping[str, str]) -> dict[str, str]:
    known = {**COMMON, **dialect.headings}
    # A column that the user named has no other role, but one of a pair of alleles still is that.
    header = Header([name for name in table.names if name not in named.values()])
    paired = {role: known[role] for pair in PARTNERS.items() for role in pair}
    headings = header.roles(known) | Header(table.names).roles(paired)
    analyses = _analyses(Header(table.names))
    has_plain = bool(headings.keys() & {"BETA", "OR", "Z"})
    if not (analysis := _choose(analyses, dialect, named, has_plain, table.label)):
        return headings
    if has_plain or len(analyses) > 1:
        headings = {role: name for role, name in headings.items() if role not in RESULTS}
    known["EAF"] += f" {FREQUENCY}"
    found = {
        role: header.qualified(known[role], analysis)
        for role in [*NUMBERS, "A1", "A2", "UNRELIABLE"]
    }
    return headings | {role: name for role, name in found.items() if name}


def _analyses(header: Header) -> dict[str, str]:
    """Of those that stand side by side, such as beta_EUR and se_EUR: their mark, and their BETA."""
    return {
        mark: name
        for folded, name in reversed(header.folded.items())
        for mark in {folded.removeprefix("beta"), folded.removesuffix("beta")} - {folded, ""}
        if header.qualified(COMMON["SE"], mark)
    }


def _choose(
    analyses: Mapping[str, str],
    dialect: Dialect,
    named: Mapping[str, str],
    has_plain: bool,
    label: str,
) -> str:
    """The mark of the analysis to read, or none for the columns without one."""
    results = [fold(named.get(role, "")) for role in RESULTS]
    if picked := [
        x for x in analyses for name in results if name.endswith(x) or name.startswith(x)
    ]:
        return max(picked, key=len)
    preferred = [mark for mark in map(fold, dialect.analyses.split()) if mark in analyses]
    if not analyses or named.keys() & {"BETA", "OR", "Z"} or (has_plain and not preferred):
        return ""
    chosen = (preferred or list(analyses))[0]
    if len(analyses) > 1 and not preferred:
        raise InputError(
            f"{label} holds several analyses ({examples(analyses.values(), 6)}); "
            f"pick one, as in --field BETA={analyses[chosen]}"
        )
    if len(analyses) > 1:
        log.note(f"{label}: read {analyses[chosen]}; --field BETA= picks another analysis.")
    return chosen


def _only_study(table: Table, last_fixed: str) -> str:
    studies = table.names[table.names.index(last_fixed) + 1 :]
    if len(studies) != 1:
        raise InputError(
            f"{table.label} has {len(studies):,} columns of studies after FORMAT "
            f"({examples(studies)}); pick one with --field STUDY=COLUMN"
        )
    return studies[0]
