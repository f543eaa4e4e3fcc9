"""`plan`: what a design should find, from theory rather than from simulated people."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, Names
from veritrait.correction.estimator import effective_n
from veritrait.experiments.specification import inputs_of
from veritrait.experiments.trial import ALPHA
from veritrait.io.names import as_list
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.simulation.causal_model import Missing, Model
from veritrait.simulation.simulate import ModelLike, load_model
from veritrait.simulation.traits import ImpossibleModelError, correlation_root, draw_effects, mix

MOST_DRAWS = 200
DRAWN_EFFECTS = 200_000


@command
def plan(
    model: ModelLike,
    *,
    target: str = "P",
    inputs: Names | None = None,
    labelled: float | None = None,
    samples: int | None = None,
    variants: int | None = None,
    alpha: float | None = None,
    out: FilePath | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """The expected results of each analysis, with the best linear proxy.

    Each variant's power comes from the normal distribution of its Wald statistic, and is averaged
    over draws of the effects. Variants are taken as independent. Inputs must be complete.

    Args:
        model: As for `simulate`.
        inputs: The proxy's inputs; by default every other measured trait.
        labelled: The share of people who have the target; by default the model's.
        alpha: The significance level; by default 0.05 over the number of variants.
        out: A TSV file to write.

    Returns:
        A row for each ANALYSIS: TPR, FDR, TRUE_HITS, FALSE_HITS, EFFECTIVE_N (for the valid
        analyses) and the proxy's R2.
    """
    model = load_model(model, samples, variants)
    chosen = inputs_of(model, target, as_list(inputs))
    _refuse_gaps(model, chosen)
    share = _labelled_share(model, target) if labelled is None else labelled
    alpha = ALPHA / model.genotypes.variants if alpha is None else alpha
    if not (0 < share <= 1 and 0 < alpha < 1):
        raise InputError("--labelled and --alpha must be above 0 and at most 1")
    if model.expanded()[target].prevalence:
        raise InputError(
            f"{target} is binary, and `plan` is for quantitative targets; use `experiment`"
        )
    rng = np.random.default_rng(seed)
    effects = len(model.expanded()) * max(sum(model.variant_sets.values()), 1)
    rows = []
    failure = None
    for _ in range(draws := min(max(DRAWN_EFFECTS // effects, 5), MOST_DRAWS)):
        try:
            rows += _expectations(model, target, chosen, share, alpha, rng)
        except ImpossibleModelError as error:
            failure = error
    if failure and len(rows) < 4 * draws / 2:
        raise failure
    table = pl.DataFrame(rows, infer_schema_length=None)
    return write_result(table.group_by("ANALYSIS", maintain_order=True).mean(), out)


def _rules_for(model: Model, name: str) -> list[Missing]:
    rules = [rule for rule in model.missing if rule.share]
    return [rule for rule in rules if any(name in model.members(group) for group in rule.traits)]


def _refuse_gaps(model: Model, inputs: list[str]) -> None:
    covariates = [name for name, trait in model.expanded().items() if trait.role == "covariate"]
    if incomplete := [name for name in inputs + covariates if _rules_for(model, name)]:
        raise InputError(
            f"the model gives {log.examples(incomplete)} gaps, which `plan` cannot allow for; name "
            "complete --inputs, take the gaps out of the model, or simulate it with `experiment`"
        )


def _labelled_share(model: Model, target: str) -> float:
    rules = _rules_for(model, target)
    if any(any(rule.depends_on.values()) for rule in rules):
        raise InputError(
            f"in the model, {target} is not missing at random, which `plan` cannot allow for; "
            "give --labelled for a random sample, or simulate it with `experiment`"
        )
    return math.prod(1 - rule.share for rule in rules)


def _population(model: Model, rng: np.random.Generator) -> Floats:
    """Each trait's loadings on the causal variants and then on independent noise."""
    effects = draw_effects(model, rng)
    noise = correlation_root(model, model.noise_correlation, "noise_correlation")
    genetic = np.hstack([effects, 0 * noise])
    values = np.hstack([0 * effects, noise])
    mix(model, genetic, values, effects, 1e-9)
    return np.asarray(values / np.sqrt(values.shape[1]))


def _expectations(
    model: Model,
    target: str,
    inputs: list[str],
    share: float,
    alpha: float,
    rng: np.random.Generator,
) -> list[dict[str, object]]:
    traits = model.expanded()
    count = sum(model.variant_sets.values())
    loadings = dict(zip(traits, _population(model, rng), strict=True))

    def projection(vector: Floats, names: list[str]) -> Floats:
        basis = np.array([loadings[name] for name in names]).reshape(-1, len(vector)).T
        return np.asarray(basis @ np.linalg.lstsq(basis, vector)[0])

    covariates = [name for name, trait in traits.items() if trait.role == "covariate"]
    explained = projection(loadings[target], covariates)
    y = loadings[target] - explained
    s = projection(loadings[target], inputs + covariates) - explained
    size = model.samples
    r2 = float(s @ s / (y @ y))
    effective = effective_n(round(share * size), size - round(share * size), r2)
    analyses = {
        "observed": (y, y @ y, share * size),
        "proxy": (s, s @ s, size),
        "filled": (share * y + (1 - share) * s, share * y @ y + (1 - share) * s @ s, size),
        "corrected": (y, y @ y, effective),
    }
    causal = loadings[target][:count] != 0
    threshold = -NormalDist().inv_cdf(alpha / 2)
    rows: list[dict[str, object]] = []
    for name, (effects, variance, people) in analyses.items():
        unexplained = (variance - effects[:count] ** 2).clip(1e-24)
        centre = np.abs(effects[:count]) * np.sqrt(people / unexplained)
        power = _upper_tail(threshold - centre) + _upper_tail(threshold + centre)
        true = power[causal].sum()
        false = power[~causal].sum() + alpha * (model.genotypes.variants - count)
        rows.append(
            {
                "ANALYSIS": name,
                "TPR": true / causal.sum() if causal.any() else None,
                # The FDR is 0 in a study without hits.
                "FDR": false / (true + false) * -math.expm1(-true - false),
                "TRUE_HITS": true,
                "FALSE_HITS": false,
                "EFFECTIVE_N": float(people) if effects is y else None,
                "R2": r2,
            }
        )
    return rows


def _upper_tail(z: Floats) -> Floats:
    half: Floats = 10.0 ** -_core.log10p(z).clip(max=300) / 2
    return np.where(z > 0, half, 1 - half)
