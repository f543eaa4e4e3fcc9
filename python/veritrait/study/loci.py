"""A study's loci, with the evidence on each."""

from dataclasses import dataclass

import polars as pl

from veritrait.correction.analyses import Scans
from veritrait.correction.checks import GROUPS_DIFFER, differing
from veritrait.correction.verdicts import judge
from veritrait.dataset.panel import Panel
from veritrait.loci.clump import Clumping, find_clumps
from veritrait.loci.overlap import Overlap, compare, overlaps
from veritrait.study.fit import Fitted

COLUMNS = [
    *["CHR", "BP", "SNP", "VERDICT", "REASON", "FOUND_BY", "A1", "A2", "EAF"],
    *["BETA", "SE", "P", "LOG10P", "SELECTIVE_P", "IMPLIED_BETA", "SHORTFALL_P"],
    *(f"{scan}_{name}" for scan in ("PROXY", "OBSERVED") for name in ("BETA", "SE", "LOG10P")),
    *["CONTRAST_Z", "IMBALANCE_Z", "STATUS", "TOTAL", "START", "END"],
]
LEVEL = 0.01
"""For the checks at the leads, shared among them."""


@dataclass(frozen=True)
class Loci:
    table: pl.DataFrame
    clumps: dict[str, pl.DataFrame]
    """For each scan."""
    overlap: Overlap
    """Of the observed target's clumps and the proxy's."""


def find_loci(
    fitted: Fitted,
    scans: Scans,
    tables: dict[str, pl.DataFrame],
    correlation: float,
    clumping: Clumping,
) -> Loci:
    """The proxy's loci, and those that only the corrected scan finds.

    `correlation` is that of the two scans' errors.
    """
    from scipy.special import ndtri

    panel = Panel(fitted.population.scanned.selection, screened=True)
    threads = panel.resources.threads
    estimator = fitted.analyses.estimator
    clumps = {name: find_clumps(panel, table, clumping) for name, table in tables.items()}
    extra = clumps["corrected"].filter(
        ~overlaps(clumps["corrected"], clumps["proxy"], "members", threads)
    )
    found = pl.concat(
        table.select("ROW", "TOTAL", "START", "END", FOUND_BY=pl.lit(name))
        for name, table in [("proxy", clumps["proxy"]), ("corrected", extra)]
    ).sort("ROW")
    evidence = [
        tables[name][found["ROW"]].select(
            pl.col("BETA", "SE", "LOG10P").name.prefix(f"{name.upper()}_")
        )
        for name in ("proxy", "observed")
    ]
    checks = scans.rows(found["ROW"])
    differs = differing(checks, estimator.leverage, -ndtri(LEVEL / 2 / max(len(found), 1)))
    doubt = (
        pl.when(pl.lit(fitted.population.uncorrected))
        .then(pl.lit("relatives or ancestry are not corrected for"))
        .when(pl.lit(not fitted.passed))
        .then(pl.lit("the labelled differ from the rest in a way that cannot be corrected"))
        .when(pl.Series(differs) | (pl.col("STATUS") == GROUPS_DIFFER))
        .then(pl.lit("the labelled differ from the rest at this variant"))
        .when(pl.col("BETA").is_null())
        .then(pl.lit("the variant cannot be fitted in the labelled"))
    )
    loci = pl.concat([tables["corrected"][found["ROW"]], found, *evidence], how="horizontal")
    loci = loci.with_columns(
        DOUBT=doubt,
        IMPLIED_BETA=pl.col("PROXY_BETA") * estimator.implied,
        CONTRAST_Z=checks.contrast_z,
        IMBALANCE_Z=checks.imbalance_z,
    )
    pair = ["observed", "proxy"]
    overlap = compare([tables[x] for x in pair], [clumps[x] for x in pair], "members", threads)
    return Loci(judge(loci, correlation, clumping.p1).select(COLUMNS), clumps, overlap)
