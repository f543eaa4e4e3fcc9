"""Settles each target's method, by trying one after another until one passes the check."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats
from veritrait.association.mixed import FULL
from veritrait.correction.analyses import Analyses, ScanPlan, Scans, plan_scans, scan_together
from veritrait.correction.balance import Balance
from veritrait.correction.checks import Check, as_reported, check, suggestive
from veritrait.correction.choice import MakeProxy, Method, methods
from veritrait.correction.estimator import Observed
from veritrait.correction.pieces import Pieces
from veritrait.correction.rescaled import Rescaled
from veritrait.correction.scanned import Scanned, fit_together
from veritrait.correction.target import Target
from veritrait.dataset.columns import unnamed
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.log import examples
from veritrait.runtime.record import Tallies
from veritrait.statistics.regression import residualise
from veritrait.statistics.spacing import stride
from veritrait.study.account import Account
from veritrait.study.population import Population

CHECKED_VARIANTS = 300_000
BRIEF = ["PLACE", "observed SE", *(f"corrected {x}" for x in ("BETA", "SE", "P", "LOG10P"))]
"""All that is kept of a trial that covers only a sample of the variants."""


def is_tried_whole(selection: Selection) -> bool:
    return len(selection) <= CHECKED_VARIANTS


def sampled(scanned: Scanned) -> Scanned:
    """With only the variants on which methods are tried."""
    if is_tried_whole(scanned.selection):
        return scanned
    step = stride(len(scanned.selection), CHECKED_VARIANTS)
    return replace(scanned, selection=scanned.selection.every(step))


@dataclass(frozen=True)
class Trial:
    method: Method
    plan: ScanPlan
    rows: pl.DataFrame
    """Those of `Scans`; of a sample of the variants, only the columns in `BRIEF`."""
    check: Check
    tallies: Tallies
    """Of the variants that it dropped and tested, if it covers all."""

    @property
    def precision(self) -> float:
        """The corrected scan's over the observed scan's: the median ratio of their SE^2."""
        ratios = pl.col("observed SE") / pl.col("corrected SE")
        return float(self.rows.select((ratios**2).median().fill_null(1)).item())

    def whole_scans(self) -> Scans:
        """If `is_tried_whole`, they need not be made again."""
        return as_reported(Scans(self.rows), self.plan.analyses.balance.leverage, self.precision)


class Search:
    """For the first method that passes the check and is at least as precise as the observed scan.

    Failing that it is the observed scan, unless that fails the check and a less precise one passed.
    """

    def __init__(
        self, target: Target, population: Population, make_proxy: MakeProxy, account: Account
    ) -> None:
        self.target = target
        self.population = population
        self.account = account
        self.best: Trial | None = None
        self._methods = methods(target, population.labellings, make_proxy)
        self._checks: list[tuple[Method, Check]] = []

    def propose(self) -> Method | None:
        """None once the search is over."""
        passed = self.best if self.best and self.best.check.passed else None
        if passed and (passed.method.is_observed or passed.precision >= 1):
            return None
        return next((x for x in self._methods if x.is_observed or not passed), None)

    def analyses(self, method: Method, pieces: Pieces | None) -> Analyses:
        target = self.target
        scanned = self.population.scanned
        values = target.column.values
        estimator = Rescaled(pieces, scanned) if pieces else Observed(values, scanned.basis)
        balance = Balance(values, method.proxy, scanned.basis, method.labelling, estimator)
        guesses = _on_scale_of(target, method.proxy) if method.outside else method.proxy
        filled = np.where(target.labelled, values, guesses)
        return Analyses(target.column, method.proxy, filled, balance, estimator)

    def consider(self, trial: Trial) -> None:
        self._checks.append((trial.method, trial.check))
        if not trial.check.passed:
            _note_failure(trial.method, trial.check)
        if self.best is None or _rank(trial) >= _rank(self.best):
            self.best = trial

    @property
    def chosen(self) -> Trial:
        assert self.best is not None
        return self.best

    @property
    def rejected(self) -> list[tuple[Method, Check]]:
        return [tried for tried in self._checks if tried[0] is not self.chosen.method]

    def note_choice(self) -> None:
        method = self.chosen.method
        if method.is_observed and any(outcome.passed for _, outcome in self.rejected):
            log.note(
                "Borrowing from the proxy would not sharpen the scan, so the observed one stands."
            )
        if drivers := examples(method.labelling.driver_names, 20):
            log.note(f"Being labelled depends on {drivers}, which can bias the observed scan.")


def _rank(trial: Trial) -> tuple[bool, bool]:
    return trial.check.passed, trial.method.is_observed and not trial.check.passed


type _Proposals = dict[Search, tuple[Method, Analyses]]


@dataclass(frozen=True)
class _Unchecked:
    plan: ScanPlan
    kept: list[pl.DataFrame]
    strong: list[pl.DataFrame]


def settle(searches: Sequence[Search]) -> None:
    """In rounds, each of which is one pass for all the targets that have a method left to try."""
    while searches:
        proposed = {}
        for search in searches:
            with search.account.opened():
                if method := search.propose():
                    proposed[search] = method
                else:
                    search.note_choice()
        by_people: dict[int, _Proposals] = defaultdict(dict)
        for search, pieces in _split(proposed).items():
            with search.account.opened():
                proposal = proposed[search], search.analyses(proposed[search], pieces)
                by_people[id(search.population.scanned)][search] = proposal
        for proposals in by_people.values():
            _try(proposals)
        searches = [x for group in by_people.values() for x in group if not x.account.failure]


def _split(proposed: dict[Search, Method]) -> dict[Search, Pieces | None]:
    """The whole-genome model is fitted before the split and after it, to all targets at once.

    A target that it cannot be fitted to fails again later, on its own account.
    """
    with suppress(InputError):
        fit_together(
            (search.population.scanned, trait, FULL)
            for search, method in proposed.items()
            for trait in (search.target.column, unnamed(method.proxy))
        )
    split = {}
    for search, method in proposed.items():
        with search.account.opened():
            split[search] = method.pieces(search.target, search.population.scanned)
    residuals = {search: pieces.to_model for search, pieces in split.items() if pieces}
    with suppress(InputError):
        fit_together(
            (search.population.scanned, unnamed(values), treatment)
            for search, (values, treatment) in residuals.items()
        )
    return split


def _try(proposals: _Proposals) -> None:
    first, *others = proposals
    if not others:
        with first.account.opened():
            _judge(proposals, *_scan(proposals))
        return
    try:
        scanned = _scan(proposals)
    except OSError, MemoryError, Warning:
        raise
    except Exception:
        # Only alone can the target at fault be told from the rest.
        for search, proposal in proposals.items():
            _try({search: proposal})
    else:
        _judge(proposals, *scanned)


def _scan(proposals: _Proposals) -> tuple[list[_Unchecked], Tallies]:
    scanned = next(iter(proposals)).population.scanned
    is_whole = is_tried_whole(scanned.selection)
    plans = plan_scans(scanned, [analyses for _, analyses in proposals.values()])
    results = [_Unchecked(plan, [], []) for plan in plans]
    with log.section() as said:
        for batch, _ in scan_together(sampled(scanned).selection, plans, counted=is_whole):
            for result, scans in zip(results, batch, strict=True):
                result.kept.append(scans.frame if is_whole else scans.frame[BRIEF])
                result.strong.append(suggestive(scans).frame)
    return results, said["tallies"]


def _judge(proposals: _Proposals, results: list[_Unchecked], tallies: Tallies) -> None:
    for (search, (method, _)), result in zip(proposals.items(), results, strict=True):
        with search.account.opened():
            sample = sampled(search.population.scanned)
            with log.quietly():
                outcome = check(
                    sample, result.plan.analyses.balance, Scans(pl.concat(result.strong))
                )
            search.consider(Trial(method, result.plan, pl.concat(result.kept), outcome, tallies))


def _note_failure(method: Method, outcome: Check) -> None:
    log.note(
        f"The method '{method.describe()}' failed the check of the labelled against the rest: "
        f"over {outcome.loci:,} loci, mean chi2 is {outcome.contrast_chi2:.2f} for effects on "
        f"the proxy and {outcome.imbalance_chi2:.2f} for frequencies."
    )


def _on_scale_of(target: Target, proxy: Floats) -> Floats:
    values = np.nan_to_num(target.column.values)
    line = np.column_stack([np.ones(len(proxy)), proxy - proxy.mean()])
    return values - residualise(values, line, 1.0 * target.labelled)
