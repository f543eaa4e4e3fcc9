"""A proxy for the target that is the same function of the inputs in everyone.

Two things would give a variant different effects on the proxy in the labelled and the unlabelled,
and so bias the corrected scan: predicting people with a model that saw their target, and giving
the labelled inputs that the unlabelled lack. Cross-fitting prevents the first, and sharing masks
between the groups prevents the second.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from veritrait._core import InputError
from veritrait.aliases import Flags, Floats, Indices
from veritrait.dataset.columns import Column
from veritrait.imputation.layout import as_matrix, device_named
from veritrait.imputation.recipe import plan
from veritrait.runtime.resources import Resources

FOLDS = 5
MASK_DRAWS = 16

type Predictor = Callable[[int, Indices, Flags], Floats]
"""From a fold, some of its rows and their visible cells to the predicted target."""


class ImputerLike(Protocol):
    """Any imputer in scikit-learn's style: arrays of rows by columns, with NaN for gaps."""

    def fit(self, table: Floats, /) -> object: ...

    def transform(self, table: Floats, /) -> Floats: ...


def deal_folds(labelled: Flags, seed: int) -> Indices:
    """Dealt out in turn, so that every fold has its share of both groups."""
    order = np.random.default_rng(seed).random(len(labelled))
    folds = np.empty(len(labelled), np.int64)
    folds[np.lexsort((order, labelled))] = np.arange(len(labelled)) % FOLDS
    return folds


def cross_fit(
    inputs: Sequence[Column],
    target: Column,
    scanned: Flags,
    labelled: Flags,
    imputer: ImputerLike | None,
    seed: int,
    device: str,
    resources: Resources,
) -> Floats:
    """Predicts each scanned row with a model that never saw its fold; NaN for the other rows.

    The `labelled` share their gaps with the rest. Anyone who has the target trains the model.
    """
    table, levels = as_matrix([target, *inputs])
    rng = np.random.default_rng([seed, 3])
    observed = ~np.isnan(table)
    folds = deal_folds(observed[:, 0], seed)
    if imputer is None:
        predict = _fit_autoencoders(table, levels, folds, seed, device, resources)
    else:
        predict = _fit_copies(imputer, table, folds)

    observed[:, 0] = False
    groups = [np.flatnonzero(scanned & ~labelled), np.flatnonzero(scanned & labelled)]
    groups = [group if len(group) else np.flatnonzero(scanned) for group in groups]
    proxy = np.where(scanned, 0.0, np.nan)
    advance = resources.stage("Predicting", FOLDS * MASK_DRAWS)
    for fold in range(FOLDS):
        rows = np.flatnonzero(scanned & (folds == fold))
        known = observed[rows]
        unmasked = predict(fold, rows, known)
        for _ in range(MASK_DRAWS):
            others = np.where(labelled[rows], *(rng.choice(group, len(rows)) for group in groups))
            visible = known & observed[others]
            changed = (visible != known).any(axis=1)
            drawn = unmasked.copy()
            if changed.any():
                drawn[changed] = predict(fold, rows[changed], visible[changed])
            proxy[rows] += drawn / MASK_DRAWS
            advance(1)
    return proxy


def _fit_autoencoders(
    table: Floats, levels: list[int], folds: Indices, seed: int, name: str, resources: Resources
) -> Predictor:
    device = device_named(name)
    import torch

    from veritrait.imputation.devices import isolated
    from veritrait.imputation.encoding import Encoding
    from veritrait.imputation.training import Trainer

    labelled = ~np.isnan(table[:, 0])
    size = min(2 * int(labelled.sum()), len(table))
    recipe = replace(plan("default", size, table.shape[1], 0.5), members=FOLDS)
    rng = np.random.default_rng([seed, 1])

    def training_rows(fold: int) -> torch.Tensor:
        """At least half are labelled; the rest teach the network about the inputs."""
        known = np.flatnonzero((folds != fold) & labelled)
        others = rng.permutation(np.flatnonzero((folds != fold) & ~labelled))
        repeated = np.tile(known, min(max(len(others) // len(known), 1), 8))
        return torch.from_numpy(np.append(repeated, others[: len(repeated)]))

    with isolated(device, seed, resources.threads):
        encoding = Encoding.fit(table, levels)
        trainer = Trainer(encoding, encoding.encode(table, device), recipe, focus=0)
        trainer.use_rows([training_rows(fold) for fold in range(FOLDS)])
        trainer.train(recipe.steps, resources.stage("Training", recipe.steps))
    networks = [trainer.network.member(fold) for fold in range(FOLDS)]

    def predict(fold: int, rows: Indices, visible: Flags) -> Floats:
        with isolated(device, seed, resources.threads):
            outputs = networks[fold].predict(
                trainer.data, torch.from_numpy(rows), torch.from_numpy(visible), slice(1)
            )
        return encoding.decode(outputs, slice(1))[0, :, 0].numpy()

    return predict


def _fit_copies(imputer: ImputerLike, table: Floats, folds: Indices) -> Predictor:
    fitted = [copy.deepcopy(imputer) for _ in range(FOLDS)]
    for fold in range(FOLDS):
        fitted[fold].fit(table[folds != fold])

    def predict(fold: int, rows: Indices, visible: Flags) -> Floats:
        if not len(rows):
            return np.empty(0)
        filled = np.asarray(fitted[fold].transform(np.where(visible, table[rows], np.nan)), float)
        if filled.ndim != 2 or len(filled) != len(rows) or not np.isfinite(filled[:, 0]).all():
            raise InputError(
                "the imputer's transform must return its rows with the first column filled"
            )
        return filled[:, 0]

    return predict
