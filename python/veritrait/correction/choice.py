"""The methods that a study may use, from the most powerful to the one that assumes least."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np

from veritrait.aliases import Flags, Floats
from veritrait.correction.combination import Combination, combinations
from veritrait.correction.labelling import Labelling, fit_labelling, gaps_are_telling
from veritrait.correction.pieces import Pieces
from veritrait.correction.scanned import Scanned
from veritrait.correction.target import Target
from veritrait.dataset.columns import Column

type MakeProxy = Callable[[list[Column], Flags], Floats]
"""From some inputs and the labelled to a proxy that has one form in them and in the rest."""


@dataclass(frozen=True)
class Method:
    inputs: Literal["all", "complete", "none"]
    """Which ones the proxy has. With "none", it is set aside."""
    labelling: Labelling
    proxy: Floats
    outside: tuple[str, ...] = ()
    """The proxies made elsewhere that are in it."""
    learnt: bool = True
    """Whether one that was learnt from the inputs is."""

    @property
    def is_observed(self) -> bool:
        return self.inputs == "none" and not self.labelling.drivers

    def describe(self) -> str:
        if self.is_observed:
            return "the observed scan"
        source = {"all": "the proxy", "complete": "a proxy of complete inputs", "none": "no proxy"}
        if self.outside:
            parts = [*self.outside, *["the learnt proxy"] * self.learnt]
            source["all"] = f"the proxy {' + '.join(parts)}"
        drivers = ", ".join(self.labelling.driver_names)
        return source[self.inputs] + (f", allowing for labelling by {drivers}" if drivers else "")

    def pieces(self, target: Target, scanned: Scanned) -> Pieces | None:
        """None for the observed scan, which takes the target whole."""
        if self.is_observed:
            return None
        if self.inputs == "none":
            return Pieces.of(replace(target, inputs=[]), 0 * self.proxy, scanned, self.labelling)
        if self.inputs == "complete":
            target = replace(target, inputs=target.complete_inputs)
        return Pieces.of(target, self.proxy, scanned, self.labelling)


class Labellings:
    """The traits of a panel are measured in the same people, and so share their labelling."""

    def __init__(self, strata: Floats) -> None:
        self.strata = strata
        """A basis of the covariates and any strong ancestry, which being labelled may depend on."""
        self._latest: tuple[Flags, Sequence[Column], Labelling, Labelling] | None = None

    def of(self, target: Target) -> tuple[Labelling, Labelling]:
        """Given the strata, and given all of its inputs too."""
        if self._latest:
            labelled, inputs, at_random, driven = self._latest
            has_same_inputs = [*map(id, inputs)] == [*map(id, target.inputs)]
            if has_same_inputs and np.array_equal(labelled, target.labelled):
                return at_random, driven
        at_random = Labelling.at_random(target.labelled, self.strata)
        driven = fit_labelling(at_random, self.strata, target.inputs)
        self._latest = target.labelled, target.inputs, at_random, driven
        return at_random, driven


def methods(target: Target, labellings: Labellings, make_proxy: MakeProxy) -> Iterator[Method]:
    """Each is worked out only if the one before fails.

    A column that means something else in the labelled looks like a driver, and is none: a proxy
    that was fitted to them, or an input whose gaps depend on its value in one group. So a driver
    that is in doubt is believed only after the methods without it have failed.
    """
    strata = labellings.strata
    at_random, by_inputs = labellings.of(target)
    complete = target.complete_inputs
    cautious = cache(lambda: fit_labelling(at_random, strata, complete))

    def borrowing_from(combination: Combination) -> Iterator[Method]:
        outside = combination.outside
        driven = fit_labelling(at_random, strata, target.inputs, outside) if outside else by_inputs
        in_doubt = gaps_are_telling(driven, target.inputs, target.labelled)
        method = _using(combination, driven)
        yield replace(method, labelling=cautious()) if in_doubt else method
        if outside:
            # Perhaps those with extreme predictions were the ones measured.
            by_proxy = fit_labelling(at_random, strata, outside)
            if by_proxy.drivers and not np.array_equal(by_proxy.chances, driven.chances):
                yield replace(method, labelling=by_proxy)
        elif 0 < len(complete) < len(target.inputs):
            yield Method("complete", cautious(), make_proxy(complete, target.labelled))
        if in_doubt:
            yield method

    learnt = make_proxy(target.inputs, target.labelled) if target.is_learnt else None
    offered = combinations(target, learnt, strata, at_random.share)
    whole = next(offered)
    for combination in chain([whole], offered):
        yield from borrowing_from(combination)
    set_aside = replace(_using(whole, at_random), inputs="none")
    yield set_aside
    if cautious().drivers:
        yield replace(set_aside, labelling=cautious())


def _using(combination: Combination, labelling: Labelling) -> Method:
    names = tuple(column.name for column in combination.outside)
    return Method("all", labelling, combination.proxy, names, combination.learnt)
