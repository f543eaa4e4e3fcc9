"""How the scans of two traits vary together under the whole-genome model.

Every trait has a value for each of `Selection.people`, and NaN leaves a person out.
"""

import numpy as np

from veritrait.aliases import Flags, Floats, Singles
from veritrait.association.mixed import Mixed, Wanted
from veritrait.dataset.columns import Column
from veritrait.statistics.regression import cosine, least_squares, residualise
from veritrait.whole_genome.fitted import Fitted
from veritrait.whole_genome.reml import dots

UNCORRELATED = 0.01
SLOPE_ROUNDS = 4


def error_correlation(mixed: Mixed, first: Wanted, second: Wanted) -> float:
    """At a null variant. The traits' people may differ."""
    if mixed.regime.exact:
        errors = [mixed.errors(trait.values) for trait, _ in (first, second)]
        return errors[0].correlation(errors[1]) if errors[0] and errors[1] else 0.0
    fits = [mixed.modelled(*wanted).fitted for wanted in (first, second)]
    if not (fits[0] and fits[1]):
        return 0.0

    def covariance(x: Singles, y: Singles) -> float:
        paired = mixed.relatives.dots(x, y).sum() if mixed.relatives else 0
        return float(dots(x, y).sum() + paired)

    x = _scanned_columns(fits[0])
    y = _scanned_columns(fits[1])
    return float(covariance(x, y) / np.sqrt(covariance(x, x) * covariance(y, y)))


def _scanned_columns(fitted: Fitted) -> Singles:
    """For everyone, with each chromosome left out."""
    columns = fitted.whitened.columns()[:, :-1]
    if fitted.has.all():
        return columns
    padded = np.zeros((len(fitted.has), columns.shape[1]), np.float32)
    padded[fitted.has] = columns
    return padded


def uncorrelated_slope(mixed: Mixed, target: Column, predicted: Floats, proxy: Column) -> float:
    """The d for which the scans of `target` - d `predicted` and `predicted` err independently.

    Both are of the people who have both. `predicted` is made from the `proxy`.
    """
    known = mixed.genome.among & ~np.isnan(target.values + predicted)
    if mixed.regime.exact:
        return _exact_slope(mixed, target.values, np.where(known, predicted, np.nan), known)
    # What the model predicts will be taken out of both, so it must not count towards the slope.
    columns = [predicted[known], *mixed.basis(known).T]
    for trait in (target, proxy):
        fitted = mixed.modelled(trait).fitted
        if fitted and fitted.effects.any():
            columns.append(fitted.predictions(known[mixed.genome.among])[:, -1].astype(float))
    model = np.column_stack(columns)
    sizes = np.linalg.norm(model, axis=0)
    return float(least_squares(target.values[known], model / sizes)[0] / sizes[0])


def _exact_slope(mixed: Mixed, target: Floats, predicted: Floats, known: Flags) -> float:
    if not (of_predicted := mixed.errors(predicted)):
        return 0.0
    y, s = residualise(np.column_stack([target, predicted])[known], mixed.basis(known)).T
    slope = cosine(y, s) * float(y.std() / s.std())
    # The difference has an h2 of its own, which moves with the slope.
    for _ in range(SLOPE_ROUNDS):
        errors = mixed.errors(target - slope * predicted)
        if not errors or abs(errors.correlation(of_predicted)) < UNCORRELATED:
            break
        slope += errors.slope_on(of_predicted)
    return slope
