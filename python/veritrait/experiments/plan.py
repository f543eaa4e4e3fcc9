"""`plan`: what a design should find, from theory rather than from simulated people."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Flags, Floats, Names
from veritrait.experiments.gaps import Gaps, Masks, Pairs
from veritrait.experiments.prediction import Predictor
from veritrait.experiments.specification import inputs_of
from veritrait.experiments.trial import ALPHA
from veritrait.imputation.proxy_masks import MASK_DRAWS
from veritrait.io.names import as_list
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.simulation.causal_model import Model
from veritrait.simulation.simulate import ModelLike, load_model
from veritrait.simulation.traits import ImpossibleModelError, correlation_root, draw_effects, mix

MOST_DRAWS = 200
DRAWN_EFFECTS = 200_000
SOLVED_CELLS = 10_000_000
"""Over the regressions of all masks and draws: a few tenths of a second."""
CELLS_A_CALL = 100
"""What a regression costs apart from its matrix."""
RIDGE = 1e-12
"""Above rounding error, so that inputs may be collinear or tell nothing."""


@dataclass(frozen=True)
class LinearProxy:
    """After covariates. Gaps give it one mean in everyone, but a variance for each group."""

    loadings: Floats
    labelled_variance: float
    unlabelled_variance: float


@dataclass(frozen=True)
class Draw:
    """A design with one draw of the effects. The first loadings are on the causal variants."""

    target: Floats
    """Its loadings, after covariates."""
    proxy: LinearProxy
    causal: Flags
    """Which of the variants affect the target."""
    people: float
    share: float
    """Of the people who are labelled."""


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
    mixed: bool | None = None,
    out: FilePath | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """The expected results of each analysis, with the best linear proxy.

    Each variant's power comes from the normal distribution of its Wald statistic, and is averaged
    over draws of the effects. Variants are taken as independent. Gaps must be at random: the
    groups share those in the inputs, as in `run`, and people who lack a covariate are left out.

    Args:
        model: As for `simulate`.
        inputs: The proxy's inputs; by default every other measured trait.
        labelled: The share of people who have the target, drawn at random; by default the model's.
        alpha: The significance level; by default 0.05 over the number of variants.
        mixed: Whether the scans use the whole-genome model; by default, if `run`'s would.
        out: A TSV file to write.

    Returns:
        A row for each ANALYSIS: TPR, FDR, TRUE_HITS, FALSE_HITS, EFFECTIVE_N (for the valid
        analyses, the labelled whose observed scan would be as precise), the proxy's R2, and
        MODEL_GAIN, the factor by which the whole-genome model raises the scan's precision.
    """
    model = load_model(model, samples, variants)
    chosen = inputs_of(model, target, as_list(inputs))
    gaps = Gaps(model, target, chosen, _covariates(model), labelled)
    alpha = ALPHA / model.genotypes.variants if alpha is None else alpha
    if not (0 < gaps.labelled <= 1 and 0 < alpha < 1):
        raise InputError("--labelled and --alpha must be above 0 and at most 1")
    if model.expanded()[target].prevalence:
        raise InputError(
            f"{target} is binary, and `plan` is for quantitative targets; use `experiment`"
        )
    if binary := [name for name in chosen if model.expanded()[name].prevalence]:
        log.warn(
            f"The forecast is too hopeful, as it uses the liability of {log.examples(binary)} in "
            "place of the binary input. `experiment` simulates it exactly."
        )
    predictor = Predictor.of(model.genotypes, model.samples * gaps.scanned, mixed)
    rng = np.random.default_rng(seed)
    effects = len(model.expanded()) * max(sum(model.variant_sets.values()), 1)
    draws = min(max(DRAWN_EFFECTS // effects, 5), MOST_DRAWS)
    most_masks = SOLVED_CELLS // (draws * (len(chosen) ** 2 + CELLS_A_CALL))
    masks = gaps.masks(most_masks, np.random.default_rng([seed, 1]))
    rows = []
    failures = []
    for _ in range(draws):
        try:
            draw = _draw(model, target, chosen, gaps, next(masks), rng)
            rows += _expectations(draw, predictor, model.genotypes.variants, alpha)
        except ImpossibleModelError as error:
            failures.append(error)
    if len(failures) > draws / 2:
        raise failures[-1]
    table = pl.DataFrame(rows, infer_schema_length=None)
    return write_result(table.group_by("ANALYSIS", maintain_order=True).mean(), out)


def _covariates(model: Model) -> list[str]:
    return [name for name, trait in model.expanded().items() if trait.role == "covariate"]


def _population(model: Model, rng: np.random.Generator) -> Floats:
    """Each trait's loadings on the causal variants and then on independent noise."""
    effects = draw_effects(model, rng)
    noise = correlation_root(model, model.noise_correlation, "noise_correlation")
    genetic = np.hstack([effects, 0 * noise])
    values = np.hstack([0 * effects, noise])
    mix(model, genetic, values, effects, 1e-9)
    return np.asarray(values / np.sqrt(values.shape[1]))


