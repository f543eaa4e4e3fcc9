"""The first stage: settles every target's proxy, model and method, and stores what to scan."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import polars as pl

from veritrait.aliases import FilePath
from veritrait.association.groups import allowed_bytes, fixed_bytes
from veritrait.correction.scanned import Scanned
from veritrait.dataset.selection import Selection
from veritrait.runtime import log
from veritrait.runtime.destinations import STAGES
from veritrait.runtime.digests import digest
from veritrait.runtime.record import Record, describe
from veritrait.runtime.stages import Stages
from veritrait.study import budget
from veritrait.study.account import Account, require_survivor
from veritrait.study.fitted import Entry, FittedStudy, table_digests
from veritrait.study.group import fit_group
from veritrait.study.population import Ancestry
from veritrait.study.preparation import Prepared, Targets
from veritrait.study.protocol import Screen, apply_protocol
from veritrait.study.proxies import Learner
from veritrait.study.settings import Settings
from veritrait.study.trials import CHECKED_VARIANTS
from veritrait.study.validation import require_halves
from veritrait.whole_genome.model import WholeGenome
from veritrait.whole_genome.sizes import least_room

MOST_AT_ONCE = 32
"""Targets. More would be no quicker, and a kill loses the group that is under way."""


def fit(
    selection: Selection,
    genome: Selection,
    settings: Settings,
    out: FilePath,
    memory: float | None,
    check_names: Callable[[list[Prepared], list[str]], None],
) -> FittedStudy:
    """`check_names` gets the targets that can be studied, and the names of all, before training."""
    stages = Stages(Path(out, STAGES))
    with log.apart(Record()) as record:
        apply_protocol(selection)
        targets = Targets(selection, settings.phenotypes, settings.predictors)
        fitter = _Fitter(selection, genome, targets, settings, stages, memory)
        check_names([*fitter.prepared.values()], targets.names)
        entries = fitter.fit_all()
    study = FittedStudy(
        code=digest(),
        settings=settings.shared(),
        tables=table_digests(settings.tables()),
        genotypes=selection.fingerprint(),
        stamps=selection.fingerprint(stamps=True),
        screen=Screen.of(selection),
        covariates=max(len(prepared.covariates) for prepared in fitter.prepared.values()),
        failures=fitter.failures,
        entries=entries,
        said=record.said(),
        files=stages.used,
    )
    study.save(out)
    stages.remove_unused()
    return study


class _Fitter:
    def __init__(
        self,
        selection: Selection,
        genome: Selection,
        targets: Targets,
        settings: Settings,
        stages: Stages,
        memory: float | None,
    ) -> None:
        """Checks every target, so that no mistake waits for the training."""
        self._selection = selection
        self._genome = genome
        self._settings = settings
        self._stages = stages
        self._memory = memory
        self._accounts = {name: Account(name, len(targets.names) == 1) for name in targets.names}
        usable = []
        for name, account in self._accounts.items():
            with account.opened():
                prepared = targets.prepare(name, settings.rank_normalise, settings.seed)
                if settings.validate:
                    require_halves(prepared.target.column)
                usable.append(prepared)
        require_survivor(self.failures)
        how = settings.imputer, settings.seed, settings.device, stages, selection.resources
        self._learner = Learner(*how)
        self.prepared = {prepared.name: prepared for prepared in self._learner.share(usable)}
        cells = sum(column.values.size for column in targets.columns)
        self._held = budget.TORCH + budget.BYTES_PER_CELL * cells
        self._ancestry = lru_cache(1)(self._assess)
        self._key = None
        if settings.imputer is None:
            genotypes = [x.fingerprint(stamps=True) for x in (selection, genome)]
            self._key = digest(genotypes, targets.fingerprint(), settings.shared(), settings.device)

    @property
    def failures(self) -> dict[str, str | None]:
        return {name: account.failure for name, account in self._accounts.items()}

    def fit_all(self) -> dict[str, Entry]:
        groups = list(self._groups())
        advance = self._selection.resources.stage("Fitting the targets", len(self.prepared))
        advance(0)
        entries = {}
        for leader, names in groups:
            key = self._key and [self._key, names]
            table = self._stages.get("fitted targets", key, partial(self._fit, leader, names))
            for name, entry, failure in table.rows():
                if entry:
                    entries[name] = Entry(**json.loads(entry))
                elif not self._accounts[name].failure:
                    self._accounts[name].fail(failure)
            advance(len(names))
        require_survivor(self.failures)
        return entries

    def _groups(self) -> Iterator[tuple[str, list[str]]]:
        """Targets to fit together, after the first of all the targets that have their people."""
        selection = self._selection
        by_people = defaultdict(list)
        for name in sorted(self.prepared, key=self._learner.sharers):
            prepared = self.prepared[name]
            by_people[digest(prepared.among, prepared.covariates)].append(name)
        for names in by_people.values():
            leader = self.prepared[names[0]]
            covariates = len(leader.covariates)
            costs = dict.fromkeys(names, self._bytes_to_fit(leader))
            shared = self._held + int(self._model_room(leader))
            for fitting in budget.in_groups(costs, selection, covariates, shared, self._memory):
                for start in range(0, len(fitting), MOST_AT_ONCE):
                    yield names[0], fitting[start : start + MOST_AT_ONCE]

    def _assess(self, name: str) -> Ancestry:
        prepared = self.prepared[name]
        given = Scanned(self._selection, prepared.among, prepared.covariates)
        room = self._model_room(prepared) if self._memory else None
        genome = WholeGenome(
            self._selection, self._genome, prepared.among, self._memory, room, quick=True
        )
        return Ancestry(given, genome, self._settings.mixed, self._stages)

    def _bytes_to_fit(self, prepared: Prepared) -> int:
        rows = min(len(self._selection), CHECKED_VARIANTS)
        once = budget.bytes_to_fit(len(self._selection.people), len(prepared.covariates), rows)
        return once * (1 + self._settings.validate)

    def _model_room(self, prepared: Prepared) -> float:
        """The bytes of `--memory` that are set aside for the whole-genome model."""
        if self._memory is None or self._settings.mixed is False:
            return 0.0
        people = int(prepared.among.sum())
        covariates = len(prepared.covariates)
        least = least_room(people, covariates + 1, len(self._genome))
        useful = least + people * len(self._genome) / 2
        allowed = allowed_bytes(self._memory)
        # More than the least comes only from what one target leaves.
        taken = fixed_bytes(self._selection, covariates) + self._held + self._bytes_to_fit(prepared)
        return max(least, min(useful, allowed / 4, allowed - taken))

    def _fit(self, leader: str, names: list[str]) -> pl.DataFrame:
        """A row for each fit: its name, and its `Entry` or why it failed."""
        members = [(self.prepared[name], self._accounts[name]) for name in names]
        ancestry = self._ancestry(leader)
        entries = fit_group(members, ancestry, self._learner, self._settings.validate, self._stages)
        rows: list[tuple[str, str | None, str | None]]
        rows = [(name, json.dumps(describe(entry)), None) for name, entry in entries.items()]
        rows += [(name, None, self.failures[name]) for name in names if self.failures[name]]
        schema = dict.fromkeys(["NAME", "ENTRY", "FAILURE"], pl.String)
        return pl.DataFrame(rows, schema, orient="row")
