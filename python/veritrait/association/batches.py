"""Drives the Rust scanner over a selection, a bounded batch of variants at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.association.design import Design
from veritrait.io.columns import Kind
from veritrait.io.outputs import examples
from veritrait.io.selection import Segment, Selection

FITS_PER_BATCH = 500_000
STATUSES = pl.Series("STATUS", _core.STATUSES)


@dataclass(frozen=True)
class Batch:
    variants: pl.DataFrame
    fits: list[dict[str, Any]]
    """For each trait, its columns."""
    has_info: bool

    def table(self, trait: int) -> pl.DataFrame:
        """One trait's association table."""
        fits, names = self.fits[trait], ["EAF", "N", "BETA", "SE", "P", "LOG10P", "INFO"]
        *statistics, info = (pl.Series(name, fits[name], nan_to_null=True) for name in names)
        status = STATUSES.gather(fits["STATUS"])
        return self.variants.hstack([*statistics, status, *([info] if self.has_info else [])])


def batches(selection: Selection, design: Design) -> Iterator[Batch]:
    record, segments = selection.record, selection.segments
    has_info = any(part.source.has_dosages for part in selection.parts)
    size = max(FITS_PER_BATCH // len(design.traits), 256 * record.threads)
    advance = record.stage("Scanning", sum(len(segment.variants) for segment in segments))
    exclusions, heterozygotes = [], 0
    scanner, prepared_for = None, segments[0]
    for segment in segments:
        if scanner is None or not _same_model(segment, prepared_for):
            scanner, prepared_for = _prepare(selection, design, segment), segment
        for start in range(0, len(segment.variants), size):
            rows = segment.variants[start : start + size]
            fits = scanner.scan(segment.part.source, rows, advance)
            exclusions.append(fits["exclusions"])
            heterozygotes += fits["haploid_heterozygotes"]
            if segment.inheritance in ("Y", "MT"):
                # Blocks code one copy as 2; effects here are for one copy, as in PLINK.
                for own in fits["traits"]:
                    own["BETA"], own["SE"] = 2 * own["BETA"], 2 * own["SE"]
            yield Batch(
                segment.part.variants[rows[fits["exclusions"] < 0]], fits["traits"], has_info
            )
    excluded = np.concatenate(exclusions)
    selection.count_exclusions(excluded)
    record.counts["variants_tested"] = int((excluded < 0).sum())
    if heterozygotes:
        record.counts["haploid_heterozygotes"] = heterozygotes
        record.note(
            f"{heterozygotes:,} calls in haploid samples are heterozygous; each counts as 1 of 2."
        )


def whole_tables(selection: Selection, design: Design) -> list[pl.DataFrame]:
    """Each trait's association table."""
    pieces = [
        [batch.table(at) for at in range(len(design.traits))]
        for batch in batches(selection, design)
    ]
    return [pl.concat(tables, rechunk=True) for tables in zip(*pieces, strict=True)]


def _same_model(first: Segment, second: Segment) -> bool:
    return (
        first.inheritance == second.inheritance
        and np.array_equal(first.people, second.people)
        and np.array_equal(first.founders, second.founders)
    )


def _prepare(selection: Selection, design: Design, segment: Segment) -> _core.Scanner:
    record, names = selection.record, list(design.covariates)
    covariates = list(design.covariates.values())
    named_sex = any(name.partition("=")[0].lower() == "sex" for name in names)
    if segment.inheritance == "X" and segment.haploid.any() and not named_sex:
        # If another covariate already holds it, it is dropped as redundant.
        covariates.append(selection.people["SEX"].to_numpy().astype(float))
        record.note("Chromosome X is adjusted for sex, with males coded 0 or 2.")
    scanner = segment.scanner(
        selection.filters,
        record.threads,
        covariates,
        [trait.values for trait in design.traits],
        [trait.kind == Kind.BINARY for trait in design.traits],
    )
    where = f" on chromosome {segment.inheritance}" if segment.inheritance != "diploid" else ""
    redundant: dict[tuple[str, ...], list[str]] = {}
    for trait, (_, dropped, separated, status) in zip(
        design.traits, scanner.null_models(), strict=True
    ):
        if status:
            record.note(f"{trait.name} cannot be fitted{where}: {_core.STATUSES[status]}.")
        elif lost := tuple(names[at] for at in dropped if at < len(names)):
            redundant.setdefault(lost, []).append(trait.name)
        if separated:
            record.note(
                f"{trait.name}: the covariates predict {separated:,} samples perfectly{where}, "
                "so these add nothing to any test."
            )
    for lost, traits in redundant.items():
        whose = "every trait" if len(traits) == len(design.traits) else examples(traits, 20)
        record.note(
            f"Constant or collinear covariates are dropped for {whose}{where}: {', '.join(lost)}."
        )
    return scanner
