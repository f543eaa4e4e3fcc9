"""A cohort's markers, and the choice between the two ways of fitting the whole-genome model."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats
from veritrait.dataset.panel import thin
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import available_mebibytes
from veritrait.whole_genome import distant_ld
from veritrait.whole_genome.distant_ld import DistantLd
from veritrait.whole_genome.exact import ExactModel
from veritrait.whole_genome.markers import common_variants, is_well_called, well_called
from veritrait.whole_genome.sample import Sample, Structure
from veritrait.whole_genome.sizes import GROUPS, LARGEST_RANK, most_markers, sampled_markers
from veritrait.whole_genome.sweeps import Sweeps
from veritrait.whole_genome.variational import VariationalModel

GENOTYPES = 3 * 10**8
"""The exact model of a small cohort may have more markers, up to this many genotypes."""
LEAST_MARKERS = 100
ALWAYS_EXACT = 2_000
"""People."""
SMALL_SPREADS = {ALWAYS_EXACT: 0.05, LARGEST_RANK: 0.02, inf: 0.03}
"""By the most people. Chance adds more among few; among many, being exact costs markers too."""
FEW_SEGMENTS = 500
"""With fewer, as in a cross, one chromosome or locus holds enough of the variance to move h2."""


class UnfitMarkers(InputError):
    """The genotypes cover too little of the genome for the mixed model."""


@dataclass(frozen=True)
class Regime:
    """How a cohort's model must be fitted."""

    strangers: bool
    """Whether the people are known to be unrelated and, after covariates, of one ancestry."""
    outbred: bool
    """Whether one ratio g'P g / g'g suits every variant, as it does not in a cross or a panel."""
    exact: bool


class WholeGenome:
    """The markers that `genome` has for the people `among` a selection's.

    `memory` is in MiB, and `room` is the bytes of it that the variational fit may use. A
    `quick` fit gives up 1% or 2% of chi2, and takes a fraction of the time for each further trait.
    """

    def __init__(
        self,
        selection: Selection,
        genome: Selection,
        among: Flags,
        memory: float | None = None,
        room: float | None = None,
        *,
        quick: bool = False,
    ) -> None:
        self._quick = quick
        self.among = among
        self.people = selection.rows_in(genome, among)
        self._memory = memory or available_mebibytes()
        self._room = room or self._memory * 2**20 / 3
        self.selection = genome

    @cached_property
    def _common(self) -> pl.DataFrame:
        count = len(self.people)
        return common_variants(self.selection, max(most_markers(count), GENOTYPES // count))

    @cached_property
    def variants(self) -> pl.DataFrame:
        """Rows of a `Panel`: the markers of all but the exact model."""
        return well_called(self.selection, thin(self._common, most_markers(len(self.people))))

    def _check_markers(self) -> None:
        chromosomes = self.variants["CHR"].n_unique()
        if chromosomes < 2 or len(self.variants) < LEAST_MARKERS:
            raise UnfitMarkers(
                f"the mixed model needs {LEAST_MARKERS} common variants on two or more autosomes, "
                f"and there are {len(self.variants):,} on {chromosomes}; give whole-genome "
                "genotypes with --model-genotypes"
            )

    def distant_ld(self, design: Floats) -> DistantLd | None:
        return distant_ld.measure(self.selection, self.variants, self.people, design)

    def may_be_variational(self, found: DistantLd | None) -> bool:
        """False where `regime` is sure to be exact, or to be slow in finding out."""
        enough = len(self.people) > ALWAYS_EXACT
        return enough and found is not None and found.linkage <= 1 / FEW_SEGMENTS

    def regime(self, design: Floats, found: DistantLd | None) -> Regime:
        """`found` is the distant LD after the covariates of `design`."""
        self._check_markers()
        strangers = found is not None and not found.shows_structure
        # The variational model draws missing calls at random, which blurs the kinship.
        if len(design) <= LARGEST_RANK and not is_well_called(self.selection, self.variants):
            outbred = False
        elif found and strangers and found.linkage <= 1 / FEW_SEGMENTS:
            outbred = True
        else:
            survey = self.sample.survey(design)
            small = next(spread for most, spread in SMALL_SPREADS.items() if len(design) <= most)
            outbred = survey.spread <= small and survey.linkage <= 1 / FEW_SEGMENTS
        return Regime(strangers, outbred, not outbred or len(design) <= ALWAYS_EXACT)

    def ancestry(self, regime: Regime) -> Floats:
        """Its strong axes, people by axes."""
        if regime.strangers:
            return np.empty((len(self.people), 0))
        return (self.sample if regime.exact else self.structure).ancestry

    @cached_property
    def _groups(self) -> dict[str, int]:
        names = self.variants["CHR"].unique(maintain_order=True)
        return {name: at % GROUPS for at, name in enumerate(names)}

    @cached_property
    def sample(self) -> Sample:
        variants = thin(self.variants, sampled_markers(len(self.people)))
        return Sample(self.selection, self.people, variants, self._groups)

    @cached_property
    def structure(self) -> Structure:
        structure = self.sample.structure()
        # The fit needs its room.
        del self.sample
        return structure

    @cached_property
    def variational(self) -> VariationalModel:
        sweeps = Sweeps(self.selection, self.people, self.variants, self._room)
        return VariationalModel(sweeps, self.variants, self._groups, self._quick)

    @cached_property
    def exact(self) -> ExactModel:
        count = len(self.people)
        variants = thin(self._common, LARGEST_RANK) if count > LARGEST_RANK else self._common
        rank = min(count, len(variants))
        needed = (count * len(variants) + 8 * count * rank + 32 * rank**2) / 2**20
        if needed > self._memory:
            raise InputError(
                f"the mixed model of these {count:,} samples must be exact, which takes "
                f"{needed:,.0f} MiB; allow more memory, or give fewer --model-genotypes"
            )
        return ExactModel(self.selection, self.people, self.among, variants)
