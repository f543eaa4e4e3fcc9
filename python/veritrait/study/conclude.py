"""The last stage: from a target's scans to its loci and their verdicts."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from veritrait.aliases import FilePath
from veritrait.association.fits import z_of
from veritrait.association.genes.located import Located
from veritrait.association.mixed import as_weights
from veritrait.correction.scanned import Scanned
from veritrait.dataset.selection import Selection
from veritrait.heritability.moments import genetic_correlation
from veritrait.loci.clump import COLUMNS as CLUMP_COLUMNS
from veritrait.loci.clump import Clumping
from veritrait.loci.overlap import Overlap, compare
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.page_files import PageFiles
from veritrait.runtime.record import Record
from veritrait.runtime.shards import Shards
from veritrait.study.explain import Explainer
from veritrait.study.fitted import Fitted, FittedStudy, half_of
from veritrait.study.gene_results import GeneResults, read_gene_tests
from veritrait.study.gene_scan import genes_file
from veritrait.study.gene_verdicts import judged_genes
from veritrait.study.linkage import Linkage
from veritrait.study.loci import error_correlations, judged_loci
from veritrait.study.result import Approach, Study
from veritrait.study.scan import rows_file
from veritrait.study.signals import Signals, find_signals
from veritrait.study.stored_scans import StoredScans
from veritrait.study.validation import validated
from veritrait.whole_genome.distant_ld import DistantLd

NULL_MEDIAN_CHI2 = 0.454936423119572
HELD_BYTES = 2**28
"""Of the scans of all the targets. Up to this, the results no longer depend on any file."""


@dataclass(frozen=True, kw_only=True)
class Concluder:
    """What all the targets of a run are concluded with."""

    study: FittedStudy
    shards: Shards
    located: Located | None
    """The genes whose rare variants were tested."""
    out: FilePath
    owner: object
    """Of `out`, if that lasts only as long as something needs it."""
    selection: Selection
    genome: Selection
    clumping: Clumping
    fdr: float
    gene_spans: pl.DataFrame | None
    has_report: bool

    def conclude(self, name: str, opening: Record) -> Study:
        """`opening` has what the run has said of every target."""
        (fitted,) = self.study.load(self.out, [name])
        scans = self._scans(name)
        linkage = self._linkage(fitted)
        regression = linkage.regression(fitted.plan)
        with log.quietly():
            signals = find_signals(regression, scans, self.clumping)
            overlap = _overlap(signals, self.selection.resources.threads)
        sample = scans.spaced()
        noise = error_correlations(fitted, regression, linkage.scanned.basis, sample)
        loci = judged_loci(fitted, signals, noise, self.fdr)
        explainer = Explainer(fitted, regression, linkage.scanned.basis, scans, self.gene_spans)
        with log.quietly():
            explained = explainer.explain(
                loci, signals.loci["ROW"].to_numpy(), self.clumping.kb, drawn=self.has_report
            )
        record = log.record()
        record.absorb(opening.content())
        record.absorb(fitted.said)
        found = Study(
            target=name,
            loci=explained.loci,
            credible_sets=explained.credible_sets,
            effects=explained.effects,
            regions=explained.regions,
            gene_spans=self.gene_spans,
            gene_results=self._gene_results(fitted, noise),
            scans=scans,
            clumps={scan: clumps.select(CLUMP_COLUMNS) for scan, clumps in signals.clumps.items()},
            signals={scan: _described(signals, scan) for scan in signals.leads},
            overlap=overlap,
            inputs=fitted.inputs,
            checks=fitted.checks,
            gain=fitted.gain,
            genetic_correlation=genetic_correlation(
                z_of(sample["corrected"]), z_of(sample["proxy"]), noise["proxy"]
            ),
            lambdas={scan: _inflation(table) for scan, table in sample.items()},
            distant_ld=fitted.distant_ld and DistantLd(*fitted.distant_ld),
            mixed=fitted.mixed,
            heritability=fitted.polygenic.heritability if fitted.polygenic else None,
            weights=self._weights(fitted),
            inflated=fitted.inflated,
            approach=Approach(
                **fitted.approach,
                filters=self.selection.filters,
                hwe_on_x=all(self.study.screen.tests_hwe),
                clumping=self.clumping,
                fdr=self.fdr,
            ),
            record=replace(record, results={}).content(),
            individual=_individual(fitted, self.selection),
        )
        if half_of(name) not in self.study.entries:
            return found
        (half,) = self.study.load(self.out, [half_of(name)])
        return validated(found, half.plan, self._scans(half_of(name)), linkage)

    def _scans(self, name: str) -> StoredScans:
        return StoredScans(self._files(rows_file(self.study, name)))

    def _gene_results(self, fitted: Fitted, noise: dict[str, float]) -> GeneResults | None:
        if not self.located:
            return None
        files = self._files(genes_file(self.study, fitted.name))
        verdicts = judged_genes(fitted, read_gene_tests(files), noise, self.fdr)
        return GeneResults(files, verdicts, self.located.absent)

    def _files(self, name: str) -> PageFiles:
        files = PageFiles(self.shards.files(name), self.owner)
        if files.size * len(self.study.entries) <= HELD_BYTES:
            files.hold()
        return files

    def _linkage(self, fitted: Fitted) -> Linkage:
        """Targets of the same people share one, as its components are slow to find."""
        key = self.study.entries[fitted.name].covariates, fitted.among.tobytes()
        linkage = self._linkages.get(key)
        if linkage is None:
            self._linkages.clear()
            scanned = Scanned(self.selection, fitted.among, fitted.plan.design.covariates)
            linkage = self._linkages[key] = Linkage(scanned, self.genome, fitted.related)
        return linkage

    def _weights(self, fitted: Fitted) -> pl.DataFrame | None:
        """Targets with the same markers share those columns, so that many fit in memory."""
        if not (found := fitted.polygenic):
            return None
        markers = self._markers.setdefault(digest(found.variants), found.variants)
        return as_weights(markers, found.effects)

    @cached_property
    def _markers(self) -> dict[str, pl.DataFrame]:
        return {}

    @cached_property
    def _linkages(self) -> dict[tuple[str, bytes], Linkage]:
        return {}


def _overlap(signals: Signals, threads: int) -> Overlap:
    tables = []
    clumps = []
    for scan in ("observed", "proxy"):
        tables.append(signals.rows.scans.table(scan))
        found = signals.clumps[scan]
        clumps.append(found.with_columns(ROW=signals.rows.places_of(found["ROW"])))
    return compare(tables, clumps, "members", threads)


def _described(signals: Signals, scan: str) -> pl.DataFrame:
    leads = signals.leads[scan]
    return signals.rows.at(leads["ROW"]).table(scan).drop("PLACE").hstack(leads)


def _inflation(table: pl.DataFrame) -> float:
    """The genomic-control lambda: the median chi2 over its null value."""
    median = ((table["BETA"] / table["SE"]) ** 2).median()
    return median / NULL_MEDIAN_CHI2 if isinstance(median, float) else float("nan")


def _individual(fitted: Fitted, selection: Selection) -> pl.DataFrame:
    people = selection.ids.filter(fitted.among)
    analyses = fitted.plan.analyses
    columns = {
        "FID": people[:, 0],
        "IID": people["IID"],
        "FOLD": fitted.folds + 1,
        "TARGET": analyses.target.values,
        "PROXY": analyses.proxy,
        "RESIDUAL": analyses.target.values - analyses.estimator.slope * analyses.proxy,
        "WEIGHT": fitted.weights,
        "SCORE": analyses.estimator.influence,
    }
    return pl.DataFrame(columns, nan_to_null=True)
