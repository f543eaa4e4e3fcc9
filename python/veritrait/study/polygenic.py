"""What the whole-genome model says of a target: its h2, and weights for a score."""

from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from veritrait.aliases import Floats, Singles
from veritrait.archive import storable
from veritrait.correction.analyses import Analyses
from veritrait.correction.scanned import Scanned
from veritrait.statistics.regression import least_squares
from veritrait.whole_genome.fitted import Fitted


@storable
@dataclass(frozen=True)
class Polygenic:
    heritability: tuple[float, float] | None
    """In the labelled, and its SE."""
    variants: pl.DataFrame
    effects: Singles


def polygenic(scanned: Scanned, analyses: Analyses, weights: Floats) -> Polygenic | None:
    """`weights` make the labelled like everyone."""
    observed = scanned.modelled(analyses.target)
    if not scanned.mixed or not observed:
        return None
    traits = analyses.traits()
    parts = [scanned.modelled(traits[x], analyses.treatment(x)) for x in analyses.estimator.traits]
    variants = scanned.mixed().variants
    effects = np.zeros(len(variants), np.float32)
    if observed.fitted and parts:
        fits = [part.fitted for part in parts if part and part.fitted]
        effects += _stacked(observed.fitted, fits, scanned.basis, weights)
    else:
        # The estimator's traits add up to the target, and so do their effects.
        effects += sum(part.effects() for part in parts or [observed] if part and part.effects)
    heritability = astuple(observed.heritability) if observed.heritability else None
    return Polygenic(heritability, variants, effects)


def _stacked(observed: Fitted, parts: list[Fitted], design: Floats, weights: Floats) -> Singles:
    """The mix of the fits' effects that best predicts each labelled person from the others.

    The parts' sum alone can be worse than the observed fit: a variant that moves only the proxy
    has opposite effects on the two parts, and their shrunken estimates do not cancel.
    """
    fits = [fitted for fitted in (observed, *parts) if fitted.effects.any()]
    labelled = observed.has
    predictions = [fitted.predictions(labelled)[:, -1].astype(float) for fitted in fits]
    sizes = np.array([prediction.std() for prediction in predictions])
    model = np.column_stack([*map(np.divide, predictions, sizes, strict=True), design[labelled]])
    slopes = least_squares(observed.free.astype(float), model, weights[labelled])
    terms = zip(slopes[: len(fits)] / sizes, fits, strict=True)
    return np.asarray(sum(slope * fitted.effects for slope, fitted in terms), np.float32)
