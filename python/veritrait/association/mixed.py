"""Fits the whole-genome model to traits, and makes their tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from veritrait.aliases import Flags, Floats, Singles
from veritrait.archive import storable
from veritrait.association.design import Design, PlainTest, Test
from veritrait.association.mixed_tests import BinaryTest, Cases, ExactTest, IterativeTest
from veritrait.dataset.columns import Column, Kind, unnamed
from veritrait.dataset.selection import Selection
from veritrait.io.genotypes.part import MALE
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.statistics.regression import basis, residualise, scatter
from veritrait.whole_genome.errors import Errors
from veritrait.whole_genome.exact import ExactFit
from veritrait.whole_genome.fitted import Fitted
from veritrait.whole_genome.heritability import Heritability
from veritrait.whole_genome.model import Regime, WholeGenome
from veritrait.whole_genome.profile import STEP
from veritrait.whole_genome.relatives import Relatives
from veritrait.whole_genome.variational import Trait


@storable
@dataclass(frozen=True)
class Treatment:
    """How much a trait asks of the model. By default, the best fit that it can give."""

    rough: bool = False
    """Asks only for calibration: one h2 and the infinitesimal prior, and in strangers no fit."""
    proxy: Floats | None = None
    """A trait of everyone, whose prediction helps."""
    follows_proxy: bool = False
    """The trait is so like the `proxy` that, in strangers, it needs no fit of its own."""


FULL = Treatment()


@dataclass(frozen=True)
class Modelled:
    test: Test
    heritability: Heritability | None = None
    effects: Callable[[], Floats | Singles] | None = None
    """Gives that of each marker's A1."""
    fitted: Fitted | None = None
    """Under the variational model."""


type Wanted = tuple[Column, Treatment]


class Mixed:
    """A trait has a value for each of `Selection.people`, and NaN leaves a person out."""

    def __init__(
        self,
        selection: Selection,
        genome: WholeGenome,
        covariates: dict[str, Floats],
        regime: Regime | None = None,
    ) -> None:
        self.genome = genome
        self._selection = selection
        self._among = genome.among
        self._covariates = covariates
        self._errors: dict[str, Errors] = {}
        self._modelled: dict[str, Modelled] = {}
        if regime is None:
            design = self.basis(genome.among)
            regime = genome.regime(design, genome.distant_ld(design))
        self.regime = regime
        if regime.exact:
            log.note(f"The mixed model uses {len(self.variants):,} variants, and is exact.")
        else:
            log.info(f"The whole-genome model uses {len(self.variants):,} variants.")

    @cached_property
    def variants(self) -> pl.DataFrame:
        """The markers, in the order of the effects."""
        source = self.genome.exact if self.regime.exact else self.genome
        return source.variants.select(*VARIANT_SCHEMA)

    def design(self, traits: list[Column], treatments: Sequence[Treatment] = ()) -> Design:
        wanted = [*zip(traits, treatments or [FULL] * len(traits), strict=True)]
        return Design(
            traits, self._covariates, [x.test for x in prepare((self, x) for x in wanted)]
        )

    def modelled(self, trait: Column, treatment: Treatment = FULL) -> Modelled:
        """Each trait is fitted once."""
        return prepare([(self, (trait, treatment))])[0]

    def record(self, traits: Iterable[Column]) -> None:
        """Puts each trait's h2 in the log and the record."""
        results = log.record().results
        for trait in traits:
            if h2 := self.modelled(trait).heritability:
                log.info(f"{trait.name} has an h2 of {h2.estimate:.3f} (SE {h2.se:.3f}).")
                results.setdefault("heritability", {})[trait.name] = h2.estimate
                results.setdefault("heritability_se", {})[trait.name] = h2.se

    def forget(self) -> None:
        self._modelled.clear()
        self._errors.clear()

    def release(self) -> None:
        """Frees the genotypes that the fits held."""
        if not self.regime.exact:
            self.genome.variational.sweeps.release()

    def basis(self, known: Flags) -> Floats:
        return basis(self._covariates.values(), known)

    @property
    def relatives(self) -> Relatives | None:
        """In a cross or a panel everyone is one, and the model is left as it is."""
        if self.regime.strangers or not self.regime.outbred:
            return None
        return (self.genome.sample if self.regime.exact else self.genome.structure).relatives

    def errors(self, trait: Floats) -> Errors | None:
        """Of the trait's exact scan."""
        known = self._among & ~np.isnan(trait)
        key = digest(known, trait[known])
        if key not in self._errors and (design := self._design_for(trait, known)) is not None:
            self._errors[key] = self.genome.sample.errors(
                trait[self._among], design, self.relatives
            )
        return self._errors.get(key)

    def _design_for(self, trait: Floats, known: Flags) -> Floats | None:
        """None if the trait cannot be fitted."""
        values = trait[known]
        if len(values) < 4:
            return None
        design = self.basis(known)
        varies = residualise(values, design).std() > 1e-8 * values.std() > 0
        return design if varies and len(values) >= design.shape[1] + 3 else None

    def _plan(self, treatment: Treatment) -> tuple[bool, Floats | None]:
        """Whether the fit is rough, and its helper."""
        if self.regime.exact or (treatment.follows_proxy and not self.regime.strangers):
            return treatment.rough, None
        return treatment.rough or treatment.follows_proxy, treatment.proxy

    def _key(self, trait: Column, treatment: Treatment) -> str:
        return digest(trait.values, trait.kind == Kind.BINARY, *self._plan(treatment))

    def _start(self, trait: Column, treatment: Treatment) -> Modelled | _Pending:
        known = self._among & ~np.isnan(trait.values)
        rough, proxy = self._plan(treatment)
        if rough and proxy is None and self.regime.strangers and not self.regime.exact:
            return Modelled(PlainTest(trait))
        design = self._design_for(trait.values, known)
        if design is None:
            # The plain scan says why.
            return Modelled(PlainTest(trait))
        values = trait.values[known]
        cases = None
        if trait.kind == Kind.BINARY:
            ancestry = self.genome.ancestry(self.regime)[known[self._among]] * len(known) ** 0.5
            cases = Cases.of(values, design, ancestry)
            values = cases.residuals
        if self.regime.exact:
            return self._exact(known, values, design, rough, cases)
        helper = None if proxy is None else self.modelled(unnamed(proxy)).fitted
        structure = None if self.regime.strangers else self.genome.structure
        return _Pending(
            known, cases, Trait(known[self._among], values, design, structure, rough, helper)
        )

    def _exact(
        self, known: Flags, values: Floats, design: Floats, rough: bool, cases: Cases | None
    ) -> Modelled:
        kinship = self.genome.exact.kinship_for(known, rough)
        whole = ExactFit(kinship.whole, known, values, design)
        heritability = None if rough else whole.heritability()
        node = whole.best_node if rough else round(whole.log_ratio / STEP)
        errors = self.errors(scatter(values, known)) if self.relatives else None
        understatement = errors.understatement if errors else 1.0
        males = (self._selection.people["SEX"] == MALE).to_numpy()
        test = ExactTest(kinship, known, values, design, males, node, rough, understatement)
        effects = partial(kinship.effects, whole, node)
        return Modelled(BinaryTest(known, cases, test) if cases else test, heritability, effects)


