"""What each input gives the proxy, and how it stands to the target genetically."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.association.biomarkers import scan_significant
from veritrait.association.design import Design
from veritrait.association.fits import z_of
from veritrait.causality.direction import Instrumented, sort_scans, standard_residual
from veritrait.correction.labelling import linear_terms
from veritrait.dataset.columns import Column, Kind
from veritrait.heritability.moments import genetic_correlation
from veritrait.loci.clump import INSTRUMENTS, log10_threshold
from veritrait.runtime import log
from veritrait.statistics.regression import rank_normal, residualise
from veritrait.statistics.spacing import spaced
from veritrait.study.proxies import Proxies, most_scanned
from veritrait.study.trials import Search, sampled

SAMPLES = 50_000
GENETICS = pl.Schema(
    {"INPUT": pl.String, "RG": pl.Float64, "RG_SE": pl.Float64}
    | {"DIRECTION": pl.String, "DIRECTION_REASON": pl.String}
)


class InputScans:
    """The inputs that matter most to some targets of one population, each scanned once."""

    def __init__(self, searches: Sequence[Search]) -> None:
        self._scanned = scanned = sampled(searches[0].population.scanned)
        proxies = [(search.target.inputs, search.chosen.method.proxy) for search in searches]
        self._shares = dict(zip(searches, contributions(proxies, scanned.basis), strict=True))
        wanted = {column.name: column for search in searches for column in self._ranked(search)}
        traits = [Column(x.name, Kind.QUANTITATIVE, rank_normal(x.values)) for x in wanted.values()]
        self._places = {name: at for at, name in enumerate(wanted)}
        self._errors = [standard_residual(trait.values, scanned.basis) for trait in traits]
        self._design = scanned.design(traits, rough=True)
        if traits:
            strong = pl.col("corrected LOG10P") >= log10_threshold(INSTRUMENTS.p1)
            hits = pl.concat(search.chosen.rows.filter(strong)["PLACE"] for search in searches)
            selection = scanned.selection
            self._found = scan_significant(selection, self._design, INSTRUMENTS.p1, hits)
            self._scans = [Instrumented.of(selection, x, INSTRUMENTS) for x in self._found.tables]

    def _ranked(self, search: Search) -> list[Column]:
        inputs = search.target.inputs
        ranked = [inputs[at] for at in np.argsort(-np.abs(self._shares[search]), kind="stable")]
        return [x for x in ranked if x.kind != Kind.CATEGORICAL][: most_scanned(self._scanned)]

    def design(self, search: Search) -> Design:
        """The normal scores of its inputs that were scanned, the most important first."""
        return self._design.only([self._places[column.name] for column in self._ranked(search)])

    def describe(self, search: Search, proxies: Proxies) -> pl.DataFrame:
        """Every candidate input: why it was left out, or its contribution and its genetics."""
        target = search.target
        method = search.chosen.method
        names = pl.Series([column.name for column in target.inputs], dtype=pl.String)
        shares = pl.DataFrame({"INPUT": names, "CONTRIBUTION": self._shares[search]})
        with log.quietly():
            genetics = self._genetics(search, proxies.learner.seed)
        table = proxies.prepared.candidates
        for facts in (shares, genetics):
            table = table.join(facts, "INPUT", how="left", maintain_order="left")
        if not method.learnt:
            table = _narrowed(table, [], "not needed by an outside proxy")
        if proxies.prepared.upstream_only:
            upstream = proxies.upstream["INPUT"].to_list()
            table = _narrowed(table, upstream, "not shown to be upstream")
        if method.inputs == "complete":
            complete = [column.name for column in target.complete_inputs]
            table = _narrowed(table, complete, "incomplete, and failed the check")
        return table

    def _genetics(self, search: Search, seed: int) -> pl.DataFrame:
        """Sets each input's scan beside the target's corrected scan."""
        places = {column.name: self._places[column.name] for column in self._ranked(search)}
        if not places:
            return pl.DataFrame(schema=GENETICS)
        statistics = {name: f"corrected {name}" for name in ("BETA", "SE", "P", "LOG10P")}
        corrected = search.chosen.rows.select("PLACE", **statistics)
        kept = corrected.filter(pl.col("PLACE").is_in(self._found.tables[0]["PLACE"].implode()))
        target = Instrumented.of(self._scanned.selection, kept, INSTRUMENTS)
        influence = search.chosen.plan.analyses.estimator.influence
        errors = [standard_residual(influence, self._scanned.basis)]
        errors += [self._errors[at] for at in places.values()]
        noise = np.inner(errors, errors)
        called = sort_scans(target, {x: self._scans[at] for x, at in places.items()}, noise, seed)
        target_z = z_of(corrected)[:: self._found.step]
        rows = []
        directions = called.select("BIOMARKER", "DIRECTION", "REASON").rows()
        for (name, *direction), shared in zip(directions, noise[0, 1:], strict=True):
            correlation = genetic_correlation(target_z, self._found.z[places[name]], shared)
            rows.append((name, *(correlation or (None, None)), *direction))
        return pl.DataFrame(rows, GENETICS, orient="row")


def _narrowed(table: pl.DataFrame, kept: list[str], reason: str) -> pl.DataFrame:
    lost = pl.col("USED") & ~pl.col("INPUT").is_in(kept)
    reasons = pl.when(lost).then(pl.lit(reason)).otherwise("REASON")
    return table.with_columns(USED=pl.col("USED") & ~lost, REASON=reasons)


def contributions(proxies: Sequence[tuple[list[Column], Floats]], design: Floats) -> list[Floats]:
    """Each input's share of a proxy's variance after covariates: its slope times its correlation.

    The shares (Pratt's) add up to the R2 of a linear fit, however correlated the inputs are. One
    that only cancels another's noise has a negative share.
    """
    sample = spaced(len(design), SAMPLES)
    columns = {column.name: column for inputs, _ in proxies for column in inputs}
    terms = {
        name: [*map(np.nan_to_num, linear_terms(replace(column, values=column.values[sample])))]
        for name, column in columns.items()
    }
    shares = []
    # Only the same product rounds the same way, whichever other targets there are.
    for names, alike in groupby(proxies, lambda pair: [column.name for column in pair[0]]):
        owners = np.repeat(np.arange(len(names)), [len(terms[name]) for name in names])
        stacked = np.reshape([x for name in names for x in terms[name]], (-1, len(design[sample])))
        free = residualise(stacked.T, design[sample])
        gram = free.T @ free
        for _, proxy in alike:
            outcome = residualise(proxy[sample], design[sample])
            products = outcome @ free
            slopes = np.linalg.lstsq(gram, products, rcond=1e-10)[0]
            explained = np.bincount(owners, slopes * products, len(names))
            shares.append(explained / (outcome @ outcome or 1))
    return shares
