"""Matches variants between two tables, and aligns their alleles."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait._core import InputError
from veritrait.aliases import Indices, TableLike
from veritrait.io.sumstats import load_sumstats
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.log import examples

KEYS = ["CHR", "BP", "SNP", "A1", "A2"]
UPPER = pl.col("A1", "A2").str.to_uppercase()
PALINDROME_MAF = 0.4
"""An A/T or C/G variant commoner than this cannot be oriented by its frequency."""
ONE_STRAND = 0.99
"""Two tables are on one strand if this share of their variants match without a flip."""

type Rows = NDArray[np.uint32]


class NoMatchError(InputError):
    """Two tables have no variant in common."""


def complementary(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return pl.any_horizontal((first == a) & (second == b) for a, b in ("AT", "TA", "CG", "GC"))


def _orientations() -> dict[str, pl.Expr]:
    """How a row's A1 and A2 relate to the reference's. An absent allele fits anything."""

    def fits(relation: Callable[[pl.Expr, pl.Expr], pl.Expr], first: str, second: str) -> pl.Expr:
        a1 = relation(pl.col("A1"), pl.col(f"{first}_reference"))
        a2 = relation(pl.col("A2"), pl.col(f"{second}_reference"))
        return a1.fill_null(True) & a2.fill_null(True)

    return {
        "same": fits(pl.Expr.eq, "A1", "A2"),
        "swapped": fits(pl.Expr.eq, "A2", "A1"),
        "flipped": fits(complementary, "A1", "A2"),
        "flipped_and_swapped": fits(complementary, "A2", "A1"),
    }


def _named_twice(names: pl.Series) -> Iterator[tuple[Rows, Rows]]:
    """The first and second rows of each ID that occurs twice, and of a few that only hash alike.

    Sorting hashes that carry their row in the low bits is several times faster than a join.
    """
    low = 2 ** len(names).bit_length() - 1
    named = (names != ".").fill_null(False)
    keys = names.hash().to_numpy() & ~np.uint64(low)
    keys |= np.arange(len(names), dtype=np.uint32)
    keys = keys if named.all() else keys[named.to_numpy()]
    keys.sort()
    rows = keys.astype(np.uint32)
    rows &= low
    keys |= low
    alike = np.pad(keys[1:] == keys[:-1], 1)
    paired = np.flatnonzero(alike[1:-1] & ~(alike[:-2] | alike[2:]))
    yield rows[paired], rows[1:][paired]
    # Three hashes alike are nearly always a repeated ID, but only the IDs can tell.
    middles = np.flatnonzero(alike[:-1] & alike[1:])
    crowded = pl.Series("ROW", rows[np.add.outer(middles, [-1, 0, 1]).ravel()]).unique()
    ids = pl.DataFrame([crowded, names.gather(crowded).alias("ID")]).group_by("ID")
    twice = ids.agg(pl.len(), FIRST=pl.min("ROW"), SECOND=pl.max("ROW")).filter(len=2)
    yield twice["FIRST"].to_numpy(), twice["SECOND"].to_numpy()


def _by_unique_id(ids: pl.Series, reference: pl.Series) -> Indices:
    """For each row of the reference, the row of `ids` with an ID that both have once, or -1."""
    both = pl.concat([ids, reference])
    earlier = np.full(len(both), len(both) - 1, np.uint32)
    for first, second in _named_twice(both):
        earlier[second] = first
    earlier = earlier[len(ids) :]
    same = (both.gather(earlier) == reference).fill_null(False).to_numpy()
    return np.where(same & (earlier < len(ids)), earlier, np.int64(-1))


def match(stats: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """Pairs of ROW in `stats` and ROW_reference, one to one and in the reference's order.

    An ID that is unique in both tables decides. Other variants match on position and alleles,
    or failing that on ID and alleles.
    """
    if stats.is_empty():
        raise NoMatchError("the summary statistics have a header but no variants")
    partners = _by_unique_id(stats["SNP"], reference["SNP"])
    left = stats.select(KEYS).with_row_index("ROW")
    right = reference.select(KEYS).with_row_index("ROW")
    named = pl.col("SNP").is_not_null() & (pl.col("SNP") != ".")
    pair = ["ROW", "ROW_reference"]
    way = _orientations()
    for keys in (["CHR", "BP", "SNP"], ["CHR", "BP"], ["SNP"]):
        unmatched = np.ones(len(stats) + 1, bool)
        unmatched[partners] = False
        if not unmatched[:-1].any():
            break
        rest = left.filter(unmatched[:-1]).drop_nulls(keys).filter(named | pl.lit(keys != ["SNP"]))
        if rest.is_empty():
            continue
        free = right.filter(partners < 0).with_columns(UPPER)
        found = rest.join(free, keys, suffix="_reference").filter(way["same"] | way["swapped"])
        if keys == ["CHR", "BP"]:
            # Without alleles, a position says little about a variant that has another name.
            nameless = ~named | (pl.col("SNP_reference") == ".")
            found = found.filter(pl.col("A1").is_not_null() | nameless)
        found = found.filter(way["same"] | ~way["same"].any().over("ROW")).sort(pair)
        # Rows that nothing tells apart pair up in order.
        place = pl.col("ROW").rank("ordinal").over("ROW_reference")
        found = found.filter(place == pl.col("ROW_reference").rank("ordinal").over("ROW"))
        found = found.filter(pl.all_horizontal(pl.col(pair).is_first_distinct()))
        partners[found["ROW_reference"].to_numpy()] = found["ROW"].to_numpy()
    rows = np.flatnonzero(partners >= 0)
    pairs = pl.DataFrame({"ROW": partners[rows], "ROW_reference": rows}).cast(pl.UInt32)
    if pairs.is_empty():
        raise NoMatchError(
            f"none of the {len(stats):,} variants in the summary statistics (such as "
            f"{examples(stats['SNP'])}) matches one of the reference (such as "
            f"{examples(reference['SNP'])}), by ID or by position; check the genome build"
        )
    log.drop("rows of summary statistics that match no variant", len(stats) - len(pairs))
    return pairs


def signs(pairs: pl.DataFrame, *, infer_strand: bool = False) -> pl.Series:
    """1 where A1 is the reference's, -1 where it is the other allele, and null if that is unknown.

    `pairs` has A1, A2 and EAF, and the same with the suffix _reference. With `infer_strand`, A/T
    and C/G variants are taken at face value if the other variants show one strand.
    """
    way = _orientations()
    # With one allele given, a strand flip cannot be told from a wrong allele.
    flippable = pl.col("A2").is_not_null()
    lean = pl.col("EAF") - 0.5
    reference_lean = pl.col("EAF_reference") - 0.5
    clear = (lean.abs() > 0.5 - PALINDROME_MAF) & (reference_lean.abs() > 0.5 - PALINDROME_MAF)
    palindrome = complementary(pl.col("A1_reference"), pl.col("A2_reference"))
    query = pairs.lazy().select(
        direct=way["same"] | way["swapped"],
        same=way["same"],
        agrees=way["same"] | (way["flipped"] & flippable),
        opposes=way["swapped"] | (way["flipped_and_swapped"] & flippable),
        palindrome=palindrome.fill_null(False),
        clear=clear.fill_null(False),
        alike=lean * reference_lean > 0,
    )
    facts = query.collect()
    fits = (facts["agrees"] | facts["opposes"]) & pairs["A1"].is_not_null()
    log.drop("variants whose alleles differ from the reference", int((~fits).sum()))
    one_strand = infer_strand and facts["direct"].sum() > ONE_STRAND * len(facts)
    known = fits if one_strand else fits & (~facts["palindrome"] | facts["clear"])
    keep = facts["same" if one_strand else "alike"].zip_with(facts["palindrome"], facts["agrees"])
    log.drop("A/T and C/G variants that frequency cannot orient", int((fits & ~known).sum()))
    return pl.select(SIGN=pl.when(known).then(2.0 * keep.cast(pl.Float64) - 1)).to_series()


def paired(stats: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """The matched rows of `stats`, with the reference's ROW and its columns as *_reference."""
    if len(stats) and stats["A1"].is_null().all():
        raise InputError("the summary statistics name no effect allele; pass --field A1=COLUMN")
    pairs = match(stats, reference)
    if "EAF" not in reference.columns:
        reference = reference.with_columns(EAF=pl.lit(None, pl.Float64))
    renamed = reference.with_columns(UPPER).select(pl.col(*KEYS, "EAF").name.suffix("_reference"))
    rows = pairs["ROW_reference"]
    return stats[pairs["ROW"]].hstack(renamed[rows]).with_columns(ROW=rows)


def align(stats: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """The rows of `stats` that can be put on the reference's alleles, with its ROW."""
    joined = paired(stats, reference)
    sign = pl.col("SIGN")
    return (
        joined.with_columns(signs(joined))
        .drop_nulls("SIGN")
        .with_columns(
            pl.col("BETA", "Z") * sign,
            *(pl.coalesce(f"{name}_reference", name).alias(name) for name in KEYS),
            EAF=pl.when(sign > 0).then("EAF").otherwise(1 - pl.col("EAF")),
        )
        .select(*stats.columns, "ROW")
    )


@command
def harmonise(stats: TableLike, reference: TableLike) -> pl.DataFrame:
    """Puts one set of summary statistics on the variants and alleles of another.

    BETA and Z change sign where the alleles are swapped, on either strand. An A/T or C/G variant
    is oriented by frequency if both tables give one below 0.4 or above 0.6, and is otherwise
    dropped. The counts dropped go to the `veritrait` logger.

    Returns:
        The columns of `read_sumstats`, in the reference's order.
    """
    return align(load_sumstats(stats, {}), load_sumstats(reference, {})).drop("ROW")
