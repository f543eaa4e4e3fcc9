"""The variants around each locus, with their LD, for the report's regional plots.

They are gathered while the genotypes are open, and thinned so that the page stays small.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from veritrait.aliases import Indices
from veritrait.dataset.panel import PLACING, Panel
from veritrait.loci.correlations import Reference
from veritrait.loci.neighbourhood import Window, r2_with
from veritrait.runtime.pages import Paged
from veritrait.study.stored_scans import StoredScans

MOST_REGIONS = 200
MOST_POINTS = 200
REACH = 2500
"""The most variants on each side of a lead that are looked at."""
SAMPLES = 5000
"""Enough for an r2 that only chooses a colour."""
STRENGTH = pl.max_horizontal("LOG10P", "PROXY_LOG10P")
SCHEMA = pl.Schema(
    dict.fromkeys(["LOCUS", "CHR"], pl.String)
    | dict.fromkeys(["START", "END", "BP"], pl.Int64)
    | {"SNP": pl.String}
    | dict.fromkeys(["R2", "LOG10P", "PROXY_LOG10P"], pl.Float64)
)


def describe_regions(
    reference_for: Callable[[str], Reference],
    panel: Panel,
    loci: pl.DataFrame,
    sets: pl.DataFrame,
    scans: StoredScans,
) -> pl.DataFrame:
    """`SCHEMA`, for the strongest `loci`. Each has the ROW of its lead in the `scans`."""
    if loci.is_empty():
        return SCHEMA.to_frame()
    loci = loci.sort(STRENGTH, descending=True, nulls_last=True).head(MOST_REGIONS).sort("ROW")
    points = _points(loci, sets, scans.table("corrected"), scans.table("proxy"))
    points = points.hstack(panel.take(points["PLACE"].to_numpy(), ["SNP", *PLACING]))
    r2 = []
    for region in points.partition_by("LOCUS"):
        reference = reference_for(region["CHR"][0]).thinned(SAMPLES)
        r2.append(r2_with(reference, region, region["IS_LEAD"].arg_true()[0]))
    points = points.with_columns(R2=pl.Series(np.concatenate(r2), nan_to_null=True))
    return points.select(SCHEMA.names()).cast(SCHEMA)


def _points(loci: pl.DataFrame, sets: pl.DataFrame, corrected: Paged, proxy: Paged) -> pl.DataFrame:
    is_near = np.zeros(len(corrected), bool)
    for row in loci["ROW"]:
        is_near[max(row - REACH, 0) : row + REACH] = True
    rows = np.flatnonzero(is_near)
    near = corrected.take(rows, ["CHR", "BP", "PLACE", "LOG10P"])
    near = near.with_columns(PROXY_LOG10P=proxy.take(rows, ["LOG10P"]).to_series())
    chromosomes = near["CHR"].rle_id().to_numpy()
    positions = near["BP"].to_numpy()
    heights = [near[name].fill_null(0).to_numpy() for name in ("LOG10P", "PROXY_LOG10P")]
    members = sets.group_by("LOCUS").agg("BP").rows_by_key("LOCUS", unique=True)
    regions = []
    for name, chromosome, row in loci.select("LOCUS", "CHR", "ROW").rows():
        lead = int(np.searchsorted(rows, row))
        around = np.arange(max(lead - REACH, 0), min(lead + REACH, len(rows)))
        around = around[chromosomes[around] == chromosomes[lead]]
        credible = np.array(members.get(name, [[]])[0], np.int64)
        window = Window.around(chromosome, int(positions[lead]), positions[around])
        window = window.covering(credible)
        inside = around[(positions[around] >= window.start) & (positions[around] <= window.end)]
        tops = [inside[np.argsort(-height[inside], kind="stable")] for height in heights]
        shown = _thinned(inside, lead, [inside[np.isin(positions[inside], credible)], *tops])
        regions.append((name, window.start, window.end, lead, shown.tolist()))
    table = pl.DataFrame(regions, ["LOCUS", "START", "END", "LEAD", "AT"], orient="row")
    table = table.explode("AT")
    return table.hstack(near[table["AT"]]).with_columns(IS_LEAD=pl.col("AT") == pl.col("LEAD"))


def _thinned(rows: Indices, lead: int, favoured: list[Indices]) -> Indices:
    """The lead, the first of each `favoured` list, and an even spread of the rest."""
    if len(rows) <= MOST_POINTS:
        return rows
    firsts = [ranked[: MOST_POINTS // (len(favoured) + 1)] for ranked in favoured]
    kept = np.unique(np.concatenate([[lead], *firsts]))
    spread = np.linspace(0, len(rows) - 1, MOST_POINTS - len(kept)).astype(np.int64)
    return np.union1d(kept, rows[spread])
