"""The regression that tells a study's signals apart."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from veritrait.aliases import Flags, Floats, Singles
from veritrait.association.mixed_tests import IterativeTest
from veritrait.correction.analyses import Analyses, ScanPlan
from veritrait.correction.scanned import Scanned
from veritrait.dataset.matrix import Markers, hold
from veritrait.dataset.selection import Selection
from veritrait.loci.conditioning import Regression
from veritrait.structure.pca import leading
from veritrait.whole_genome.markers import common_variants

MARKERS = 4_000
COMPONENTS = 60
PEOPLE_FOR_A_COMPONENT = 20
ROUNDS = 3
WHOLE_GENOME = ""
"""No chromosome has this name, so the model leaves none out."""


def plain_traits(analyses: Analyses) -> dict[str, Floats]:
    """By scan, a trait whose plain scan is close to it."""
    influence = analyses.estimator.influence
    borrows = influence[np.isnan(analyses.target.values)].any()
    return {
        "observed": analyses.target.values,
        "proxy": analyses.proxy,
        "filled": analyses.filled,
        "corrected": influence if borrows else analyses.target.values,
    }


def _modelled_traits(plan: ScanPlan, among: Flags, chromosome: str) -> dict[str, Floats]:
    """As `plain_traits`, from the columns that the variational model scans."""
    tests = dict(zip(plan.analyses.traits(), plan.design.tests or [], strict=True))

    def scanned(role: str) -> Floats:
        return tests[role](chromosome).values.compress(among)

    # The corrected BETA is a sum of regressions, and each is a mean over its own people.
    parts = map(scanned, plan.analyses.estimator.traits or ["observed"])
    corrected = sum(np.nan_to_num(part) / np.mean(~np.isnan(part)) for part in parts)
    traits = {role: scanned(role) for role in ("observed", "proxy", "filled")}
    is_left_out = np.isnan(plain_traits(plan.analyses)["corrected"])
    return traits | {"corrected": np.where(is_left_out, np.nan, corrected)}


@dataclass(frozen=True)
class Linkage:
    """Among `related` people, LD is measured within families: leading components stand in for it.

    In a cross a component can be one chromosome, so each is scored without the tested one.
    """

    scanned: Scanned
    genome: Selection
    related: bool

    def regression(self, plan: ScanPlan) -> Regression:
        labelled = ~np.isnan(plan.analyses.target.values)

        @lru_cache(1)
        def design(chromosome: str) -> Floats:
            if not self.related:
                return self.scanned.basis
            count = labelled.sum() // PEOPLE_FOR_A_COMPONENT
            return np.hstack([self.scanned.basis, self._components(chromosome)[:, :count]])

        modelled = None
        if any(isinstance(test, IterativeTest) for test in plan.design.tests or []):
            modelled = lru_cache(1)(partial(_modelled_traits, plan, self.scanned.among))
        people = np.flatnonzero(self.scanned.among)
        traits = plain_traits(plan.analyses)
        return Regression(self.scanned.selection, people, labelled, traits, design, modelled)

    def _components(self, chromosome: str) -> Singles:
        elsewhere = (self._markers.variants["CHR"] != chromosome).to_numpy()
        return self._markers.matrix.over_variants(self._loadings * elsewhere[:, None])

    @cached_property
    def _markers(self) -> Markers:
        people = self.scanned.selection.rows_in(self.genome, self.scanned.among)
        return hold(self.genome, common_variants(self.genome, MARKERS), people)

    @cached_property
    def _loadings(self) -> Singles:
        vectors = leading(self._markers, COMPONENTS, ROUNDS, np.random.default_rng(0))[1]
        loadings = self._markers.matrix.over_samples(np.ascontiguousarray(vectors, np.float32))
        return np.asarray(loadings / np.linalg.norm(loadings, axis=0))
