"""The weights of polygenic scores."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Names, TableLike
from veritrait.io import names
from veritrait.io.chromosomes import ChromosomeSet
from veritrait.io.sumstats import KEYS
from veritrait.io.sumstats.cells import read_cells, require
from veritrait.io.sumstats.fields import Fields
from veritrait.io.sumstats.layout import Layout, open_layout
from veritrait.io.sumstats.rows import NAMELESS, additive, distinct, one_analysis, without
from veritrait.io.sumstats.scales import with_statistics

COPIES = ["COPIES_0", "COPIES_1", "COPIES_2"]
"""What multiplies a weight for each number of effect alleles; null where it is that number."""
MODELS = {"DOM": [0.0, 1.0, 1.0], "REC": [0.0, 0.0, 1.0]}
DESCRIPTION = [*KEYS, "EAF", "REF", *COPIES]
RATIOS = re.compile(r"(?mi)^#weight_type=(OR|HR|odds ratio|hazard ratio)\s*$")


@dataclass(frozen=True)
class Weights:
    variants: pl.DataFrame
    """Some or all of `DESCRIPTION`."""
    scores: pl.DataFrame
    """A column for each score."""
    unplaced: int = 0
    """How many more have no ID or position, as after a failed lift-over."""

    def on(self, chromosomes: pl.Series) -> Self:
        """Without those that are known to be elsewhere."""
        kept = self.variants["CHR"].is_in(chromosomes.implode()).fill_null(True)
        return replace(
            self, variants=self.variants.filter(kept), scores=self.scores.filter(kept), unplaced=0
        )


def load_weights(
    source: TableLike,
    wanted: Names | None,
    fields: Mapping[str, str],
    chr_set: ChromosomeSet | None = None,
) -> Weights:
    unread = {"BETA": "", "OR": ""} if wanted else {}
    layout = open_layout(source, Fields(unread | dict(fields)), "the weights")
    frame = read_cells(layout, chr_set)
    require(layout, frame, "effect alleles", "A1")
    frame = additive(one_analysis(frame, layout), layout, ["TEST"])
    effects = ["BETA", "OR", *COPIES]
    if wanted or not any(role in layout.headings or frame[role].count() for role in effects):
        scores = _other_numbers(layout, wanted)[frame["LINE"]]
        frame = frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in COPIES)
    else:
        if RATIOS.search(layout.table.preamble) and "BETA" not in fields:
            frame = frame.with_columns(OR="BETA", BETA=None) if (frame["BETA"] > 0).all() else frame
        frame = with_statistics(frame.cast({"BETA": pl.Float64}), layout, with_p=False)
        by_genotype = pl.col(COPIES[1]).is_not_null()
        scores = frame.select(SCORE=pl.when(by_genotype).then(1.0).otherwise("BETA"))
    for count, name in enumerate(COPIES):
        by_model = {model: multipliers[count] for model, multipliers in MODELS.items()}
        modelled = pl.col("MODEL").replace_strict(by_model, default=None)
        frame = frame.with_columns(pl.coalesce(name, modelled))
    frame = frame.select("LINE", *DESCRIPTION, "MODEL", SCORES=scores.to_struct())
    blank = pl.all_horizontal(pl.col("SCORES").struct.unnest().is_null())
    frame = without(frame, blank, "rows without a weight")
    listed = len(frame)
    frame = without(frame, NAMELESS, "weights without an ID or a position")
    unplaced = listed - len(frame)
    frame = distinct(frame, layout.table, [*KEYS, "MODEL"], ["SCORES", *COPIES])
    return Weights(frame.select(DESCRIPTION), frame["SCORES"].struct.unnest(), unplaced)


def _other_numbers(layout: Layout, wanted: Names | None) -> pl.DataFrame:
    table = layout.table
    # In a table of weights, a column named WEIGHT is not METAL's sample size.
    others = [x for x in table.names if x not in layout.headings.values() or x.lower() == "weight"]
    chosen = names.require(wanted, table.names, "--score-name", table.label) if wanted else others
    columns = [
        table.strict_numbers(cells)
        for cells in table.read(chosen)
        if wanted or table.numbers(cells).count()
    ]
    if not columns:
        raise InputError(f"{table.label} has no column of weights; name one with --score-name")
    return pl.DataFrame(columns)
