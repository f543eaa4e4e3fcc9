"""Summary statistics in the dialects of the common GWAS programs."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import Names, TableLike
from veritrait.io.chromosomes import standardise
from veritrait.io.names import require
from veritrait.io.tables import Table
from veritrait.io.writers import SMALLEST_LOG10P
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.log import examples

# Header names in order of preference, in lower case and without punctuation.
TEXT = {
    "CHR": "chr chrom chromosome chrname",
    "SNP": "snp id rsid markername markerid snpid variantid marker",
    "A1": "a1 effectallele allele1 ea alt",
    "A2": "a2 otherallele allele0 allele2 omitted ax nea noneffectallele",
    "REF": "ref",
    "ALT": "alt alt1",
    "TEST": "test",
    "TRAIT": "trait",
}
NUMBERS = {
    "BP": "bp pos basepairlocation position chrposition genpos",
    "EAF": "eaf a1freq af1 freq1 effectallelefrequency frq freq",
    "N": "n obsct nmiss totalsamplesize samplesize weight",
    "N_CASE": "ncase ncases",
    "N_CONTROL": "nctrl ncontrol ncontrols",
    "BETA": "beta effect b logor effectweight",
    "OR": "or oddsratio hazardratio",
    "SE": "se stderr standarderror logorse",
    "Z": "z zscore zstat tstat stat",
    "P": "p pvalue pval pboltlmm pboltlmminf plinreg",
    "LOG10P": "log10p neglog10pvalue neglog10p mlog10p logp",
    "INFO": "info imputationinfo machr2",
}
ALIASES = {role: names.split() for role, names in (TEXT | NUMBERS).items()}
SAIGE = {"A1": ["allele2"], "A2": ["allele1"], "EAF": ["afallele2"], "Z": []}
"""SAIGE counts Allele2, and its Tstat is a score rather than a z."""
COLUMNS = ["CHR", "BP", "SNP", "A1", "A2", "EAF", "N", "BETA", "SE", "Z", "P", "LOG10P", "INFO"]


@command
def read_sumstats(source: TableLike, *, fields: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Reads the output of PLINK, regenie, SAIGE, BOLT-LMM, fastGWA, METAL, LDSC or GWAS-SSF.

    Args:
        source: A file or a data frame.
        fields: The file's name for any of the columns below, or for OR. It beats a guess.

    Returns:
        CHR, BP, SNP, A1 (the effect allele), A2, EAF, N, BETA (a log odds ratio for a binary
        trait), SE, Z, P, LOG10P (-log10 P, exact where P underflows) and INFO. What the file
        does not give, and cannot be derived, is null.
    """
    return load_sumstats(source, fields or {})


def load_sumstats(
    source: TableLike, fields: Mapping[str, str], *, with_p: bool = True
) -> pl.DataFrame:
    table = _open(source, fields, "the summary statistics")
    names = _choose(table, fields)
    _require(table, names, "P values", "P", {"P"}, {"LOG10P"}, {"Z"}, {"BETA", "SE"}, {"OR", "SE"})
    frame = _read(table, names)
    return _tidied(_with_log10p(frame, table, names) if with_p else frame).select(COLUMNS)


def load_weights(
    source: TableLike, wanted: Names | None, fields: Mapping[str, str]
) -> pl.DataFrame:
    """CHR, BP, SNP, A1, A2 and EAF, and then the columns of weights."""
    table = _open(source, fields, "the weights")
    names = _choose(table, fields)
    _require(table, names, "effect alleles", "A1", {"A1"})
    frame = _read(table, names)
    if wanted or not names.keys() & {"BETA", "OR"}:
        # In a table of weights, a column named WEIGHT is not METAL's sample size.
        others = [
            name for name in table.names if name not in names.values() or name.lower() == "weight"
        ]
        chosen = require(wanted, table.names, "--score-name", table.label) if wanted else others
        columns = [
            table.strict_numbers(cells)
            for cells in table.read(chosen)
            if wanted or table.numbers(cells).count()
        ]
    else:
        columns = [frame["BETA"].alias("SCORE")]
    if not columns:
        raise InputError(f"{table.label} has no column of weights; name one with --score-name")
    taken = [*COLUMNS[:6], "TEST"]
    columns = [x.alias(f"{x.name}_SCORE") if x.name in taken else x for x in columns]
    return _tidied(frame.select(taken).with_columns(columns)).drop("TEST")


def _open(source: TableLike, fields: Mapping[str, str], label: str) -> Table:
    def is_header(names: Sequence[str]) -> bool:
        named = fields.keys() if set(fields.values()) <= set(names) else ()
        return len(_recognise(names).keys() | named) > 1

    return Table(source, label=label, is_header=is_header)


