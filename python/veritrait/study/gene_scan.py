"""A study's observed, proxy and corrected gene tests, for one shard of the genes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from veritrait.aliases import FilePath
from veritrait.association.genes.located import Located
from veritrait.association.genes.nulls import Analysis
from veritrait.association.genes.tails import rare_tails
from veritrait.association.genes.tester import GENES_PER_BATCH, GeneTester
from veritrait.correction.analyses import Scans, scan_together
from veritrait.correction.burdens import widened
from veritrait.correction.checks import as_reported
from veritrait.dataset.columns import Kind, unnamed
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.page_files import append_page
from veritrait.statistics.regression import scatter
from veritrait.study.fitted import Fitted, FittedStudy
from veritrait.study.gene_results import GENE_SCANS
from veritrait.study.shard_pass import ShardPass

OF_GENES = "genes'"
"""Tells their tallies from those of the scan of single variants."""
DOUBT_Z = 3.7
"""For the checks at a burden: a level of 1% shared among 50 genes, much as for a study's loci."""


def genes_file(study: FittedStudy, name: str) -> str:
    """What follows a shard's prefix in the name of a target's file."""
    return f"{study.targets.index(name) + 1}.genes"


class GenePass(ShardPass):
    """Appends each target's tests to its file, with their SCAN."""

    UNIT = "genes"
    STAGE = "Testing genes"

    def run(self, located: Located, out: FilePath, memory: float | None) -> None:
        log.note("The gene tests keep the rare variants that --maf and --mac drop from the scans.")
        self.selection.filters = replace(self.selection.filters, maf=None, mac=None)
        for names in self.unfinished(memory):
            alike = defaultdict(list)
            for fitted in self.study.load(out, names):
                covariates = self.study.entries[fitted.name].covariates
                alike[covariates, fitted.among.tobytes(), self.next_of(fitted.name)].append(fitted)
            for (*_, first), fits in alike.items():
                self._test(located, fits, first)
        for reason, count in log.record().tallies["dropped"].items():
            if reason.startswith(OF_GENES):
                log.info(f"Dropped {count:,} {reason}.")

    def _test(self, located: Located, fits: list[Fitted], first: int) -> None:
        """The `fits` have the same people and covariates."""
        fits = [_for_rare_variants(fitted, located) for fitted in fits]
        analyses = [analysis for fitted in fits for analysis in _analyses(fitted)]
        covariates = fits[0].plan.design.covariates
        scan = partial(_scan, fits)
        tester = GeneTester(self.selection, covariates, fits[0].among, analyses, scan)
        counted = self.study.targets[0] in [fitted.name for fitted in fits]
        # Even a shard without genes writes a page, which holds the names of the columns.
        for start in range(first, self.span.stop, GENES_PER_BATCH) or [first]:
            stop = min(start + GENES_PER_BATCH, self.span.stop)
            with log.quietly() as record:
                tables = iter(tester.test(located, slice(start, stop), counted=counted))
            for reason, count in record.tallies["dropped"].items():
                log.tally("dropped", f"{OF_GENES} {reason}", count)
            for fitted in fits:
                named = [next(tables).select(pl.lit(x).alias("SCAN"), pl.all()) for x in GENE_SCANS]
                append_page(self.files[fitted.name], pl.concat(named))
            self.wrote([fitted.name for fitted in fits], stop - start)
            self.checkpoint()


def _for_rare_variants(fitted: Fitted, located: Located) -> Fitted:
    """What is normal enough for a common variant may not be for a gene."""
    plan = fitted.plan
    places = [[*plan.analyses.traits()].index(scan) for scan in GENE_SCANS[:2]]
    found = rare_tails(plan.design.only(places), fitted.among, located)
    tails = {scan: x for scan, x in zip(GENE_SCANS[:2], found, strict=True) if x}
    analyses = replace(plan.analyses, estimator=plan.analyses.estimator.for_rare_variants())
    return replace(fitted, plan=replace(plan, analyses=analyses, tails={**plan.tails, **tails}))


def _analyses(fitted: Fitted) -> list[Analysis]:
    plan = fitted.plan
    columns = dict(zip(plan.analyses.traits(), plan.design.traits, strict=True))
    observed, proxy = (
        Analysis(
            columns[scan],
            skewed=columns[scan].kind == Kind.BINARY or plan.tails[scan] is not None,
            plain=plan.design.tests is None,
        )
        for scan in GENE_SCANS[:2]
    )
    if fitted.approach["is_observed"]:
        return [observed, proxy, observed]
    # The corrected score is a sum of these terms, which are much larger in the labelled.
    terms = plan.analyses.estimator.influence
    labelled = ~np.isnan(plan.analyses.target.values)
    variances = np.zeros(len(terms))
    for group in (labelled, ~labelled):
        variances[group] = (terms[group] ** 2).sum() / max(int(group.sum()), 1)
    spread = partial(scatter, where=fitted.among)
    influence = unnamed(spread(terms))
    return [observed, proxy, Analysis(influence, True, False, spread(variances))]


def _scan(fits: list[Fitted], columns: Selection) -> Iterator[list[pl.DataFrame]]:
    for batch, _ in scan_together(columns, [fitted.plan for fitted in fits], counted=False):
        checked = map(_checked, batch, fits, strict=True)
        yield [scans.table(scan) for scans in checked for scan in GENE_SCANS]


def _checked(scans: Scans, fitted: Fitted) -> Scans:
    leverage = fitted.plan.analyses.balance.leverage
    frame = as_reported(scans, leverage, fitted.precision, DOUBT_Z).frame
    if fitted.approach["drivers"]:
        frame = widened(frame, fitted.plan.analyses.estimator.implied)
    return Scans(frame)
