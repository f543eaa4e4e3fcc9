"""The real-data analyses of Mukherjee, McCaw et al., for any cohort."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats
from veritrait.association.design import Design, normalised
from veritrait.association.scanner import whole_tables
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.panel import Panel
from veritrait.dataset.phenotypes import analysed
from veritrait.dataset.selection import Selection
from veritrait.experiments.regressors import LeastSquares
from veritrait.heritability.ldsc import estimate_rg, munge
from veritrait.heritability.ldscore import score_panel
from veritrait.heritability.reference import read_reference
from veritrait.loci.clump import Clumping, find_clumps
from veritrait.loci.overlap import compare
from veritrait.loci.score import clump_and_threshold
from veritrait.loci.weighted_sums import weighted_sums
from veritrait.runtime import log
from veritrait.runtime.jobs import Tables

CORRELATIONS = [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95]
NOISE_SHARES = [0.1, 0.3, 0.5, 0.7, 0.9]
SCORE_P = 1e-3
MOST_TERMS = 500

type Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Setting:
    selection: Selection
    design: Design
    """The target, and then any proxies."""
    clumping: Clumping
    replicates: int
    rng: np.random.Generator

    def scan(self, traits: list[Column]) -> list[pl.DataFrame]:
        return whole_tables(self.selection, Design(traits, self.design.covariates))

    def against_target(self, traits: list[Column], scans: list[pl.DataFrame]) -> Rows:
        """For each trait after the first: its overlap with the first, and their r2."""
        panel = Panel(self.selection, screened=True)
        threads = self.selection.resources.threads
        clumps = [find_clumps(panel, scan, self.clumping) for scan in scans]
        rows = []
        for trait, scan, loci in zip(traits[1:], scans[1:], clumps[1:], strict=True):
            summary = compare([scans[0], scan], [clumps[0], loci], "members", threads).summary()
            pair = pl.DataFrame({"a": traits[0].values, "b": trait.values}, nan_to_null=True)
            pair = pair.filter(self.selection.kept)
            r2 = pair.drop_nulls().select((pl.corr("a", "b") ** 2).fill_nan(None)).item()
            rows.append({name.lower(): value for name, value in summary.items()} | {"r2": r2})
        return rows

    def noised(self, values: Floats, correlation: float) -> Column:
        standard = (values - np.nanmean(values)) / np.nanstd(values)
        noise = np.sqrt(1 - correlation**2) * self.rng.standard_normal(len(values))
        return Column("A noised proxy", Kind.QUANTITATIVE, correlation * standard + noise)


def pair(setting: Setting) -> Rows:
    """One trait as the proxy for another."""
    traits = normalised(setting.selection, setting.design).traits
    if len(traits) < 2:
        raise InputError("`experiment pair` needs --proxy")
    rows = setting.against_target(traits, setting.scan(traits))
    return [{"proxy": trait.name} | row for trait, row in zip(traits[1:], rows, strict=True)]


def noise(setting: Setting) -> Rows:
    """The target's own loci, as ever more noise is added to it."""
    target = normalised(setting.selection, setting.design).traits[0]
    cells = list(itertools.product(CORRELATIONS, range(1, setting.replicates + 1)))
    traits = [target, *(setting.noised(target.values, correlation) for correlation, _ in cells)]
    rows = setting.against_target(traits, setting.scan(traits))
    return [
        {"correlation": level, "replicate": at} | row
        for (level, at), row in zip(cells, rows, strict=True)
    ]


def environment(setting: Setting) -> Rows:
    """A noised polygenic score against a noised polynomial of the covariates.

    Both are fitted in one random half of the cohort, and everything is judged in the other.
    """
    selection = setting.selection
    covariates = setting.design.covariates
    if not covariates:
        raise InputError(
            "`experiment environment` builds a proxy from covariates; give --covar or --covar-name"
        )
    target = normalised(selection, setting.design).traits[0]
    known = analysed(selection, covariates) & ~np.isnan(target.values)
    training = known & (setting.rng.random(len(known)) < 0.5)

    def within(people: Flags, values: Floats) -> Floats:
        return np.where(people, values, np.nan)

    panel = Panel(selection, screened=True)
    (discovery,) = setting.scan([Column(target.name, target.kind, within(training, target.values))])
    weights = clump_and_threshold(panel, discovery, [SCORE_P], setting.clumping)
    by_chromosome = weighted_sums(panel, weights, len(known))
    sources = {
        "polygenic score": np.concatenate([*by_chromosome]).sum(axis=0),
        "covariates": _polynomial(covariates, target.values, training),
    }
    cells = list(itertools.product(sources, NOISE_SHARES, range(1, setting.replicates + 1)))
    testing = known & ~training
    traits = [Column(target.name, target.kind, within(testing, target.values))]
    for name, share, _ in cells:
        traits.append(setting.noised(within(testing, sources[name]), np.sqrt(1 - share)))
    scans = setting.scan(traits)
    reference = read_reference(score_panel(panel), None)
    overlaps = setting.against_target(traits, scans)
    rows = []
    with log.quietly():
        first = munge(_with_z(scans[0]), reference, None)
        for (name, share, at), scan, row in zip(cells, scans[1:], overlaps, strict=True):
            fit = estimate_rg(first, munge(_with_z(scan), reference, None), reference)
            genetic = {"rg": fit.get("RG"), "rg_se": fit.get("SE"), "rg_reason": fit["REASON"]}
            rows.append({"proxy": name, "noise_share": share, "replicate": at} | row | genetic)
    return rows


def _with_z(scan: pl.DataFrame) -> pl.DataFrame:
    info = pl.col("INFO") if "INFO" in scan.columns else pl.lit(None, pl.Float64)
    z = pl.col("BETA") / pl.col("SE")
    return scan.with_columns(pl.col("N").cast(pl.Float64), Z=z, INFO=info)


def _polynomial(covariates: dict[str, Floats], target: Floats, training: Flags) -> Floats:
    """Of degree 2; with too many covariates for every product, their squares only."""
    terms = [
        np.nan_to_num((x - x[training].mean()) / (x[training].std() or 1))
        for x in covariates.values()
    ]
    pairs = list(itertools.combinations_with_replacement(terms, 2))
    if len(pairs) > min(MOST_TERMS, training.sum() / 10):
        pairs = [(term, term) for term in terms]
    design = np.column_stack(terms + [first * second for first, second in pairs])
    return LeastSquares().fit(design[training], target[training]).predict(design)


ANALYSES = {"pair": pair, "noise": noise, "environment": environment}


def analyse(mode: str, setting: Setting, label: str | None) -> Tables:
    paths = setting.selection.parts[0].paths
    cohort = label or (paths[0].stem if paths else "a cohort in memory")
    names = {"cohort": cohort, "target": setting.design.traits[0].name}
    rows = [names | row for row in ANALYSES[mode](setting)]
    results = pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})
    keys = [key for key in (*names, "proxy", "correlation", "noise_share") if key in results]
    means = pl.selectors.numeric().exclude("replicate", *keys).mean()
    return {"results": results, "summary": results.group_by(keys, maintain_order=True).agg(means)}
