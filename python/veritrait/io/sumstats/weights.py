"""The weights of polygenic scores."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Names, TableLike
from veritrait.io import names
from veritrait.io.chromosomes import ChromosomeSet
from veritrait.io.sumstats import KEYS
from veritrait.io.sumstats.cells import read_cells, require
from veritrait.io.sumstats.derived import GIVEN, LOG_EFFECT
from veritrait.io.sumstats.draft import Draft, Finished
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.layout import Layout, open_layout
from veritrait.io.sumstats.repeats import distinct
from veritrait.io.sumstats.rows import NAMELESS, OneAnalysis
from veritrait.runtime import log
from veritrait.runtime.pages import Paged, Whole

COPIES = ["COPIES_0", "COPIES_1", "COPIES_2"]
"""What multiplies a weight for each number of effect alleles; null where it is that number."""
MODELS = {"DOM": [0.0, 1.0, 1.0], "REC": [0.0, 0.0, 1.0]}
DESCRIPTION = [*KEYS, "EAF", "REF", *COPIES]
AS_RATIOS = {"OR": pl.col("BETA"), "BETA": pl.lit(None, pl.Float64)}
RATIOS = re.compile(r"(?mi)^#weight_type=(OR|HR|odds ratio|hazard ratio)\s*$")


@dataclass(frozen=True)
class Weights:
    rows: Paged
    """Some or all of `DESCRIPTION`, and SCORES: a struct with a field for each score."""
    names: list[str]
    """Of the scores."""
    unplaced: int = 0
    """How many more have no ID or position, as after a failed lift-over."""

    @classmethod
    def of(cls, variants: pl.DataFrame, scores: pl.DataFrame) -> Self:
        return cls(Whole(variants.with_columns(SCORES=scores.to_struct())), scores.columns)

    def on(self, chromosomes: Collection[str]) -> Self:
        """Without those that are known to be elsewhere."""
        kept = self.rows.flags(pl.col("CHR").is_in(list(chromosomes)).fill_null(True))
        return replace(self, rows=self.rows.only(kept), unplaced=0)


def open_weights(
    source: TableLike,
    wanted: Names | None,
    fields: Mapping[str, str],
    chr_set: ChromosomeSet | None = None,
) -> Weights:
    unread = {"BETA": "", "OR": ""} if wanted else {}
    layout = open_layout(source, Fields(unread | dict(fields)), "the weights")
    draft = Draft(_rows(layout, wanted, chr_set), chr_set)
    are_ratios = False
    if "SCORES" not in draft.rows.columns:
        are_ratios = _holds_ratios(draft, layout, fields)
        _check_effects(draft, layout, are_ratios)
    rows: Paged = _WeightRows(draft, are_ratios)
    rows = rows.held_if_short()
    names = rows.take(np.empty(0, np.uint32), ["SCORES"])["SCORES"].struct.fields
    scores = pl.col("SCORES").struct
    blank = rows.flags(pl.all_horizontal(scores[at].is_null() for at in range(len(names))))
    unplaced = rows.flags(NAMELESS) & ~blank
    log.drop("rows without a weight", blank.sum())
    log.drop("weights without an ID or a position", unplaced.sum())
    rows = rows.only(~(blank | unplaced))
    unique = distinct(rows, layout.table, [*KEYS, "MODEL"], ["SCORES", *COPIES], ["SITE"])
    return Weights(unique, names, int(unplaced.sum()))


def _holds_ratios(draft: Draft, layout: Layout, fields: Mapping[str, str]) -> bool:
    """Whether the column that is read as BETA does."""
    says_so = RATIOS.search(layout.table.preamble) and "BETA" not in fields
    return bool(says_so and (draft.evidence[1]["BETA"] > 0).all())


def _check_effects(draft: Draft, layout: Layout, are_ratios: bool) -> None:
    if are_ratios:
        sample, extremes = (rows.with_columns(**AS_RATIOS) for rows in draft.evidence)
        draft.evidence = sample, extremes
    draft.scales(layout, with_p=False)


class _WeightRows(Finished):
    """Makes SCORES from the effects if need be, and `COPIES` from each row's MODEL."""

    def __init__(self, draft: Draft, are_ratios: bool) -> None:
        super().__init__(draft, None)
        self._are_ratios = are_ratios
        self._sources = ["SCORES"] if "SCORES" in self.columns else ["BETA", "OR"]
        self.columns = ["LINE", "SITE", *DESCRIPTION, "MODEL", "SCORES"]

    def page(self, index: int, columns: Sequence[str]) -> pl.DataFrame:
        if not set(columns) & {"SCORES", *COPIES}:
            return super().page(index, columns)
        needed = {*columns, *COPIES, "MODEL"} - {"SCORES"}
        page = super().page(index, [*needed, *self._sources])
        if "SCORES" not in page.columns:
            page = page.with_columns(**AS_RATIOS) if self._are_ratios else page
            weight = pl.when(pl.col(COPIES[1]).is_not_null()).then(1.0).otherwise(LOG_EFFECT)
            page = page.with_columns(SCORES=pl.struct(SCORE=weight))
        for count, name in enumerate(COPIES if page["MODEL"].count() else []):
            by_model = {model: multipliers[count] for model, multipliers in MODELS.items()}
            modelled = pl.col("MODEL").replace_strict(by_model, default=None)
            page = page.with_columns(pl.coalesce(name, modelled))
        return page[list(columns)]


def _rows(
    layout: Layout, wanted: Names | None, chr_set: ChromosomeSet | None
) -> Iterator[pl.DataFrame]:
    """With SCORES, unless the weights are the table's effects."""
    analysis = OneAnalysis(layout, ["TEST"])
    chosen: list[str] = []
    for at, (piece, frame) in enumerate(read_cells(layout, chr_set)):
        if at == 0:
            require(layout, frame, "effect alleles", "A1")
            effects = ["BETA", "OR", *COPIES]
            if wanted or not any(x in layout.headings or frame[x].count() for x in effects):
                chosen = _score_columns(layout, wanted)
        if chosen:
            scores = pl.DataFrame(map(piece.strict_numbers, piece.read(chosen)))
            frame = frame.with_columns(
                *(pl.lit(None, pl.Float64).alias(name) for name in COPIES),
                SCORES=scores.to_struct(),
            )
        kept = ["LINE", *DESCRIPTION, "MODEL", *(["SCORES"] if chosen else GIVEN)]
        yield analysis.rows_of(frame)[kept]
    analysis.check()


def _score_columns(layout: Layout, wanted: Names | None) -> list[str]:
    table = layout.table
    if wanted:
        return list(dict.fromkeys(names.require(wanted, table.names, "--score-name", table.label)))
    # In a table of weights, a column named WEIGHT is not METAL's sample size.
    others = [x for x in table.names if x not in layout.headings.values() or x.lower() == "weight"]
    numeric: set[str] = set()
    for piece in table.pieces():
        undecided = [name for name in others if name not in numeric]
        numeric |= {cells.name for cells in piece.read(undecided) if piece.numbers(cells).count()}
        if len(numeric) == len(others):
            break
    if not numeric:
        raise InputError(f"{table.label} has no column of weights; name one with --score-name")
    return [name for name in others if name in numeric]
