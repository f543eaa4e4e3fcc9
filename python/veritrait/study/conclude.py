"""The last stage: from a target's scans to its loci, their verdicts, and what each input gave."""

import numpy as np
import polars as pl

from veritrait.association.fits import z_of
from veritrait.correction.analyses import ANALYSES, Scans
from veritrait.correction.checks import GROUPS_DIFFER, differing
from veritrait.dataset.columns import Kind
from veritrait.heritability.moments import genetic_correlation
from veritrait.loci.clump import COLUMNS as CLUMP_COLUMNS
from veritrait.loci.clump import Clumping
from veritrait.loci.overlap import compare
from veritrait.runtime import log
from veritrait.runtime.stages import Stages
from veritrait.statistics.regression import cosine, residualise
from veritrait.study.contributions import describe_inputs
from veritrait.study.fit import Fitted
from veritrait.study.linkage import Linkage
from veritrait.study.loci import error_correlations, judged_loci
from veritrait.study.proxies import Proxies
from veritrait.study.result import Approach, Gain, Study
from veritrait.study.signals import find_signals

NULL_MEDIAN_CHI2 = 0.454936423119572
CHECK_COLUMNS = ["METHOD", "LOCI", "CONTRAST_CHI2", "IMBALANCE_CHI2", "PASSED"]


def conclude(
    fitted: Fitted,
    scans: Scans,
    proxies: Proxies,
    linkage: Linkage,
    clumping: Clumping,
    fdr: float,
    stages: Stages,
) -> Study:
    scanned = fitted.population.scanned
    tables = {name: scans.table(name) for name in ANALYSES}
    flagged = pl.Series(differing(scans, fitted.analyses.balance.leverage))
    status = pl.when(flagged).then(pl.lit(GROUPS_DIFFER)).otherwise("STATUS")
    tables["corrected"] = tables["corrected"].with_columns(STATUS=status)
    with log.quietly():
        signals = find_signals(linkage.regression(fitted.analyses), tables, clumping)
        overlap = compare(
            [tables["observed"], tables["proxy"]],
            [signals.clumps["observed"], signals.clumps["proxy"]],
            "members",
            scanned.selection.resources.threads,
        )
    noise = error_correlations(fitted, tables)["proxy"]
    inputs = describe_inputs(fitted, tables["corrected"], proxies, stages)
    tried = [*fitted.rejected, (fitted.method.describe(), fitted.check)]
    checks = [(name, *vars(check).values()) for name, check in tried]
    types = [pl.String, pl.Int64, pl.Float64, pl.Float64, pl.Boolean]
    return Study(
        target=fitted.target.column.name,
        loci=judged_loci(fitted, scans, tables, signals, fdr),
        corrected=tables["corrected"].drop("PLACE"),
        observed=tables["observed"].drop("PLACE"),
        proxy=tables["proxy"].drop("PLACE"),
        filled=tables["filled"].drop("PLACE"),
        clumps={name: clumps.select(CLUMP_COLUMNS) for name, clumps in signals.clumps.items()},
        signals={name: _described(tables[name], leads) for name, leads in signals.leads.items()},
        overlap=overlap,
        inputs=inputs,
        checks=pl.DataFrame(checks, dict(zip(CHECK_COLUMNS, types, strict=True)), orient="row"),
        gain=_gain(fitted, scans),
        genetic_correlation=genetic_correlation(
            z_of(tables["corrected"]), z_of(tables["proxy"]), noise
        ),
        lambdas={name: _inflation(table) for name, table in tables.items()},
        distant_ld=fitted.population.distant_ld,
        mixed=scanned.mixed is not None,
        inflated=fitted.population.uncorrected,
        approach=_approach(fitted, proxies, clumping, fdr),
        record=log.record().content(),
        individual=_individual(fitted),
    )


def _described(table: pl.DataFrame, leads: pl.DataFrame) -> pl.DataFrame:
    return table[leads["ROW"]].drop("PLACE").hstack(leads)


def _gain(fitted: Fitted, scans: Scans) -> Gain:
    labelled = fitted.target.labelled
    pair = np.column_stack([fitted.target.column.values, fitted.method.proxy])[labelled]
    r2 = cosine(*residualise(pair, fitted.population.scanned.basis[labelled]).T) ** 2
    count = int(labelled.sum())
    slope = fitted.analyses.estimator.slope
    return Gain(count, len(labelled) - count, slope, r2, count * scans.precision)


def _inflation(table: pl.DataFrame) -> float:
    """The genomic-control lambda: the median chi2 over its null value."""
    median = ((table["BETA"] / table["SE"]) ** 2).median()
    return median / NULL_MEDIAN_CHI2 if isinstance(median, float) else float("nan")


def _approach(fitted: Fitted, proxies: Proxies, clumping: Clumping, fdr: float) -> Approach:
    target = fitted.target
    scanned = fitted.population.scanned
    return Approach(
        binary=target.column.kind == Kind.BINARY,
        rank_normalised=target.rank_normalised,
        outside=target.outside.name if target.outside else None,
        upstream_only=proxies.prepared.upstream_only,
        own_imputer=proxies.imputer is not None,
        is_observed=fitted.method.is_observed,
        set_aside=fitted.method.inputs == "none",
        drivers=fitted.method.labelling.driver_names,
        covariates=list(scanned.covariates),
        components=fitted.population.components,
        filters=scanned.selection.filters,
        hwe_on_x=all(segment.tests_hwe for segment in scanned.selection.segments),
        clumping=clumping,
        fdr=fdr,
    )


def _individual(fitted: Fitted) -> pl.DataFrame:
    scanned = fitted.population.scanned
    people = scanned.selection.ids.filter(scanned.among)
    analyses = fitted.analyses
    columns = {
        "FID": people[:, 0],
        "IID": people["IID"],
        "FOLD": fitted.target.folds + 1,
        "TARGET": analyses.target.values,
        "PROXY": analyses.proxy,
        "RESIDUAL": analyses.target.values - analyses.estimator.slope * analyses.proxy,
        "WEIGHT": fitted.method.labelling.weights,
        "SCORE": analyses.estimator.influence,
    }
    return pl.DataFrame(columns, nan_to_null=True)
