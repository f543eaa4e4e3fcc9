"""A study's loci, with the evidence on each."""

from dataclasses import dataclass

import polars as pl

from veritrait.association.correction import Scans
from veritrait.io.panel import Panel
from veritrait.io.selection import Selection
from veritrait.loci.clumping import Clumping, find_clumps
from veritrait.loci.overlapping import Overlap, compare, overlaps
from veritrait.loci.verdicts import judge

ANALYSES = ["observed", "proxy", "filled", "corrected"]
COLUMNS = [
    *["CHR", "BP", "SNP", "VERDICT", "FOUND_BY", "A1", "A2", "EAF"],
    *["BETA", "SE", "P", "LOG10P", "SELECTIVE_P"],
    *(f"{scan}_{name}" for scan in ("PROXY", "OBSERVED") for name in ("BETA", "SE", "LOG10P")),
    *["STATUS", "TOTAL", "START", "END"],
]


@dataclass(frozen=True)
class Loci:
    table: pl.DataFrame
    clumps: dict[str, pl.DataFrame]
    """For each of `ANALYSES`."""
    overlap: Overlap
    """Of the observed target's clumps and the proxy's."""


def find_loci(
    selection: Selection, scans: Scans, slope: float, clumping: Clumping, inflated: bool
) -> Loci:
    """The proxy's loci, and those that only the corrected scan finds."""
    panel, threads = Panel(selection, screened=True), selection.record.threads
    clumps = {name: find_clumps(panel, getattr(scans, name), clumping) for name in ANALYSES}
    extra = clumps["corrected"].filter(
        ~overlaps(clumps["corrected"], clumps["proxy"], "members", threads)
    )
    found = pl.concat(
        table.select("ROW", "TOTAL", "START", "END", FOUND_BY=pl.lit(name))
        for name, table in [("proxy", clumps["proxy"]), ("corrected", extra)]
    )
    evidence = [
        getattr(scans, name)[found["ROW"]].select(
            pl.col("BETA", "SE", "LOG10P").name.prefix(f"{name.upper()}_")
        )
        for name in ("proxy", "observed", "residual")
    ]
    loci = pl.concat([scans.corrected[found["ROW"]], found, *evidence], how="horizontal")
    loci = loci.with_columns(TRUSTED=(pl.col("STATUS") == ".") & (not inflated))
    table = judge(loci, slope, clumping.p1).sort("ROW").select(COLUMNS)
    return Loci(
        table,
        clumps,
        compare(
            [scans.observed, scans.proxy], [clumps["observed"], clumps["proxy"]], "members", threads
        ),
    )
