"""Matches variants between two tables, and aligns their alleles."""

import polars as pl

from veritrait._core import InputError
from veritrait.io.outputs import examples
from veritrait.io.record import Record
from veritrait.io.sumstats import load_sumstats
from veritrait.io.types import TableLike

KEYS = ["CHR", "BP", "SNP", "A1", "A2"]
PALINDROME_MAF = 0.4
"""An A/T or C/G variant commoner than this cannot be oriented by its frequency."""
ONE_STRAND = 0.99
"""Two tables are on one strand if this share of their variants match without a flip."""


class NoMatchError(InputError):
    """Two tables have no variant in common."""


def complement(allele: pl.Expr) -> pl.Expr:
    return allele.replace_strict({"A": "T", "C": "G", "G": "C", "T": "A"}, default="?")


def _orientations() -> dict[str, pl.Expr]:
    """How a row's A1 and A2 relate to the reference's. An absent allele fits anything."""
    first, second = pl.col("A1"), pl.col("A2")
    own, other = (pl.col(f"{name}_reference").str.to_uppercase() for name in ("A1", "A2"))

    def fits(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        return (first == one).fill_null(True) & (second == two).fill_null(True)

    return {
        "same": fits(own, other),
        "swapped": fits(other, own),
        "flipped": fits(complement(own), complement(other)),
        "flipped_and_swapped": fits(complement(other), complement(own)),
    }


def match(stats: pl.DataFrame, reference: pl.DataFrame, record: Record) -> pl.DataFrame:
    """Pairs of ROW in `stats` and ROW_reference, at most one for each row of either.

    An ID that is unique in both tables decides. Other variants match on position and alleles,
    or failing that on ID and alleles.
    """
    left = stats.select(KEYS).with_row_index("ROW")
    right = reference.select(KEYS).with_row_index("ROW")
    named = pl.col("SNP").is_not_null() & (pl.col("SNP") != ".")
    unique = named & pl.col("SNP").is_unique()
    pair = ["ROW", "ROW_reference"]

    def join(first: pl.DataFrame, second: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        return first.join(second, on=on, suffix="_reference")

    pairs = join(
        left.filter(unique).select("ROW", "SNP"), right.filter(unique).select("ROW", "SNP"), ["SNP"]
    ).select(pair)
    for keys in (["CHR", "BP", "SNP"], ["CHR", "BP"], ["SNP"]):
        if len(pairs) == min(len(left), len(right)):
            break
        rest = left.join(pairs, on="ROW", how="anti").filter(named | pl.lit(keys != ["SNP"]))
        free = right.join(pairs, left_on="ROW", right_on="ROW_reference", how="anti")
        orientation = _orientations()
        found = join(rest, free, keys).filter(orientation["same"] | orientation["swapped"])
        if keys == ["CHR", "BP"]:
            # Without alleles, a position says little about a variant that has another name.
            found = found.filter(
                pl.col("A1").is_not_null() | ~named | (pl.col("SNP_reference") == ".")
            )
        found = found.filter(orientation["same"] | ~orientation["same"].any().over("ROW")).sort(
            pair
        )
        # Rows that nothing tells apart pair up in order.
        place = pl.col("ROW").rank("ordinal").over("ROW_reference")
        found = found.filter(place == pl.col("ROW_reference").rank("ordinal").over("ROW"))
        found = found.filter(pl.all_horizontal(pl.col(pair).is_first_distinct()))
        pairs = pl.concat([pairs, found.select(pair)])
    if pairs.is_empty():
        raise NoMatchError(
            f"none of the {len(stats):,} variants in the summary statistics (such as "
            f"{examples(stats['SNP'])}) matches one of the reference (such as "
            f"{examples(reference['SNP'])}), by ID or by position; check the genome build"
        )
    record.drop("rows of summary statistics that match no variant", len(stats) - len(pairs))
    return pairs.sort("ROW_reference")


def signs(pairs: pl.DataFrame, record: Record, *, infer_strand: bool = False) -> pl.Series:
    """1 where A1 is the reference's, -1 where it is the other allele, and null if that is unknown.

    `pairs` has A1, A2 and EAF, and the same with the suffix _reference. With `infer_strand`, A/T
    and C/G variants are taken at face value if the other variants show one strand.
    """
    way = _orientations()
    # With one allele given, a strand flip cannot be told from a wrong allele.
    flippable = pl.col("A2").is_not_null()
    ours, others = pl.col("EAF") - 0.5, pl.col("EAF_reference") - 0.5
    facts = (
        pairs.lazy()
        .select(
            direct=way["same"] | way["swapped"],
            same=way["same"],
            agrees=way["same"] | (way["flipped"] & flippable),
            opposes=way["swapped"] | (way["flipped_and_swapped"] & flippable),
            named=pl.col("A1").is_not_null(),
            palindrome=(pl.col("A1_reference") == complement(pl.col("A2_reference"))).fill_null(
                False
            ),
            clear=(
                (ours.abs() > 0.5 - PALINDROME_MAF) & (others.abs() > 0.5 - PALINDROME_MAF)
            ).fill_null(False),
            alike=ours * others > 0,
        )
        .collect()
    )
    fits, palindrome = (facts["agrees"] | facts["opposes"]) & facts["named"], facts["palindrome"]
    record.drop("variants whose alleles differ from the reference", int((~fits).sum()))
    if infer_strand and facts["direct"].mean() > ONE_STRAND:  # type: ignore[operator]
        known, keep = fits, facts["same"].zip_with(palindrome, facts["agrees"])
    else:
        known, keep = (
            fits & (~palindrome | facts["clear"]),
            facts["alike"].zip_with(palindrome, facts["agrees"]),
        )
    record.drop("A/T and C/G variants that frequency cannot orient", int(fits.sum() - known.sum()))
    return pl.select(SIGN=pl.when(known).then(2.0 * keep.cast(pl.Float64) - 1)).to_series()


def beside(stats: pl.DataFrame, reference: pl.DataFrame, record: Record) -> pl.DataFrame:
    """The matched rows of `stats`, with the reference's ROW and its columns as *_reference."""
    if stats["A1"].is_null().all():
        raise InputError("the summary statistics name no effect allele; pass --field A1=COLUMN")
    pairs = match(stats, reference, record)
    if "EAF" not in reference.columns:
        reference = reference.with_columns(EAF=pl.lit(None, pl.Float64))
    theirs = reference.select(pl.col(*KEYS, "EAF").name.suffix("_reference"))
    return (
        stats[pairs["ROW"]]
        .hstack(theirs[pairs["ROW_reference"]])
        .with_columns(ROW=pairs["ROW_reference"])
    )


def align(stats: pl.DataFrame, reference: pl.DataFrame, record: Record) -> pl.DataFrame:
    """The rows of `stats` that can be put on the reference's alleles, with its ROW."""
    joined, sign = beside(stats, reference, record), pl.col("SIGN")
    return (
        joined.with_columns(signs(joined, record))
        .drop_nulls("SIGN")
        .with_columns(
            pl.col("BETA", "Z") * sign,
            *(pl.coalesce(f"{name}_reference", name).alias(name) for name in KEYS),
            EAF=pl.when(sign > 0).then("EAF").otherwise(1 - pl.col("EAF")),
        )
        .select(*stats.columns, "ROW")
    )


def harmonise(stats: TableLike, reference: TableLike) -> pl.DataFrame:
    """Puts one set of summary statistics on the variants and alleles of another.

    BETA and Z change sign where the alleles are swapped, on either strand. An A/T or C/G variant
    is oriented by frequency if both tables give one below 0.4 or above 0.6, and is otherwise
    dropped. The counts dropped go to the `veritrait` logger.

    Returns:
        The columns of `read_sumstats`, in the reference's order.
    """
    record = Record("harmonise")
    return align(
        load_sumstats(stats, {}, record), load_sumstats(reference, {}, record), record
    ).drop("ROW")
