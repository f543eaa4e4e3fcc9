"""Matches variants between two tables, and aligns their alleles."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, TableLike
from veritrait.dataset.variant_ids import (
    INDEL,
    Partners,
    builds_differ,
    by_unique_id,
    described,
    other_indels,
    with_aliases,
)
from veritrait.io.chromosomes import names_in
from veritrait.io.sumstats import COLUMNS, KEYS, open_studies
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.log import examples
from veritrait.runtime.pages import Paged, RowNumbers, blocks, paged
from veritrait.runtime.partitions import meeting

type Frames = Iterator[pl.DataFrame]

UPPER = pl.col("A1", "A2").str.to_uppercase()
NAMED = pl.col("SNP").is_not_null() & (pl.col("SNP") != ".")
PALINDROME_MAF = 0.4
"""An A/T or C/G variant commoner than this cannot be oriented by its frequency."""
ONE_STRAND = 0.99
"""Two tables are on one strand if this share of their variants match without a flip."""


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


def match(stats: pl.DataFrame | Paged, reference: pl.DataFrame | Paged) -> pl.DataFrame:
    """Pairs of ROW in `stats` and ROW_reference, one to one and in the reference's order."""
    partners = partners_of(paged(stats), paged(reference))
    matched = partners >= 0
    rows = pl.Series(matched).arg_true()
    return pl.DataFrame({"ROW": partners[matched].view(np.uint32), "ROW_reference": rows})


def partners_of(stats: Paged, reference: Paged) -> Partners:
    """An ID that is unique in both tables decides.

    Other variants match on position and alleles, or failing that on ID and alleles.
    """
    if not len(stats):
        raise NoMatchError("the summary statistics have a header but no variants")
    stats = stats.held_if_short(described(stats))
    reference = reference.held_if_short(described(reference))
    partners = np.full(len(reference), -1, np.int32)
    unmatched = np.ones(len(stats), bool)

    def pair(rows: RowNumbers, reference_rows: RowNumbers) -> None:
        # Under its several IDs, a row may be met in more than one part.
        free = unmatched[rows] & (partners[reference_rows] < 0)
        partners[reference_rows[free]] = rows[free]
        unmatched[rows[free]] = False

    for ours, theirs in _meeting(stats, reference, _ids(stats), _ids(reference), "SNP"):
        found = by_unique_id(ours["SNP"], theirs["SNP"])
        pair(ours["ROW"].to_numpy()[found[found >= 0]], theirs["ROW"].to_numpy()[found >= 0])
    ways = [["CHR", "BP", "SNP"], ["CHR", "BP"], ["SNP"]]
    for keys in [["SNP"]] if builds_differ(stats, reference, partners) else ways:
        if unmatched.any() and (partners < 0).any() and all(map(stats.has, keys)):
            rest = _candidates(stats, unmatched, keys), _candidates(reference, partners < 0, keys)
            for ours, theirs in _meeting(stats, reference, *rest, "BP" if "BP" in keys else "SNP"):
                pairs = _by_keys(ours, theirs, keys)
                pair(pairs["ROW"].to_numpy(), pairs["ROW_reference"].to_numpy())
    if unmatched.all():
        raise NoMatchError(
            f"none of the {len(stats):,} variants in the summary statistics (such as "
            f"{_examples(stats)}) matches one of the reference (such as "
            f"{_examples(reference)}), by ID or by position; check the genome build"
        )
    log.drop("rows of summary statistics that match no variant", np.count_nonzero(unmatched))
    mistaken = other_indels(stats, reference, partners)
    log.drop("insertions that match only a deletion, or the reverse", len(mistaken))
    partners[mistaken] = -1
    return partners


