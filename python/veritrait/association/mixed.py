"""The mixed model's tests, as adjustments to a plain scan."""

from functools import partial
from weakref import WeakValueDictionary

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.association.calibration import RiskStrata, calibrate, set_p
from veritrait.association.design import Adjusted, Adjuster, Design, Fits
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.statistics.regression import basis, expit, logistic, residualise, scatter
from veritrait.statistics.saddlepoint import Risk, Saddlepoint
from veritrait.whole_genome.infinitesimal import MixedModel


class Mixed:
    """The mixed model of the people `among` a selection's. `genome` supplies its variants."""

    def __init__(
        self, selection: Selection, genome: Selection, among: Flags, covariates: dict[str, Floats]
    ) -> None:
        self.model = MixedModel(genome, selection.rows_in(genome, among))
        self._resources = selection.resources
        self.among, self.covariates = among, covariates
        self.heritabilities: dict[str, float] = {}
        self._axes: WeakValueDictionary[tuple[bytes, int], Floats] = WeakValueDictionary()
        log.note(f"The mixed model uses {self.model.markers:,} variants.")

    def adjuster(self, trait: Column) -> Adjuster:
        has = self.among & ~np.isnan(trait.values)
        design = basis(self.covariates.values(), has) if has.any() else np.empty((0, 1))
        values = trait.values[has]
        if (
            len(values) < design.shape[1] + 3
            or not residualise(values, design).std() > 1e-8 * values.std() > 0
        ):
            # The plain scan says why it cannot be fitted.
            return partial(Adjusted.plain, trait)
        skewed, gauges = None, []
        if trait.kind == Kind.BINARY:
            chances = expit(design @ logistic(design, values)[0])
            strata = RiskStrata(
                values, np.hstack([design, self.model.ancestry[has[self.among]] * len(has) ** 0.5])
            )
            gauges, values = [scatter(own, has) for own in strata.gauges], values - chances
            skewed = (strata, Saddlepoint(values), Risk.of(chances, np.ones(len(values))))
        fitted = self.model.whiten(scatter(values, has)[self.among], design)
        self.heritabilities[trait.name] = fitted.heritability
        group_of, parameters = self.model.group_of, design.shape[1] + 1
        axes = [
            self._axes.setdefault((np.packbits(has).tobytes(), at), scatter(axis, has))
            for at, axis in enumerate(fitted.axes)
        ]

        def finish(chromosome: str, fits: Fits, beside: list[Fits]) -> None:
            freedom, information = (
                np.fmax(fits["N"] - float(parameters), 1),
                np.ones(len(fits["N"])),
            )
            for own, discount in zip(beside[: len(axes)], fitted.discounts, strict=True):
                chi2 = np.nan_to_num(own["BETA"] / own["SE"]) ** 2
                information -= discount * chi2 / (chi2 + freedom)
            information = information.clip(1e-3)
            fits["BETA"] = fits["BETA"] / information
            fits["SE"] = fits["SE"] * fitted.se_factors[group_of(chromosome)] / np.sqrt(information)
            if skewed:
                strata, tails, risk = skewed
                ratio = strata.ratio(beside[len(axes) :])
                fits["BETA"], fits["SE"] = fits["BETA"] / ratio, fits["SE"] / np.sqrt(ratio)
                calibrate(fits, tails, fits["EAF"], chromosome, risk)
            set_p(fits, None if skewed else freedom)

        return lambda chromosome: Adjusted(
            scatter(fitted.values[group_of(chromosome)], has),
            companions=axes + gauges,
            finish=partial(finish, chromosome),
        )

    def design(self, traits: list[Column]) -> Design:
        advance, adjusters = self._resources.stage("Fitting the mixed model", len(traits)), []
        for trait in traits:
            adjusters.append(self.adjuster(trait))
            advance(1)
        return Design(traits, self.covariates, adjusters)
