"""Drives the Rust scanner over a selection, a bounded batch of variants at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import repeat
from operator import or_
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait.association.design import Design, Request
from veritrait.association.fits import Fit, Sums
from veritrait.association.retests import retested
from veritrait.dataset.columns import Kind
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.log import examples

FITS_PER_BATCH = 500_000
VARIANTS_PER_BATCH = 2**15
"""Beyond this, touching fresh memory costs more than a batch's overhead."""
RETESTS_PER_BATCH = 8_192
WORK_PER_BATCH = 10**10
"""Genotypes of a linear scan: a second or two for one thread, and all that a kill loses."""
FEW_PEOPLE = 20_000
"""Up to here a batch is brief, and using its results takes about as long as finding them."""


@dataclass(frozen=True)
class Batch:
    variants: pl.DataFrame
    fits: list[Fit]
    """For each trait."""
    sums: Sums
    has_info: bool
    chromosome: str
    """Of the first variant. A batch of X, Y or MT holds no other."""
    places: pl.Series
    """PLACE: each variant's row in the screened `Panel`, which spares matching it by name."""
    read: int
    """How many variants were read for it, with those that failed a filter."""

    def table(self, fit: Fit) -> pl.DataFrame:
        """One trait's association table."""
        return self.variants.hstack(fit.columns(self.has_info))


def batches(
    selection: Selection, design: Design, span: slice = slice(None), *, counted: bool = True
) -> Iterator[Batch]:
    """Scans a `span` of the selected variants. With `counted`, the log tallies the filters."""
    segments = selection.within(span, by_chromosome=design.tests is not None)
    has_info = any(part.source.has_dosages for part in selection.parts)
    advance = selection.resources.stage("Scanning", sum(len(x.variants) for x in segments))
    place = span.start or 0
    model = None
    for segment in segments:
        if model is None or design.tests or not _same_people(segment, model.segment):
            # The old scanner goes first, so that the two never share the memory.
            model = None
            model = _Model(selection, design, segment)
        for rows, scanned in model.scans(segment, advance):
            passed = np.flatnonzero(scanned["exclusions"] < 0)
            if counted:
                _tally(selection, scanned["exclusions"], scanned["haploid_heterozygotes"])
            variants = segment.part.variants.take(rows[passed])
            places = pl.Series("PLACE", place + passed, pl.UInt32)
            fits, sums = model.finish(scanned, segment, rows[passed])
            yield Batch(variants, fits, sums, has_info, segment.chromosome, places, len(rows))
            place += len(rows)
    if counted:
        _report_tallies()


def whole_tables(selection: Selection, design: Design) -> list[pl.DataFrame]:
    """Each trait's association table."""
    pieces = [list(map(batch.table, batch.fits)) for batch in batches(selection, design)]
    return [pl.concat(tables, rechunk=True) for tables in zip(*pieces, strict=True)]


class _Model:
    """A Rust scanner that is ready for one segment, and for any other with the same people."""

    def __init__(self, selection: Selection, design: Design, segment: Segment) -> None:
        self.segment = segment
        self._selection = selection
        self._requests = design.requests(segment.chromosome)
        self._batch_size = _batch_size(design, self._requests, selection)
        self._weights = reduce(or_, (x.weights for x in self._requests), design.weights)
        covariates = list(design.covariates.values())
        named_sex = any(name.partition("=")[0].lower() == "sex" for name in design.covariates)
        if segment.inheritance == "X" and segment.haploid.any() and not named_sex:
            # If another covariate already holds it, it is dropped as redundant.
            covariates.append(selection.people["SEX"].to_numpy().astype(float))
            log.note("Chromosome X is adjusted for sex, with males coded 0 or 2.")
        outcomes = [x.outcome for x in self._requests if x.outcome]
        requests = self._requests + outcomes
        offsets = []
        if any(x.offsets is not None for x in requests):
            zeros = np.zeros(len(selection.people))
            offsets = [zeros if x.offsets is None else x.offsets for x in requests]
        self._scanner = _core.Scanner(
            segment.kept,
            segment.founders,
            segment.haploid,
            segment.in_file_order(covariates),
            segment.in_file_order(x.values for x in requests),
            [x.binary for x in requests],
            segment.applicable(selection.filters),
            selection.resources.threads,
            segment.in_file_order(offsets),
            segment.in_file_order(self._weights.linear.values()),
            segment.in_file_order(self._weights.squared.values()),
            rare_only=[False] * len(self._requests) + [True] * len(outcomes),
            without_p=[x.finishes_p for x in requests],
        )
        _report_null_models(self._scanner, design, segment)

    def scans(
        self, segment: Segment, advance: Callable[[int], None]
    ) -> Iterator[tuple[NDArray[np.uint32], _core.ScanResult]]:
        """The rows and the results of each batch."""
        size = self._batch_size
        pieces = [
            segment.variants[at : at + size] for at in range(0, len(segment.variants) or 1, size)
        ]
        scan = partial(self._scanner.scan, segment.part.source)
        if len(pieces) == 1 or not _runs_ahead(self._selection):
            for rows in pieces:
                yield rows, scan(rows, advance)
            return
        with log.thread_pool(1) as pool:
            results = pool.map(scan, pieces, repeat(None), buffersize=1)
            for rows, scanned in zip(pieces, results, strict=True):
                advance(len(rows))
                yield rows, scanned

    def finish(
        self, scanned: _core.ScanResult, segment: Segment, passed: NDArray[np.uint32]
    ) -> tuple[list[Fit], Sums]:
        sums = Sums(
            dict(zip(self._weights.linear, scanned["sums"], strict=True)),
            dict(zip(self._weights.squared, scanned["square_sums"], strict=True)),
        )
        retests = [request.retest for request in self._requests]
        every = [*map(_fit_of, scanned["traits"])]
        outcomes = iter(every[len(retests) :])
        plain = retested(every[: len(retests)], retests, self._selection, segment, passed)
        fits = []
        for request, unfinished in zip(self._requests, plain, strict=True):
            fit = request.finish(unfinished, sums)
            if request.outcome:
                fit = fit.with_outcome(next(outcomes))
            if self.segment.inheritance in ("Y", "MT"):
                # Blocks code one copy as 2; effects here are for one copy, as in PLINK.
                fit = replace(fit, beta=2 * fit.beta, se=2 * fit.se)
            fits.append(fit)
        return fits, sums


