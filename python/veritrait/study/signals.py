"""Each scan's independent signals, and the loci that they make together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.correction.analyses import ANALYSES
from veritrait.correction.verdicts import GENOME_WIDE_Z, NOMINAL_Z
from veritrait.dataset.panel import Panel
from veritrait.loci.clump import Clumping, find_clumps, log10_threshold
from veritrait.loci.conditioning import Region, Regression, regions
from veritrait.loci.signals import Locus, Signal, is_explained, join, stepwise
from veritrait.statistics.tails import z_of
from veritrait.study.stored_scans import SomeScans, StoredScans

FINDERS = ["proxy", "corrected", "observed", "filled"]
"""A locus is FOUND_BY the first of these scans that has it."""
LOCUS_SCHEMA = pl.Schema(
    dict.fromkeys(["FOUND_BY", "SCANS", "LEAD_SCAN"], pl.String)
    | dict.fromkeys(["ROW", "FOUND_ROW"], pl.UInt32)
    | dict.fromkeys(["CONDITIONAL_Z", "FINDER_Z", "MARGIN"], pl.Float64)
    | dict.fromkeys(["SIGNIFICANT", "OBSERVED_SIGNIFICANT"], pl.Boolean)
)


@dataclass(frozen=True)
class Signals:
    clumps: dict[str, pl.DataFrame]
    """Each scan's, as `find_clumps` gives them."""
    leads: dict[str, pl.DataFrame]
    """Each scan's signals: ROW, and the CLUMPS, TOTAL, START and END of all that it explains."""
    loci: pl.DataFrame
    """What `judge` needs; the ROW that shows each, from the LEAD_SCAN; and the finder's lead."""
    rows: SomeScans
    """Those of every clump's lead."""


def find_signals(regression: Regression, scans: StoredScans, clumping: Clumping) -> Signals:
    panel = Panel(regression.selection, screened=True)
    clumps = {name: find_clumps(panel, scans.table(name), clumping) for name in ANALYSES}
    rows = scans.rows(pl.concat(table["ROW"] for table in clumps.values()))
    z = {name: signed_z(rows.scans.table(name)) for name in ANALYSES}
    variants = panel.take(rows.scans.frame["PLACE"].to_numpy()).with_columns(rows.numbers, **z)
    threshold = float(z_of(np.array(log10_threshold(clumping.p1))))
    candidates = {name: set(table["ROW"]) for name, table in clumps.items()}
    signals: dict[str, list[Signal]] = {scan: [] for scan in FINDERS}
    evidence: list[dict[str, object]] = []
    for region in regions(regression, variants):
        loci: list[Locus] = []
        for scan in FINDERS:
            leads = [row for row in region.rows if row in candidates[scan]]
            found = stepwise(region, scan, leads, threshold)
            signals[scan] += found
            taken = [_finder(locus).lead for locus in loci]
            for signal in join(region, loci, found, threshold):
                if scan == "corrected" or not is_explained(region, signal, taken, threshold):
                    loci.append({scan: signal})
        evidence += _evidence(region, loci, threshold)
    spans = {name: _spans(signals[name], table) for name, table in clumps.items()}
    return Signals(clumps, spans, pl.DataFrame(evidence, LOCUS_SCHEMA).sort("ROW"), rows)


def signed_z(table: pl.DataFrame) -> Floats:
    """The normal deviate of each P, which may be from Student's t or a saddlepoint; 0 for none."""
    z = z_of(table["LOG10P"].to_numpy()) * np.sign(table["BETA"].to_numpy())
    return np.asarray(np.nan_to_num(z))


def _finder(locus: Locus) -> Signal:
    return next(iter(locus.values()))


def _evidence(region: Region, loci: list[Locus], threshold: float) -> Iterator[dict[str, object]]:
    """Each locus is tested given those with more support, so that none borrows a neighbour's."""
    supported = [locus["corrected"].lead for locus in loci if "corrected" in locus]
    alone = {_finder(x).lead: abs(region.z("corrected", _finder(x).lead)) for x in loci}
    for locus in sorted(loci, key=lambda x: ("corrected" not in x, -alone[_finder(x).lead])):
        finder = _finder(locus)
        corrected = locus.get("corrected")
        given = [row for row in supported if not corrected or row != corrected.lead]
        z = region.z("corrected", finder.lead, given)
        if not corrected and abs(z) > NOMINAL_Z:
            supported.append(finder.lead)
        at_finder = min(abs(z), alone[finder.lead])
        shown = corrected if corrected and at_finder < GENOME_WIDE_Z else finder
        observed = locus.get("observed")
        yield {
            "FOUND_BY": finder.scan,
            "SCANS": ",".join(locus),
            "LEAD_SCAN": shown.scan,
            "ROW": shown.lead,
            "FOUND_ROW": finder.lead,
            "CONDITIONAL_Z": z,
            "FINDER_Z": region.z(finder.scan, finder.lead, given),
            "MARGIN": finder.strength - threshold,
            "SIGNIFICANT": (corrected.strength if corrected else at_finder) > GENOME_WIDE_Z,
            "OBSERVED_SIGNIFICANT": bool(observed and observed.strength > GENOME_WIDE_Z),
        }


def _spans(signals: list[Signal], clumps: pl.DataFrame) -> pl.DataFrame:
    owners = {row: signal.lead for signal in signals for row in signal.clumps}
    owned = clumps.with_columns(pl.col("ROW").replace_strict(owners, return_dtype=pl.UInt32))
    return (
        owned.group_by("ROW")
        .agg(
            CLUMPS=pl.len(),
            TOTAL=pl.col("TOTAL").sum() + pl.len() - 1,
            START=pl.col("START").min(),
            END=pl.col("END").max(),
        )
        .sort("ROW")
    )
