"""Drives the Rust scanner over a selection, a bounded batch of variants at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.association.design import Adjusted, Design, Fits
from veritrait.dataset.columns import Kind
from veritrait.dataset.segments import Segment
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.log import examples

FITS_PER_BATCH = 500_000
VARIANTS_PER_BATCH = 100_000
"""Beyond this, touching fresh memory costs more than a batch's overhead."""
WORK_PER_BATCH = 10**10
"""Genotypes of a linear scan: a second or two for one thread, and all that a kill loses."""
STATUSES = pl.Series("STATUS", _core.STATUSES)


@dataclass(frozen=True)
class Batch:
    variants: pl.DataFrame
    fits: list[Fits]
    """For each trait."""
    has_info: bool
    chromosome: str
    """Of the first variant. A batch of X, Y or MT holds no other."""
    places: pl.Series
    """PLACE: each variant's row in the screened `Panel`, which spares matching it by name."""
    read: int
    """How many variants were read for it, with those that failed a filter."""

    def table(self, trait: int | Fits) -> pl.DataFrame:
        """One trait's association table."""
        fits = self.fits[trait] if isinstance(trait, int) else trait
        names = ["EAF", "N", "BETA", "SE", "P", "LOG10P", "INFO"]
        *statistics, info = (pl.Series(name, fits[name], nan_to_null=True) for name in names)
        status = STATUSES.gather(fits["STATUS"])
        return self.variants.hstack([*statistics, status, *([info] if self.has_info else [])])


def batches(
    selection: Selection, design: Design, span: slice = slice(None), *, counted: bool = True
) -> Iterator[Batch]:
    """Scans a `span` of the selected variants. With `counted`, the record tallies the filters."""
    resources, segments = selection.resources, selection.within(span, design.adjusters is not None)
    has_info = any(part.source.has_dosages for part in selection.parts)
    cost = 1 + sum(25 if trait.kind == Kind.BINARY else 0.1 for trait in design.traits)
    steps = WORK_PER_BATCH * resources.threads / (cost * len(selection.people))
    size = min(FITS_PER_BATCH // len(design.traits), VARIANTS_PER_BATCH, int(steps))
    size = max(size, 256 * resources.threads)
    advance = resources.stage("Scanning", sum(len(segment.variants) for segment in segments))
    scanner, prepared_for, traits, place = None, segments[0], [], span.start or 0
    for segment in segments:
        chromosome = segment.chromosome
        if scanner is None or design.adjusters or not _same_model(segment, prepared_for):
            # The old scanner goes first, so that the two never share the memory.
            scanner, prepared_for, traits = None, segment, design.on(chromosome)
            companions = {id(x): x for trait in traits for x in trait.companions}
            scanner = _prepare(
                selection, design, traits + [Adjusted(x) for x in companions.values()], segment
            )
        for start in range(0, max(len(segment.variants), 1), size):
            rows = segment.variants[start : start + size]
            fits = scanner.scan(segment.part.source, rows, advance)
            results, beside = fits["traits"][: len(traits)], fits["traits"][len(traits) :]
            beside = dict(zip(companions, beside, strict=True))
            for trait, own in zip(traits, results, strict=True):
                if trait.finish:
                    trait.finish(own, [beside[id(x)] for x in trait.companions])
                if segment.inheritance in ("Y", "MT"):
                    # Blocks code one copy as 2; effects here are for one copy, as in PLINK.
                    own["BETA"], own["SE"] = 2 * own["BETA"], 2 * own["SE"]
            kept = np.flatnonzero(fits["exclusions"] < 0)
            passed, places = rows[kept], pl.Series("PLACE", place + kept, pl.UInt32)
            place += len(rows)
            if counted:
                for reason, count in selection.count_exclusions(fits["exclusions"]).items():
                    log.tally("dropped", reason, count)
                log.tally("counts", "variants_tested", len(passed))
                log.tally("counts", "haploid_heterozygotes", fits["haploid_heterozygotes"])
            yield Batch(
                segment.part.variants.take(passed), results, has_info, chromosome, places, len(rows)
            )
    if counted:
        for reason, count in log.record().tallies["dropped"].items():
            log.info(f"Dropped {count:,} {reason}.")
        if heterozygotes := log.record().tallies["counts"].get("haploid_heterozygotes"):
            log.info(
                f"{heterozygotes:,} calls in haploid samples are heterozygous; "
                "each counts as 1 of 2."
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


def _prepare(
    selection: Selection, design: Design, traits: list[Adjusted], segment: Segment
) -> _core.Scanner:
    resources, names = selection.resources, list(design.covariates)
    covariates = list(design.covariates.values())
    named_sex = any(name.partition("=")[0].lower() == "sex" for name in names)
    if segment.inheritance == "X" and segment.haploid.any() and not named_sex:
        # If another covariate already holds it, it is dropped as redundant.
        covariates.append(selection.people["SEX"].to_numpy().astype(float))
        log.note("Chromosome X is adjusted for sex, with males coded 0 or 2.")
    zeros, offset = np.zeros(len(selection.people)), any(x.offsets is not None for x in traits)
    scanner = segment.scanner(
        selection.filters,
        resources.threads,
        covariates,
        [trait.values for trait in traits],
        [trait.binary for trait in traits],
        [zeros if trait.offsets is None else trait.offsets for trait in traits] if offset else [],
    )
    where = f" on chromosome {segment.inheritance}" if segment.inheritance != "diploid" else ""
    # A trait without a name is a step of some calculation, and no concern of the user's.
    named = [trait for trait in design.traits if trait.name]
    redundant: dict[tuple[str, ...], list[str]] = {}
    for trait, (_, dropped, separated, status) in zip(
        design.traits, scanner.null_models(), strict=False
    ):
        if not trait.name:
            continue
        if status:
            log.note(f"{trait.name} cannot be fitted{where}: {_core.STATUSES[status]}.")
        elif lost := tuple(names[at] for at in dropped if at < len(names)):
            redundant.setdefault(lost, []).append(trait.name)
        if separated:
            log.note(
                f"{trait.name}: the covariates predict {separated:,} samples perfectly{where}, "
                "so these add nothing to any test."
            )
    for lost, whom in redundant.items():
        whose = "every trait" if len(whom) == len(named) else examples(whom, 20)
        log.note(
            f"Constant or collinear covariates are dropped for {whose}{where}: {', '.join(lost)}."
        )
    return scanner