def _fit_of(columns: _core.TraitFits) -> Fit:
    arrays: dict[str, Any] = {name.lower(): values for name, values in columns.items()}
    significance = arrays.pop("p"), arrays.pop("log10p")
    return Fit(significance=lambda: significance, **arrays)


def _batch_size(design: Design, requests: list[Request], selection: Selection) -> int:
    people = len(selection.people)
    threads = selection.resources.threads
    cost = 1 + sum(25 if trait.kind == Kind.BINARY else 0.1 for trait in design.traits)
    affordable = int(WORK_PER_BATCH * threads / (cost * people))
    size = min(FITS_PER_BATCH // len(design.traits), VARIANTS_PER_BATCH, affordable)
    if any(request.retest for request in requests):
        size = min(size, RETESTS_PER_BATCH * threads)
    return max(size, 256 * threads)


def _runs_ahead(selection: Selection) -> bool:
    """Whether to scan a batch while the last is in use. That needs threads beyond any limit."""
    has_every_cpu = selection.resources.threads >= _core.available_threads() > 1
    return has_every_cpu and len(selection.people) <= FEW_PEOPLE


def _same_people(first: Segment, second: Segment) -> bool:
    return (
        first.inheritance == second.inheritance
        and np.array_equal(first.people, second.people)
        and np.array_equal(first.founders, second.founders)
    )


def _tally(selection: Selection, exclusions: NDArray[np.int8], heterozygotes: int) -> None:
    for reason, count in selection.count_exclusions(exclusions).items():
        log.tally("dropped", reason, count)
    log.tally("counts", "variants_tested", (exclusions < 0).sum())
    log.tally("counts", "haploid_heterozygotes", heterozygotes)


def _report_tallies() -> None:
    tallies = log.record().tallies
    for reason, count in tallies["dropped"].items():
        log.info(f"Dropped {count:,} {reason}.")
    if count := tallies["counts"].get("haploid_heterozygotes", 0):
        log.info(f"{count:,} calls in haploid samples are heterozygous; each counts as 1 of 2.")


def _report_null_models(scanner: _core.Scanner, design: Design, segment: Segment) -> None:
    where = f" on chromosome {segment.inheritance}" if segment.inheritance != "diploid" else ""
    covariates = list(design.covariates)
    # A trait without a name is a step of some calculation, and no concern of the user's.
    models = zip(design.traits, scanner.null_models(), strict=False)
    named = [(trait.name, model) for trait, model in models if trait.name]
    traits_by_loss = defaultdict(list)
    for name, (_, redundant, separated, status) in named:
        if status:
            log.note(f"{name} cannot be fitted{where}: {_core.STATUSES[status]}.")
        elif lost := ", ".join(covariates[at] for at in redundant if at < len(covariates)):
            traits_by_loss[lost].append(name)
        if separated:
            log.note(
                f"{name}: the covariates predict {separated:,} samples perfectly{where}, "
                "so these add nothing to any test."
            )
    for lost, names in traits_by_loss.items():
        whose = "every trait" if len(names) == len(named) else examples(names, 20)
        log.note(f"Constant or collinear covariates are dropped for {whose}{where}: {lost}.")
