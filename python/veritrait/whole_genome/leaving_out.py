"""The last fit of a trait: without each chromosome in turn, and with probes that calibrate it."""

from dataclasses import replace

import numpy as np

from veritrait.aliases import Floats, Indices, Singles
from veritrait.whole_genome.adding_back import kept_shares
from veritrait.whole_genome.covariance import signs
from veritrait.whole_genome.fitted import Fitted, response_of
from veritrait.whole_genome.priors import Prior
from veritrait.whole_genome.reml import dots
from veritrait.whole_genome.ridge import NUDGE, probes_for, response_to
from veritrait.whole_genome.sample import Structure, evenly
from veritrait.whole_genome.sweeps import LANES, TOLERANCE, Cohort, Problem, Solution
from veritrait.whole_genome.whitened import Whitened


class LeavingOut:
    """The columns are the whole genome, each group left out, and some of those with a probe added.

    A probe is random signs. Where there is `structure`, half are instead sums of the markers left
    out, which vary between relatives as a tested variant does.
    """

    def __init__(
        self,
        cohort: Cohort,
        start: Fitted,
        prior: Prior,
        structure: Structure | None,
        marker_groups: Indices,
    ) -> None:
        self._cohort = cohort
        self._start = start
        self._prior = prior
        self._structure = structure
        self._marker_groups = marker_groups
        self._scale = float(start.whitened.whole.std())
        self._weights = prior.weights(cohort)
        self._count = len(start.whitened.units)
        self._kept = kept_shares(self._weights, cohort, marker_groups, self._count)

        people = len(start.free)
        kinds = 2 if structure else 1
        least = kinds * max(probes_for(people, prior.h2), 2 * kinds)
        probes = (least + -(self._count + least) % LANES) // kinds
        self._noise = cohort.people.project(signs(np.random.default_rng(1), people, probes))
        if structure:
            groups, typical = structure.typical(probes)
            self._variants = cohort.people.project(typical[start.has])
            self._variants /= self._variants.std(axis=0).clip(1e-6)
            self._probes = np.hstack([self._noise, self._variants])
        else:
            groups = evenly(marker_groups, probes)
            self._variants = self._probes = self._noise
        self._probed = np.tile(groups, kinds)

    def problem(self) -> Problem:
        left_out = np.concatenate([np.roll(np.arange(self._count), 1), self._probed])
        traits = self._start.whitened.columns()[:, left_out] / self._scale
        traits[:, self._count :] += NUDGE * self._probes
        traits = self._cohort.people.project(traits)
        weights = self._weights[:, None] * (self._marker_groups[:, None] != left_out)
        priors = [self._prior.terms(1 - self._prior.h2 * kept) for kept in self._kept[left_out]]
        return Problem(self._cohort, traits, weights, priors, TOLERANCE)

    def fitted(self, solution: Solution) -> Fitted:
        residuals = np.roll(solution.residuals[:, : self._count], -1, axis=1)
        echoes = (solution.residuals[:, self._count :] - residuals[:, self._probed]) / NUDGE
        probes = self._noise.shape[1]
        products = np.vecdot(self._variants, echoes[:, -probes:])
        parts = np.column_stack([products, np.vecdot(self._variants, self._variants)])
        # What the fit takes up is nearly in proportion to the markers that it has.
        kept = self._kept / self._kept[self._probed].mean().clip(1e-6)
        responses = response_of(parts) ** kept
        factors = np.ones(self._count)
        if self._structure:
            factors = self._variance_factors(residuals, echoes[:, :probes], response_of(parts))
        columns = residuals * (self._scale / responses).astype(np.float32)
        before = self._start.whitened
        effects = self._scale * solution.effects[:, 0] * self._cohort.scales
        return replace(
            self._start,
            whitened=Whitened.of(before.groups, columns, np.sqrt(factors), before.axes),
            effects=self._start.effects + effects,
            responses=parts,
        )

    def _variance_factors(self, residuals: Singles, echoes: Singles, response: float) -> Floats:
        """A null score's variance over that which a plain scan of the `residuals` assumes.

        If the model is right, the residuals' covariance is in proportion to the fit's response, so
        the factor is the response to a variant over that to noise. Close relatives check it.
        """
        to_noise = response_to(self._noise, echoes)
        squares = dots(residuals, residuals)
        factors = np.full(self._count, response / to_noise)
        if self._structure and (relatives := self._structure.relatives):
            scales = squares / (to_noise * len(residuals))
            pairs = relatives.among(self._start.has)
            factors += pairs.excess(residuals, scales, self._noise, echoes).likely / squares
        return factors