@dataclass(frozen=True)
class _Pending:
    known: Flags
    cases: Cases | None
    trait: Trait

    def finish(self, fitted: Fitted) -> Modelled:
        linear = IterativeTest(self.known, fitted.whitened, self.trait.design.shape[1])
        test = BinaryTest(self.known, self.cases, linear) if self.cases else linear
        return Modelled(test, fitted.heritability, lambda: fitted.effects, fitted)


def prepare(wanted: Iterable[tuple[Mixed, Wanted]]) -> list[Modelled]:
    """Fits many traits, of any models. Those of one `WholeGenome` share its passes."""
    keyed = [((mixed, mixed._key(*x)), x) for mixed, x in wanted]
    needed = {(mixed, key): x for (mixed, key), x in keyed if key not in mixed._modelled}
    # A helper must be fitted before the traits that it helps.
    first: dict[tuple[Mixed, str], Wanted] = {}
    for (mixed, key), (trait, treatment) in needed.items():
        if (proxy := mixed._plan(treatment)[1]) is None:
            first[mixed, key] = trait, treatment
        else:
            first[mixed, mixed._key(unnamed(proxy), FULL)] = unnamed(proxy), FULL
    _fit(first)
    _fit(needed)
    return [mixed._modelled[key] for (mixed, key), _ in keyed]


def _fit(wanted: dict[tuple[Mixed, str], Wanted]) -> None:
    pending: dict[WholeGenome, dict[tuple[Mixed, str], _Pending]] = defaultdict(dict)
    for (mixed, key), (trait, treatment) in wanted.items():
        if key not in mixed._modelled:
            started = mixed._start(trait, treatment)
            if isinstance(started, Modelled):
                mixed._modelled[key] = started
            else:
                pending[mixed.genome][mixed, key] = started
    for genome, batch in pending.items():
        fits = genome.variational.fit([x.trait for x in batch.values()])
        for ((mixed, key), started), fitted in zip(batch.items(), fits, strict=True):
            mixed._modelled[key] = started.finish(fitted)


def as_weights(variants: pl.DataFrame, effects: Floats | Singles) -> pl.DataFrame:
    """As `score` reads them."""
    return variants.with_columns(BETA=pl.Series(effects, dtype=pl.Float64).round_sig_figs(6))
