"""Sorts biomarkers into upstream of a target, downstream of it, or undetermined.

A cause passes all of its genetic effects on in one proportion, while its effect has variants of its
own. So we ask both ways how far the two traits' effects are proportional at one trait's loci, after
allowing for sampling noise. Unlike Steiger's test, this does not change when either trait is
measured with error.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.causality.instruments import Instruments, ivw
from veritrait.causality.joint import OWN_Z, TOGETHER, fit_jointly, partners
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.loci.clump import Clumping, find_leads, log10_threshold
from veritrait.statistics.bootstrap import resamples
from veritrait.statistics.regression import residualise

LEAST_INSTRUMENTS = 5
REPLICATES = 400
PROPORTIONAL = 0.7
"""The share of the outcome's genetic signal that a cause's effects must explain."""
MARGIN = 0.1
"""By how much that share must exceed the share the other way round."""
CONFIDENCE = 0.95
SCHEMA = pl.Schema(
    dict.fromkeys(["BIOMARKER", "DIRECTION", "REASON"], pl.String)
    | {
        f"{way}_{name}": pl.Int64 if name == "INSTRUMENTS" else pl.Float64
        for way in ("FORWARD", "REVERSE")
        for name in ("INSTRUMENTS", "BETA", "SE", "P", "EXPLAINED")
    }
)


def explained(given: Instruments, noise_correlation: float, rng: np.random.Generator) -> Floats:
    """The squared correlation of the true effects: the estimate, then bootstrap replicates."""
    x = given.x / given.x_se
    y = given.y / given.y_se
    counts = resamples(len(x), REPLICATES, rng)
    xx, yy, xy = np.stack([x * x - 1, y * y - 1, x * y - noise_correlation]) @ counts.T
    # Where the outcome shows too little signal to explain, noise must not pass for a fit.
    return np.asarray((xy**2 / (xx.clip(1) * np.maximum(yy, 3 * np.sqrt(2 * len(x))))).clip(0, 1))


def call(
    forward: Instruments, reverse: Instruments, noise_correlation: float, rng: np.random.Generator
) -> dict[str, Any]:
    """`forward` has the biomarker as the exposure, and `reverse` the target."""
    row: dict[str, Any] = {"DIRECTION": "undetermined"}
    shares = {}
    for way, given in {"FORWARD": forward, "REVERSE": reverse}.items():
        row[f"{way}_INSTRUMENTS"] = len(given)
        if len(given):
            shares[way] = explained(given, noise_correlation, rng)
            fit = ivw(given) | {"EXPLAINED": shares[way][0]}
            row |= {f"{way}_{name}": value for name, value in fit.items()}
    if min(len(forward), len(reverse)) < LEAST_INSTRUMENTS:
        return row | {"REASON": f"a trait has fewer than {LEAST_INSTRUMENTS} instruments"}
    for direction, way, other in [
        ("upstream", "FORWARD", "REVERSE"),
        ("downstream", "REVERSE", "FORWARD"),
    ]:
        holds = (shares[way] > PROPORTIONAL) & (shares[way] > shares[other] + MARGIN)
        if row[f"{way}_P"] < 0.01 and holds[1:].mean() >= CONFIDENCE:
            return row | {"DIRECTION": direction, "REASON": "."}
    if min(row["FORWARD_P"], row["REVERSE_P"]) >= 0.01:
        return row | {"REASON": "no evidence of an effect either way"}
    proportional = sum(share[0] > PROPORTIONAL for share in shares.values())
    reasons = [
        "shared genetics, proportional neither way",
        "too few instruments to be sure",
        "the effects are proportional both ways",
    ]
    return row | {"REASON": reasons[proportional]}


@dataclass(frozen=True)
class Instrumented:
    """A trait's association table, and the rows of it that can serve as instruments."""

    table: pl.DataFrame
    leads: pl.Series

    @classmethod
    def of(cls, selection: Selection, table: pl.DataFrame, clumping: Clumping) -> Self:
        if not (table["LOG10P"] >= log10_threshold(clumping.p1)).any():
            return cls(table, pl.Series([], dtype=pl.UInt32))
        panel = Panel(selection, screened=True, places=table["PLACE"].to_numpy())
        return cls(table, find_leads(panel, table, clumping))


