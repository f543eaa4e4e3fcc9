"""Fits some targets of the same people side by side, and stores them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from veritrait import archive
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.stages import Stages
from veritrait.study.account import Account
from veritrait.study.budget import bytes_to_scan
from veritrait.study.contributions import InputScans
from veritrait.study.findings import as_fitted
from veritrait.study.fitted import KIND, VERSION, Entry, Fitted, half_of
from veritrait.study.population import Ancestry
from veritrait.study.preparation import Prepared
from veritrait.study.proxies import Learner, Proxies
from veritrait.study.stored_scans import append_scans
from veritrait.study.trials import Search, is_tried_whole, settle
from veritrait.study.validation import halved


def fit_group(
    members: list[tuple[Prepared, Account]],
    ancestry: Ancestry,
    learner: Learner,
    validate: bool,
    stages: Stages,
) -> dict[str, Entry]:
    """A target that fails has no entry, and its account says why."""
    searches: dict[Search, Proxies] = {}
    for prepared, account in members:
        with account.opened():
            population = ancestry.population(prepared.target)
            proxies = Proxies(prepared, population.scanned, learner)
            searches[Search(prepared.target, population, proxies.make, account)] = proxies
    settle([*searches])
    halves = _halves(searches) if validate else {}
    fits = {}
    for search, fitted in _described(searches):
        fits[fitted.name] = search, fitted
        if half := halves.get(search):
            refitted = replace(fitted, plan=half.chosen.plan, precision=half.chosen.precision)
            fits[half_of(fitted.name)] = half, refitted
    ancestry.forget_fits()
    # They go in one file, as they share covariates, inputs and perhaps a kinship.
    targets = {name: fitted for name, (_, fitted) in fits.items()}
    save = partial(archive.save, targets, kind=KIND, version=VERSION)
    file = stages.keep("targets", "safetensors", save)
    return {name: _entry(search, file, stages) for name, (search, _) in fits.items()}


def _halves(searches: dict[Search, Proxies]) -> dict[Search, Search]:
    """Each target's proxy and method anew. The people and their model are kept."""
    halves = {}
    for search, proxies in searches.items():
        if not search.account.failure:
            half = replace(proxies, prepared=halved(proxies.prepared, proxies.learner.seed))
            target = half.prepared.target
            log.info(f"Validating with {target.labelled.sum():,} of the labelled.")
            account = Account(f"The validation of {search.account.name}", is_alone=False)
            halves[search] = Search(target, search.population, half.make, account)
    with log.quietly():
        settle([*halves.values()])
    return {search: other for search, other in halves.items() if not other.account.failure}


def _described(searches: dict[Search, Proxies]) -> Iterator[tuple[Search, Fitted]]:
    by_population = defaultdict(list)
    for search in searches:
        if not search.account.failure:
            by_population[id(search.population)].append(search)
    shared = log.record().said()
    for group in by_population.values():
        with log.quietly():
            inputs = InputScans(group)
        for search in group:
            with search.account.opened():
                fitted = as_fitted(search, searches[search], inputs, shared)
            if not search.account.failure:
                yield search, fitted


def _entry(search: Search, file: str, stages: Stages) -> Entry:
    chosen = search.chosen
    trial = None
    if is_tried_whole(search.population.scanned.selection):
        trial = stages.keep("trial", "rows", partial(append_scans, scans=chosen.whole_scans()))
    design = chosen.plan.design
    return Entry(file, digest(design.covariates), bytes_to_scan(design), trial, chosen.tallies)
