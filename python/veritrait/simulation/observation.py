"""What a study would see of simulated traits: cases, skewed scales and gaps."""

import numpy as np

from veritrait.aliases import Floats
from veritrait.simulation.causal_model import Missing, Model
from veritrait.simulation.traits import Drawn, is_case
from veritrait.statistics.odds import expit


def measure(model: Model, drawn: Drawn) -> dict[str, Floats]:
    """Every trait on its reported scale, with nothing missing."""
    measured = {}
    for (name, trait), values in zip(model.expanded().items(), drawn.values, strict=True):
        if trait.prevalence:
            values = is_case(values, trait.prevalence)
        elif trait.skew:
            values = np.exp(trait.skew * values)
        measured[name] = values
    return measured


def blank(
    model: Model, drawn: Drawn, measured: dict[str, Floats], rng: np.random.Generator
) -> dict[str, Floats]:
    observed = dict(measured)
    for rule in model.missing:
        chances = _chances(model, rule, drawn)
        lost = rng.random(len(chances)) < chances
        for name in (name for group in rule.traits for name in model.members(group)):
            lost = lost if rule.together else rng.random(len(chances)) < chances
            observed[name] = np.where(lost, np.nan, observed[name])
    return observed


def _chances(model: Model, rule: Missing, drawn: Drawn) -> Floats:
    """Each person's chance of a gap; the intercept is bisected to give the share asked for."""
    drive = np.zeros(drawn.values.shape[1])
    for group, slope in rule.depends_on.items():
        for name in model.members(group):
            drive += slope * drawn.values[drawn.names.index(name)]
    if not drive.any() or not rule.share:
        return np.full_like(drive, rule.share)
    low, high = -drive.max() - 40, -drive.min() + 40
    for _ in range(40):
        middle = (low + high) / 2
        chances = expit(drive + middle)
        low, high = (middle, high) if chances.mean() < rule.share else (low, middle)
    return np.asarray(chances)