def _read(table: Table, names: Mapping[str, str]) -> pl.DataFrame:
    text = [name for role, name in names.items() if role in TEXT]
    cells = table.read(list(names.values()), text=text)
    frame = pl.DataFrame(
        (cells[name] if role in TEXT else table.strict_numbers(cells[name])).alias(role)
        for role, name in names.items()
    )
    frame = frame.with_columns(table.positions(frame["BP"])) if "BP" in names else frame
    absent = [role for role in ALIASES if role not in names]
    frame = frame.with_columns(
        pl.lit(None, pl.String if role in TEXT else pl.Float64).alias(role) for role in absent
    )
    if frame["TRAIT"].n_unique() > 1:
        traits = examples(frame["TRAIT"].unique(maintain_order=True))
        raise InputError(f"{table.label} holds several traits ({traits}); give one at a time")
    return _with_effects(frame)


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.filter(pl.col("SNP").is_not_null() | pl.col("BP").is_not_null())
    # regenie names its tests ADD-WGR-FIRTH and the like.
    test = pl.col("TEST")
    additive = test.is_null() | (test.str.contains("^ADD($|-)") & ~test.str.contains("-INT"))
    tested = frame.filter(additive)
    log.drop("rows of summary statistics for other terms than ADD", len(frame) - len(tested))
    return tested.with_columns(standardise(tested["CHR"]), pl.col("BP").cast(pl.Int64))


def _recognise(header: Sequence[str]) -> dict[str, str]:
    folded = {re.sub(r"[^a-z0-9]", "", name.lower()): name for name in reversed(header)}
    aliases = ALIASES | SAIGE if folded.keys() & {"afallele2", "acallele2"} else ALIASES
    found = {role: [folded[n] for n in names if n in folded] for role, names in aliases.items()}
    return {role: names[0] for role, names in found.items() if names}


def _choose(table: Table, fields: Mapping[str, str]) -> dict[str, str]:
    for role, name in fields.items():
        if role not in ALIASES:
            raise InputError(f"--field: {role!r} is not one of {', '.join(ALIASES)}")
        if name not in table.names:
            raise InputError(f"--field: {table.label} has no column {name!r}")
    recognised = _recognise(table.names)
    names = {role: name for role, name in recognised.items() if name not in fields.values()}
    for given, rival in [("P", "LOG10P"), ("OR", "BETA")]:
        if given in fields:
            names.pop(rival, None)
    names |= fields
    _require(table, names, "variant IDs or positions", "SNP", {"SNP"}, {"CHR", "BP"})
    return names


def _require(table: Table, names: Mapping[str, str], what: str, role: str, *ways: set[str]) -> None:
    if not any(way <= names.keys() for way in ways):
        raise InputError(
            f"{table.label}: no column of {what} among {examples(table.names, 12)}; "
            f"name it with --field {role}=COLUMN"
        )


def _with_effects(frame: pl.DataFrame) -> pl.DataFrame:
    derived = {
        "BETA": pl.col("OR").log(),
        "N": pl.col("N_CASE") + pl.col("N_CONTROL"),
        "A2": pl.when(pl.col("A1") == pl.col("REF")).then("ALT").otherwise("REF"),
        "Z": (pl.col("BETA") / pl.col("SE")).fill_nan(None),
    }
    alleles = [role for role in ("A1", "A2", "REF", "ALT") if frame[role].count()]
    named = ~pl.col("SNP").is_in(["NA", "#NA"])
    frame = frame.with_columns(pl.col(alleles).str.to_uppercase(), pl.when(named).then("SNP"))
    for role, values in derived.items():
        if frame[role].has_nulls():
            frame = frame.with_columns(pl.coalesce(role, values))
    return frame


def _with_log10p(frame: pl.DataFrame, table: Table, names: Mapping[str, str]) -> pl.DataFrame:
    outside = frame["P"].filter((frame["P"] < 0) | (frame["P"] > 1))
    if len(outside):
        raise InputError(
            f"{table.label}, column {names['P']!r}: {outside[0]} is not a P value; "
            f"if the column holds -log10 P, pass --field LOG10P={names['P']}"
        )
    # METAL and PLINK differ on the sign of the logarithm.
    log10p = frame["LOG10P"].abs().fill_null(frame["P"].log10().abs()).to_numpy().copy()
    tiny = (log10p > SMALLEST_LOG10P) & frame["LOG10P"].is_null().to_numpy()
    if tiny.any() and "P" in names:
        printed = table.read([names["P"]], text=[names["P"]]).to_series().filter(tiny)
        pieces = printed.str.replace(",", ".").str.extract_groups(r"^([\d.]+)[eE](-\d+)$")
        mantissa, exponent = pieces.struct.unnest().cast(pl.Float64)
        log10p[tiny] = (-exponent - mantissa.log10()).fill_null(np.inf).to_numpy()
    derive = np.isinf(log10p) if names.keys() & {"P", "LOG10P"} else np.ones(len(frame), bool)
    derive &= frame["Z"].is_not_null().to_numpy()
    log10p[derive] = _core.log10p(frame["Z"].to_numpy()[derive])
    frame = frame.with_columns(LOG10P=pl.Series(log10p, nan_to_null=True))
    return frame.with_columns(P=pl.coalesce("P", 10.0 ** -pl.col("LOG10P")))