def sort_scans(
    target: Instrumented, scans: dict[str, Instrumented], noise: Floats, seed: int
) -> pl.DataFrame:
    """The tables have the same rows, which include every variant that is significant in one.

    `noise` is the correlation of their errors, with the target first.
    """

    def instruments(exposure: pl.DataFrame, outcome: pl.DataFrame, rows: pl.Series) -> Instruments:
        values = np.hstack(
            [side[rows].select("BETA", "SE").to_numpy() for side in (exposure, outcome)]
        )
        return Instruments(*values[~np.isnan(values).any(axis=1)].T)

    tables = [scan.table for scan in [target, *scans.values()]]
    loci = [scan.leads for scan in [target, *scans.values()]]
    rows: list[dict[str, Any]] = []
    for at, (name, scan) in enumerate(scans.items(), 1):
        forward = instruments(scan.table, target.table, scan.leads)
        reverse = instruments(target.table, scan.table, target.leads)
        called = call(forward, reverse, noise[0, at], np.random.default_rng(seed))
        rows.append({"BIOMARKER": name} | called)
    z = np.column_stack([(table["BETA"] / table["SE"]).to_numpy() for table in tables])
    at_loci = [np.nan_to_num(z[leads.to_numpy()]) for leads in loci]
    # A trait that follows the target at its loci may be an effect, and would explain everything.
    allowed = [
        at for at, row in enumerate(rows, 1) if row.get("REVERSE_EXPLAINED", 0) < PROPORTIONAL
    ]
    for at in allowed:
        row = rows[at - 1]
        has_loci = min(len(loci[0]), len(loci[at])) >= LEAST_INSTRUMENTS
        if row["DIRECTION"] != "undetermined" or not has_loci:
            continue
        others = partners(at_loci[at], at, allowed)
        if others and _cause_together(at_loci, [at, *others], noise, np.random.default_rng(seed)):
            names = ", ".join(rows[other - 1]["BIOMARKER"] for other in sorted(others))
            row |= {"DIRECTION": "upstream", "REASON": f"allowing for {names}"}
    return pl.DataFrame(rows, SCHEMA)


def _cause_together(
    at_loci: list[Floats], group: list[int], noise: Floats, rng: np.random.Generator
) -> bool:
    """Whether the first of `group` has an effect of its own, in a group that is upstream."""
    traits = [0, *group]

    def fit(z: Floats, replicates: int) -> tuple[Floats, Floats]:
        counts = resamples(len(z), replicates, rng)
        return fit_jointly(z[:, traits], noise[np.ix_(traits, traits)], counts)

    # Most fail here, before the cost of the bootstrap.
    (share,), (reverse_share,) = (fit(at_loci[at], 0)[0] for at in (group[0], 0))
    if share <= max(TOGETHER, reverse_share + MARGIN):
        return False
    forward, slopes = fit(at_loci[group[0]], REPLICATES)
    reverse, _ = fit(at_loci[0], REPLICATES)
    holds = (forward > PROPORTIONAL) & (forward > reverse + MARGIN)
    return bool(holds[1:].mean() >= CONFIDENCE and abs(slopes[0]) > OWN_Z * slopes[1:].std())


def standard_residual(values: Floats, design: Floats) -> Floats:
    """Of length 1, with 0 in the gaps. Two such give the correlation of their scans' errors."""
    known = ~np.isnan(values)
    weights = None if known.all() else 1.0 * known
    residuals = known * residualise(np.where(known, values, 0), design, weights)
    return residuals / max(float(np.linalg.norm(residuals)), 1e-300)