def _meeting(
    stats: Paged, reference: Paged, ours: Frames, theirs: Frames, key: str
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    if len(stats) <= len(reference):
        return meeting(ours, theirs, key, len(stats))
    return ((second, first) for first, second in meeting(theirs, ours, key, len(reference)))


def _ids(variants: Paged) -> Frames:
    return (page.filter(NAMED) for page in variants.numbered(["SNP"]))


def _examples(variants: Paged) -> str:
    name = pl.coalesce(pl.when(NAMED).then("SNP"), pl.format("{}:{}", "CHR", "BP"))
    return examples(variants.take(np.arange(min(len(variants), 3)), KEYS).select(name).to_series())


def _candidates(variants: Paged, free: Flags, keys: list[str]) -> Frames:
    second = pl.coalesce("REF", "A2") if "REF" in variants.columns else pl.col("A2")
    for lines in blocks(len(variants)):
        numbers = (lines.start + np.flatnonzero(free[lines])).astype(np.uint32)
        rows = variants.take(numbers, described(variants)).with_columns(ROW=numbers, REF=second)
        rows = rows.drop_nulls(keys).with_columns(pl.col("BP").cast(pl.Int64))
        if keys == ["SNP"]:
            yield with_aliases(rows.filter(NAMED))
        elif "XY" in rows["CHR"]:
            # Only some programs give the pseudo-autosomal regions a name of their own.
            yield rows.with_columns(pl.col("CHR").replace("XY", "X"))
        else:
            yield rows


def _by_keys(left: pl.DataFrame, right: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    way = _orientations()
    found = left.join(right, keys, suffix="_reference")
    found = found.with_columns(pl.col("^(A1|A2|REF)_reference$").str.to_uppercase())
    found = found.filter(way["same"] | way["swapped"])
    if keys == ["CHR", "BP"]:
        # Without alleles, a position says little about a variant that has another name.
        nameless = ~NAMED | (pl.col("SNP_reference") == ".")
        found = found.filter(pl.col("A1").is_not_null() | nameless)
    pair = ["ROW", "ROW_reference"]
    best = (pl.col("REF") == pl.col("REF_reference")).fill_null(way["same"])
    found = found.filter(best | ~best.any().over("ROW")).select(pair).unique().sort(pair)
    # Rows that nothing tells apart pair up in order.
    place = pl.col("ROW").rank("ordinal").over("ROW_reference")
    found = found.filter(place == pl.col("ROW_reference").rank("ordinal").over("ROW"))
    return found.filter(pl.all_horizontal(pl.col(pair).is_first_distinct()))


def check_share(least: float) -> None:
    if not 0 <= least <= 1:
        raise InputError(f"--min-overlap is {least}; it must be between 0 and 1")


def require_overlap(
    matched: int, tables: Sequence[pl.DataFrame | Paged], what: str, least: float
) -> None:
    """Stops if too few match of the smaller table's variants on the chromosomes that both have."""
    check_share(least)
    if matched >= least * min(map(len, tables)):
        return
    names = [{x for page in paged(t).pages(["CHR"]) for x in names_in(page["CHR"])} for t in tables]
    shared = [
        np.count_nonzero(paged(table).flags(pl.col("CHR").is_in(list(other)).fill_null(True)))
        if other
        else len(table)
        for table, other in zip(tables, reversed(names), strict=True)
    ]
    if matched < least * min(shared):
        raise InputError(
            f"only {matched:,} of {min(shared):,} variants ({matched / min(shared):.1%}) match "
            f"between {what}; check the genome build, or lower --min-overlap"
        )


def on_one_strand(pairs: pl.DataFrame) -> bool:
    return mostly_direct(allele_facts(pairs))


def signs(pairs: pl.DataFrame, *, one_strand: bool = False) -> pl.Series:
    """1 where A1 is the reference's, -1 where it is the other allele, and null if that is unknown.

    `pairs` has A1, A2 and EAF, and the same with the suffix _reference.
    """
    return signs_from(allele_facts(pairs), one_strand=one_strand)


def allele_facts(pairs: pl.DataFrame) -> pl.DataFrame:
    """The few bits of each pair that its sign depends on."""
    way = _orientations()
    # With one allele given, a strand flip cannot be told from a wrong allele.
    flippable = pl.col("A2").is_not_null()
    lean = pl.col("EAF") - 0.5
    reference_lean = pl.col("EAF_reference") - 0.5
    clear = (lean.abs() > 0.5 - PALINDROME_MAF) & (reference_lean.abs() > 0.5 - PALINDROME_MAF)
    palindrome = complementary(pl.col("A1_reference"), pl.col("A2_reference"))
    query = pairs.lazy().select(
        named=pl.col("A1").is_not_null(),
        direct=way["same"] | way["swapped"],
        same=way["same"],
        agrees=way["same"] | (way["flipped"] & flippable),
        opposes=way["swapped"] | (way["flipped_and_swapped"] & flippable),
        palindrome=palindrome.fill_null(False),
        clear=clear.fill_null(False),
        alike=lean * reference_lean > 0,
        indel=INDEL.fill_null(False),
    )
    return query.collect()


def mostly_direct(facts: pl.DataFrame) -> bool:
    """Whether nearly all of the pairs have the same alleles without a strand flip."""
    return facts["direct"].sum() > ONE_STRAND * len(facts)


def signs_from(facts: pl.DataFrame, *, one_strand: bool) -> pl.Series:
    """With `one_strand`, A/T and C/G variants are taken at face value."""
    fits = (facts["agrees"] | facts["opposes"]) & facts["named"]
    log.drop("variants whose alleles differ from the reference", int((~fits).sum()))
    belied = (facts["alike"] != facts["agrees"]).fill_null(False)
    mistaken = fits & facts["indel"] & facts["clear"] & belied
    log.drop("indels whose frequency is that of the reverse variant", int(mistaken.sum()))
    fits &= ~mistaken
    known = fits if one_strand else fits & (~facts["palindrome"] | facts["clear"])
    keep = facts["same" if one_strand else "alike"].zip_with(facts["palindrome"], facts["agrees"])
    log.drop("A/T and C/G variants that frequency cannot orient", int((fits & ~known).sum()))
    return pl.select(SIGN=pl.when(known).then(2.0 * keep.cast(pl.Float64) - 1)).to_series()


def paired(stats: pl.DataFrame | Paged, reference: pl.DataFrame | Paged) -> pl.DataFrame:
    """The matched rows of `stats`, with the reference's ROW and its columns as *_reference."""
    require_effect_alleles(paged(stats))
    return side_by_side(paged(stats), paged(reference), match(stats, reference))


def require_effect_alleles(stats: Paged) -> None:
    if len(stats) and not stats.has("A1"):
        raise InputError("the summary statistics name no effect allele; pass --field A1=COLUMN")


def side_by_side(stats: Paged, reference: Paged, pairs: pl.DataFrame) -> pl.DataFrame:
    """What `paired` makes of some of the pairs of `match`."""
    rows = pairs["ROW_reference"]
    has_frequency = "EAF" in reference.columns
    theirs = reference.take(rows.to_numpy(), [*KEYS, "EAF"] if has_frequency else KEYS)
    theirs = theirs.with_columns(UPPER, EAF="EAF" if has_frequency else pl.lit(None, pl.Float64))
    ours = stats.take(pairs["ROW"].to_numpy())
    return ours.hstack(theirs.rename(lambda name: f"{name}_reference")).with_columns(ROW=rows)


def align(stats: pl.DataFrame | Paged, reference: pl.DataFrame | Paged) -> pl.DataFrame:
    """The rows of `stats` that can be put on the reference's alleles, with its ROW."""
    return oriented(paired(stats, reference))


def oriented(pairs: pl.DataFrame) -> pl.DataFrame:
    """What `align` makes of the rows of `paired`."""
    sign = pl.col("SIGN")
    return (
        pairs.with_columns(signs(pairs))
        .drop_nulls("SIGN")
        .with_columns(
            pl.col("BETA", "Z") * sign,
            *(pl.coalesce(f"{name}_reference", name).alias(name) for name in KEYS),
            EAF=pl.when(sign > 0).then("EAF").otherwise(1 - pl.col("EAF")),
        )
        .select(pl.exclude("SIGN", "^.*_reference$"))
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
    return align(*open_studies([stats, reference], {})).select(COLUMNS)