def _best_proxy(target: Floats, inputs: Floats, masks: Masks) -> LinearProxy:
    """From loadings. A person's proxy is the mean of the regressions on `MASK_DRAWS` masks."""
    covariance = inputs @ inputs.T
    visible = masks.visible
    systems = covariance * (visible[:, :, None] & visible[:, None, :])
    systems += RIDGE * np.eye(len(inputs))
    weights = np.linalg.solve(systems, (visible * (inputs @ target))[:, :, None])[:, :, 0]
    mean = masks.shares @ weights
    loadings = mean @ inputs
    deviations = weights - mean
    products = deviations @ covariance
    between_masks = masks.shares @ np.vecdot(products, deviations)

    def variance(pairs: Pairs) -> float:
        # Averaging leaves the part that a person's masks have in common. It is estimated from a
        # sample, so where it is 0 it falls below by chance.
        common = max(pairs.shares @ np.vecdot(products[pairs.first], deviations[pairs.second]), 0)
        return float(loadings @ loadings + common + (between_masks - common) / MASK_DRAWS)

    return LinearProxy(loadings, variance(masks.labelled), variance(masks.unlabelled))


def _draw(
    model: Model, target: str, inputs: list[str], gaps: Gaps, masks: Masks, rng: np.random.Generator
) -> Draw:
    loadings = dict(zip(model.expanded(), _population(model, rng), strict=True))
    basis = np.array([loadings[name] for name in _covariates(model)])
    basis = basis.reshape(-1, len(loadings[target])).T
    measured = np.array([loadings[name] for name in [target, *inputs]])
    adjusted = measured - (basis @ np.linalg.lstsq(basis, measured.T)[0]).T
    proxy = _best_proxy(adjusted[0], adjusted[1:], masks)
    causal = loadings[target][: sum(model.variant_sets.values())] != 0
    return Draw(adjusted[0], proxy, causal, model.samples * gaps.scanned, gaps.labelled)


def _errors(draw: Draw, predictor: Predictor | None) -> dict[str, float]:
    """Each scan's SE^2 at a standardised null variant."""
    y = draw.target
    s = draw.proxy.loadings
    variants = slice(len(draw.causal))
    labelled = draw.share * draw.people

    def explained(effects: Floats, variance: float, people: float) -> float:
        return predictor.explained(effects, variance, people) if predictor else 0.0

    def left(effects: Floats, variance: float, people: float) -> float:
        return variance - explained(effects, variance, people) * float(effects @ effects)

    from_unlabelled = (1 - draw.share) * draw.proxy.unlabelled_variance
    proxy_variance = draw.share * draw.proxy.labelled_variance + from_unlabelled
    # The proxy's prediction is a variable whose covariances are those of these effects.
    of_proxy = explained(s[variants], proxy_variance, draw.people) * s[variants]
    predicted = float(of_proxy @ s[variants])
    shared = float(of_proxy @ y[variants])

    # The corrected scan adds the residual's effect in the labelled to the proxy's in everyone.
    slope = float(s @ y - shared) / (draw.proxy.labelled_variance - predicted + RIDGE)
    residual = y @ y - 2 * slope * (s @ y) + slope**2 * draw.proxy.labelled_variance
    helped = (shared - slope * predicted) ** 2 / (predicted + RIDGE)
    effects = (y - slope * s)[variants]
    effects = effects * np.sqrt(max(1 - helped / (effects @ effects + RIDGE), 0))
    corrected = left(effects, residual - helped, labelled) / labelled
    corrected += slope**2 * (proxy_variance - predicted) / draw.people

    filled = draw.share * (y @ y) + from_unlabelled
    filled -= (draw.share * shared + (1 - draw.share) * predicted) ** 2 / (predicted + RIDGE)
    observed = left(y[variants], y @ y, labelled) / labelled
    return {
        "observed": observed,
        "proxy": (proxy_variance - predicted) / draw.people,
        "filled": filled / draw.people,
        "corrected": min(corrected, observed),
    }


def _expectations(
    draw: Draw, predictor: Predictor | None, variants: int, alpha: float
) -> list[dict[str, object]]:
    y = draw.target
    s = draw.proxy.loadings
    causal = draw.causal
    labelled = draw.share * draw.people
    plain = _errors(draw, None)
    errors = _errors(draw, predictor) if predictor else plain
    effective = {x: labelled * errors["observed"] / errors[x] for x in ("observed", "corrected")}
    traits = {"observed": y, "proxy": s, "filled": draw.share * y + (1 - draw.share) * s}
    threshold = -NormalDist().inv_cdf(alpha / 2)
    rows: list[dict[str, object]] = []
    for name, error in errors.items():
        effects = traits.get(name, y)[: len(causal)]
        # A variant's own effect is not part of its error.
        unexplained = (error - effects**2 / effective.get(name, draw.people)).clip(1e-30)
        centre = np.abs(effects) / np.sqrt(unexplained)
        power = _upper_tail(threshold - centre) + _upper_tail(threshold + centre)
        true = power[causal].sum()
        false = power[~causal].sum() + alpha * (variants - len(causal))
        rows.append(
            {
                "ANALYSIS": name,
                "TPR": true / causal.sum() if causal.any() else None,
                # The FDR is 0 in a study without hits.
                "FDR": false / (true + false) * -math.expm1(-true - false),
                "TRUE_HITS": true,
                "FALSE_HITS": false,
                "EFFECTIVE_N": effective.get(name),
                "R2": float((s @ y) ** 2 / (draw.proxy.labelled_variance + RIDGE) / (y @ y)),
                "MODEL_GAIN": plain[name] / error if error > 0 else 1.0,
            }
        )
    return rows


def _upper_tail(z: Floats) -> Floats:
    half: Floats = 10.0 ** -_core.log10p(z).clip(max=300) / 2
    return np.where(z > 0, half, 1 - half)
