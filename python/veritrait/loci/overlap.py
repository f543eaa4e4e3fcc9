"""`overlap`: how many of a target's loci a proxy finds, and how many it adds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Progress, TableLike
from veritrait.dataset.alleles import NoMatchError, oriented, paired
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import LEAST_OVERLAP, Filters
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.io.sumstats import open_studies
from veritrait.io.writers import with_p, write_tsv
from veritrait.loci.clump import COLUMNS, Clumping, find_clumps
from veritrait.loci.settings import Rule as Rule
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.pages import Paged, paged
from veritrait.runtime.resources import Resources

NOMINAL = 0.05


@dataclass(frozen=True)
class Overlap:
    """The clumps of two studies.

    Each has OVERLAPS; its lead variant's Z, and the other study's OTHER_Z and OTHER_P there;
    SAME_SIGN; and REPLICATES, which is the same sign with P below 0.05.
    """

    target: pl.DataFrame
    proxy: pl.DataFrame

    @property
    def tpr(self) -> float | None:
        """The share of target loci that a proxy locus overlaps; None if there are none."""
        return int(self.target["OVERLAPS"].sum()) / len(self.target) if len(self.target) else None

    @property
    def fdr(self) -> float:
        """The share of proxy loci that overlap no target locus; 0 if there are none."""
        return int((~self.proxy["OVERLAPS"]).sum()) / max(len(self.proxy), 1)

    def summary(self) -> dict[str, float | None]:
        """The counts and rates that `overlap` prints."""
        return {
            "TARGET_LOCI": len(self.target),
            "PROXY_LOCI": len(self.proxy),
            "TARGET_OVERLAPPED": int(self.target["OVERLAPS"].sum()),
            "PROXY_OVERLAPPING": int(self.proxy["OVERLAPS"].sum()),
            "TPR": self.tpr,
            "FDR": self.fdr,
        } | {
            f"{side}_{name}": table.select(pl.col(name).mean()).item()
            for side, table in [("TARGET", self.target), ("PROXY", self.proxy)]
            for name in ("SAME_SIGN", "REPLICATES")
        }


def overlaps(loci: pl.DataFrame, others: pl.DataFrame, rule: Rule, threads: int) -> pl.Series:
    """For each clump of `find_clumps`, whether it overlaps one of `others` from the same panel."""
    chromosomes = pl.Enum(pl.concat([loci["CHR"], others["CHR"]]).unique())
    columns = [pl.col("CHR").cast(chromosomes).to_physical(), "START", "END", "VARIANTS"]
    sides = [side.select(columns).rows() for side in (loci, others)]
    found = _core.overlapping(sides[0], sides[1], rule == "spans", threads)
    return pl.Series("OVERLAPS", found, pl.Boolean)


def _replication(leads: pl.DataFrame, other: Paged) -> pl.DataFrame:
    """The other study's result at each lead variant, on the lead's alleles."""
    leads = _with_z(leads)
    found = pl.DataFrame(schema={"ROW": pl.UInt32, "Z": pl.Float64, "P": pl.Float64})
    if leads["A1"].count() and other.has("A1"):
        with suppress(NoMatchError), log.quietly():
            found = oriented(_with_z(paired(other, leads)))
    found = found.select("ROW", OTHER_Z="Z", OTHER_P="P")
    rows = leads.select("Z").with_row_index("ROW").join(found, "ROW", "left", maintain_order="left")
    same = pl.col("Z") * pl.col("OTHER_Z") > 0
    replicates = same & (pl.col("OTHER_P") < NOMINAL)
    return rows.drop("ROW").with_columns(SAME_SIGN=same, REPLICATES=replicates)


def _with_z(stats: pl.DataFrame) -> pl.DataFrame:
    return stats if "Z" in stats.columns else stats.with_columns(Z=pl.col("BETA") / pl.col("SE"))


def compare(
    stats: Sequence[pl.DataFrame | Paged], clumps: Sequence[pl.DataFrame], rule: Rule, threads: int
) -> Overlap:
    """Both lists hold the target's table and then the proxy's."""

    def judged(at: int, other: int) -> pl.DataFrame:
        loci = clumps[at]
        leads = paged(stats[at]).take(loci["ROW"].to_numpy())
        replication = _replication(leads, paged(stats[other]))
        found = overlaps(loci, clumps[other], rule, threads)
        return loci.select(COLUMNS).with_columns(found).hstack(replication)

    return Overlap(judged(0, 1), judged(1, 0))


@command
def overlap(
    genotypes: GenotypesLike,
    target_stats: TableLike,
    proxy_stats: TableLike,
    *,
    clumping: Clumping = Clumping(),
    by: Rule = "members",
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    filters: Filters = Filters(),
    out: FilePath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Overlap:
    """Clumps two studies and finds which of their loci coincide.

    The FDR also counts real loci that the target lacked the power to find.

    Args:
        by: Loci overlap if they share a variant (`members`) or a base (`spans`).
        min_overlap: Stop if a smaller share of the variants match.
        fields: Column names for `read_sumstats`, for each study that has such a column.
        out: A prefix for `.overlap.tsv`, `.target.tsv`, `.proxy.tsv` and `.overlap.json`.
    """
    resources = Resources.of(threads, progress)
    if by not in get_args(Rule):
        raise InputError(f"--by {by!r} is not one of {', '.join(get_args(Rule))}")
    panel = Panel(Selection(genotypes, filters, resources))
    studies = open_studies([target_stats, proxy_stats], fields, panel.chr_set)
    clumps = [find_clumps(panel, stats, clumping, least=min_overlap) for stats in studies]
    result = compare(studies, clumps, by, resources.threads)
    log.results(**result.summary())
    if out is not None:
        with Outputs(out) as outputs:
            write_tsv(pl.DataFrame([result.summary()]), outputs.stage(f"{out}.overlap.tsv"))
            write_tsv(with_p(result.target), outputs.stage(f"{out}.target.tsv"))
            write_tsv(with_p(result.proxy), outputs.stage(f"{out}.proxy.tsv"))
    return result
