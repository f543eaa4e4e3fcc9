"""`overlap`: how many of a target's loci a proxy finds, and how many it adds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import Outputs, with_p, write_tsv
from veritrait.io.record import Record
from veritrait.io.selection import Filters, Selection
from veritrait.io.sumstats import load_sumstats
from veritrait.io.types import FilePath, Progress, TableLike
from veritrait.loci.clumping import COLUMNS, Clumping, Panel

Rule = Literal["members", "spans"]


@dataclass(frozen=True)
class Overlap:
    """The clumps of two studies, each with an OVERLAPS column."""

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
        return {
            "TARGET_LOCI": len(self.target),
            "PROXY_LOCI": len(self.proxy),
            "TARGET_OVERLAPPED": int(self.target["OVERLAPS"].sum()),
            "PROXY_OVERLAPPING": int(self.proxy["OVERLAPS"].sum()),
            "TPR": self.tpr,
            "FDR": self.fdr,
        }


def overlaps(loci: pl.DataFrame, others: pl.DataFrame, rule: Rule, threads: int) -> pl.Series:
    """For each clump of `Panel.clumps`, whether it overlaps one of `others` from the same panel."""
    chromosomes = pl.Enum(pl.concat([loci["CHR"], others["CHR"]]).unique())
    number = pl.col("CHR").cast(chromosomes).to_physical()
    first, second = (
        side.select(number, "START", "END", "VARIANTS").rows() for side in (loci, others)
    )
    return pl.Series(
        "OVERLAPS", _core.overlapping(first, second, rule == "spans", threads), pl.Boolean
    )


def compare(target: pl.DataFrame, proxy: pl.DataFrame, rule: Rule, threads: int) -> Overlap:
    return Overlap(
        target.select(COLUMNS).with_columns(overlaps(target, proxy, rule, threads)),
        proxy.select(COLUMNS).with_columns(overlaps(proxy, target, rule, threads)),
    )


def overlap(
    genotypes: GenotypesLike,
    target_stats: TableLike,
    proxy_stats: TableLike,
    *,
    clumping: Clumping = Clumping(),
    by: Rule = "members",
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
        fields: Column names for `read_sumstats`, for both studies.
        out: A prefix for `.overlap.tsv`, `.target.tsv`, `.proxy.tsv` and `.overlap.json`.
    """
    record = Record("overlap", locals())
    if by not in get_args(Rule):
        raise InputError(f"--by {by!r} is not one of {', '.join(get_args(Rule))}")
    studies = [load_sumstats(stats, fields or {}, record) for stats in (target_stats, proxy_stats)]
    panel = Panel(Selection(genotypes, filters, record))
    target, proxy = (panel.clumps(stats, clumping) for stats in studies)
    result = compare(target, proxy, by, record.threads)
    record.results |= result.summary()
    if out is not None:
        with Outputs(record, f"{out}.overlap.json") as outputs:
            write_tsv(pl.DataFrame([result.summary()]), outputs.stage(f"{out}.overlap.tsv"))
            write_tsv(with_p(result.target), outputs.stage(f"{out}.target.tsv"))
            write_tsv(with_p(result.proxy), outputs.stage(f"{out}.proxy.tsv"))
    return result
