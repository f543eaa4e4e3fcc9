"""The column models behind a proxy: one for each fold."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from veritrait.aliases import Flags, Floats, Indices
from veritrait.imputation.features import Cells, Inputs
from veritrait.imputation.lessons import Lesson, learn
from veritrait.imputation.recipe import MOST_TREES
from veritrait.statistics.spacing import thinned

MOST_CHECKS = 3000


@dataclass(frozen=True)
class Check:
    """How one fold's model did on rows of the other folds that it had not yet learnt from."""

    cells: Cells
    actual: Floats
    predicted: Floats


class ColumnProxy:
    def __init__(
        self,
        inputs: Inputs,
        target: Floats,
        is_binary: bool,
        allowed: Flags,
        is_check: Flags,
        donors: Indices,
        seed: int,
        threads: int,
    ) -> None:
        """`allowed` marks, for each fold, the rows that its model may learn from."""
        rng = np.random.default_rng([seed, 4])
        lessons = []
        for known in allowed & ~np.isnan(target):
            held = thinned(np.flatnonzero(known & is_check), MOST_CHECKS)
            lesson = Lesson(
                target,
                is_binary,
                donors,
                training=np.flatnonzero(known & ~is_check),
                checks=Cells(held, rng.choice(donors, len(held))),
                final=np.flatnonzero(known),
                seed=int(rng.integers(2**63)),
            )
            lessons.append(lesson)
        learnt = learn(inputs, lessons, MOST_TREES, threads, lambda _: None)
        self._inputs = inputs
        self._threads = threads
        self._models = [model for model, _ in learnt]
        self.checks = [
            Check(lesson.checks, target[lesson.checks.rows].clip(*model.summary[2:]), predicted)
            for lesson, (model, predicted) in zip(lessons, learnt, strict=True)
        ]

    def predict(self, needed: Flags, draws: list[Indices]) -> Floats:
        """The mean over `draws` of each row's donor. `needed` marks each fold's rows."""
        donors = np.array(draws)
        packed = np.packbits(self._inputs.observed, axis=1)
        proxy = np.full(needed.shape[1], np.nan)

        def predict_fold(fold: int) -> None:
            predict = self._models[fold].predictor(self._inputs)
            rows = np.flatnonzero(needed[fold])
            cells = packed[rows]
            unmasked = predict(Cells(rows, rows))
            changes = np.zeros(len(rows))
            for drawn in donors[:, rows]:
                # Most donors hide nothing.
                hit = np.flatnonzero((cells & ~packed.take(drawn, 0)).any(axis=1))
                changes[hit] += predict(Cells(rows[hit], drawn[hit])) - unmasked[hit]
            proxy[rows] = unmasked + changes / len(donors)

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(predict_fold, range(len(needed))))
        return proxy
