"""The study of one target, from its prepared columns to its findings."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait.correction.analyses import ANALYSES, inflation, table_of, z_of
from veritrait.correction.checks import GROUPS_DIFFER, differing
from veritrait.dataset.columns import Kind
from veritrait.heritability.moments import genetic_correlation
from veritrait.loci.clump import COLUMNS as CLUMP_COLUMNS
from veritrait.loci.clump import Clumping
from veritrait.runtime import log
from veritrait.statistics.regression import cosine, residualise
from veritrait.study.biomarkers import contributions, genetics, most_scanned
from veritrait.study.estimation import Estimate, estimate
from veritrait.study.loci import find_loci
from veritrait.study.proxies import Proxies, complete
from veritrait.study.result import Approach, Findings


@dataclass(frozen=True, kw_only=True)
class Study(Findings):
    individual: pl.DataFrame
    """FID, IID, FOLD, TARGET, PROXY, RESIDUAL, WEIGHT and SCORE: the only part not for sharing."""


def study_target(proxies: Proxies, clumping: Clumping) -> Study:
    data, population, found = proxies.data, proxies.population, estimate(proxies)
    scanned, estimator, method = population.scanned, found.estimator, found.method
    selection = scanned.selection
    tables = {name: table_of(found.scans, name) for name in ANALYSES}
    flagged = pl.when(pl.Series(differing(found.scans, estimator.leverage)))
    tables["corrected"] = tables["corrected"].with_columns(
        STATUS=flagged.then(pl.lit(GROUPS_DIFFER)).otherwise("STATUS")
    )
    correlation = cosine(estimator.influence, residualise(method.proxy, scanned.basis))
    with log.quietly():
        loci = find_loci(selection, tables, found, correlation, clumping, population.uncorrected)
        inputs = _describe_inputs(proxies, found, tables["corrected"])
    checks = pl.DataFrame(
        [(name, *vars(check).values()) for name, check in found.checks],
        ["METHOD", "LOCI", "CONTRAST_CHI2", "IMBALANCE_CHI2", "PASSED"],
        orient="row",
    ).fill_nan(None)
    approach = Approach(
        binary=data.target.kind == Kind.BINARY,
        rank_normalised=data.rank_normalised,
        outside=data.outside.name if data.outside else None,
        upstream_only=data.upstream_only,
        own_imputer=proxies.imputer is not None,
        weighted=method.weighted,
        set_aside=method.inputs == "none",
        drivers=method.labelling.drivers,
        covariates=list(data.covariates),
        filters=selection.filters,
        clumping=clumping,
    )
    z, proxy_z = z_of(tables["corrected"]), z_of(tables["proxy"])
    return Study(
        target=data.target.name,
        loci=loci.table,
        corrected=tables["corrected"].drop("PLACE"),
        observed=tables["observed"].drop("PLACE"),
        proxy=tables["proxy"].drop("PLACE"),
        filled=tables["filled"].drop("PLACE"),
        clumps={name: clumps.select(CLUMP_COLUMNS) for name, clumps in loci.clumps.items()},
        overlap=loci.overlap,
        inputs=inputs,
        checks=checks,
        gain=estimator.gain,
        genetic_correlation=genetic_correlation(z, proxy_z, correlation),
        lambdas={name: inflation(table) for name, table in tables.items()},
        distant_ld=population.distant_ld,
        mixed=scanned.mixed is not None,
        inflated=population.uncorrected,
        approach=approach,
        resources=log.record().content(),
        individual=_individual(proxies, found),
    )


def _describe_inputs(proxies: Proxies, found: Estimate, corrected: pl.DataFrame) -> pl.DataFrame:
    data, scanned, key = proxies.data, proxies.population.scanned, proxies.population.key
    columns = [data.among_scanned(column) for column in data.inputs.used]
    names = pl.Series("INPUT", [column.name for column in columns], pl.String)
    shares, influence = (
        contributions(columns, found.method.proxy, scanned.basis),
        found.estimator.influence,
    )
    ranked = [columns[at] for at in np.argsort(-np.abs(shares), kind="stable")]
    chosen = [column for column in ranked if column.kind != Kind.CATEGORICAL][
        : most_scanned(scanned)
    ]
    genetic = proxies.stages.get(
        "scans of the inputs",
        key and [key, chosen, corrected, influence, proxies.seed],
        lambda: genetics(scanned, chosen, corrected, influence, proxies.seed),
    )
    described = pl.DataFrame([names, pl.Series("CONTRIBUTION", shares)]).join(
        genetic, "INPUT", how="left"
    )
    table = data.inputs.table.join(described, "INPUT", how="left", maintain_order="left")
    narrowed: dict[str, list[str]] = {"not needed by an outside proxy": []} if data.outside else {}
    if data.upstream_only:
        narrowed["not shown to be upstream"] = proxies.upstream["INPUT"].to_list()
    if found.method.inputs == "complete":
        narrowed["incomplete, and failed the check"] = [
            x.name for x in complete(data.inputs.used, data)
        ]
    for reason, kept in narrowed.items():
        lost = pl.col("USED") & ~pl.col("INPUT").is_in(kept)
        table = table.with_columns(
            USED=pl.col("USED") & ~lost,
            REASON=pl.when(lost).then(pl.lit(reason)).otherwise("REASON"),
        )
    return table


def _individual(proxies: Proxies, found: Estimate) -> pl.DataFrame:
    data, method, scanned = proxies.data, found.method, proxies.population.scanned
    people = scanned.selection.ids.filter(scanned.among)
    values = data.among_scanned(data.target).values
    columns = {
        "FID": people[:, 0],
        "IID": people["IID"],
        "FOLD": proxies.folds + 1,
        "TARGET": values,
        "PROXY": method.proxy,
        "RESIDUAL": values - found.estimator.gain.slope * method.proxy,
        "WEIGHT": method.labelling.weights,
        "SCORE": found.estimator.influence,
    }
    return pl.DataFrame(columns, nan_to_null=True)
