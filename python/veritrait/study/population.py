"""Whether a study's people need the mixed model."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats
from veritrait.association.mixed import Mixed
from veritrait.correction.analyses import Scanned
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.stages import Stages
from veritrait.statistics.regression import basis, scatter
from veritrait.whole_genome.distant_ld import DistantLd, distant_ld
from veritrait.whole_genome.model import UnfitMarkers, WholeGenome


@dataclass(frozen=True)
class Population:
    scanned: Scanned
    strata: Floats
    """A basis of the covariates and any strong ancestry, which being labelled may depend on."""
    distant_ld: DistantLd | None
    key: str | None
    """A digest of the genotypes, the people and the model; None if no stage is kept."""

    @property
    def uncorrected(self) -> bool:
        structured = self.distant_ld is not None and self.distant_ld.shows_structure
        return structured and self.scanned.mixed is None


def assess(
    selection: Selection,
    genome: Selection,
    among: Flags,
    covariates: dict[str, Floats],
    mixed: bool | None,
    stages: Stages,
) -> Population:
    """`mixed` of None uses the mixed model if the genotypes show relatives or mixed ancestry."""
    key = None
    if stages.are_kept:
        key = digest(genome.fingerprint(stamps=True), selection.people, among, covariates)

    def measure() -> pl.DataFrame:
        found = distant_ld(
            genome, selection.rows_in(genome, among), basis(covariates.values(), among)
        )
        return pl.DataFrame([vars(found)] if found else [], ["mean", "se"])

    rows = stages.get("structure", key, measure).rows()
    found = DistantLd(*rows[0]) if rows else None
    structured = bool(found and found.shows_structure)
    scanned = Scanned(selection, among, covariates)
    ancestry: list[Floats] = []
    if mixed or (structured and mixed is None):
        markers = cache(lambda: WholeGenome(selection, genome, among))
        model = cache(lambda: Mixed(selection, markers(), covariates))

        def find_ancestry() -> pl.DataFrame:
            return pl.DataFrame(
                np.column_stack([np.ones(among.sum()), markers().iterative.ancestry]), orient="row"
            )

        try:
            ancestry = [
                scatter(x.to_numpy(), among) for x in stages.get("ancestry", key, find_ancestry)
            ]
            scanned = Scanned(selection, among, covariates, model)
            if structured:
                log.note(
                    "The genotypes show relatives or mixed ancestry, so the mixed model is used."
                )
        except UnfitMarkers as error:
            if mixed:
                raise
            log.note(f"The genotypes show relatives or mixed ancestry, but {error}.")
    whole = key and digest(key, selection.fingerprint(stamps=True), scanned.mixed is None)
    return Population(scanned, basis([*covariates.values(), *ancestry], among), found, whole)
