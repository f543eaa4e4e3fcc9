"""The traits of a saved model, to scan."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from veritrait import archive
from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, Names
from veritrait.association.design import Design
from veritrait.association.groups import (
    fixed_bytes,
    in_groups,
    model_names,
    spare_bytes,
)
from veritrait.association.saved_model import AGAIN, CONTENTS, KIND, VERSION, SavedModel
from veritrait.dataset.columns import Kind
from veritrait.dataset.phenotypes import Sheet
from veritrait.dataset.selection import Selection
from veritrait.io.names import require
from veritrait.runtime import log
from veritrait.runtime.digests import digest
from veritrait.runtime.log import examples
from veritrait.statistics.regression import rank_normal


class SavedGroups:
    """As `TraitGroups`, from a saved model. A `Sheet` picks traits, and must agree with it."""

    def __init__(
        self,
        selection: Selection,
        folder: FilePath,
        wanted: Sheet | Names | None,
        rank_normalise: bool,
        memory: float | None,
    ) -> None:
        self._folder = Path(folder)
        self._model: SavedModel = archive.load(self._path(CONTENTS), KIND, VERSION)
        if rank_normalise and not self._model.rank_normalised:
            raise InputError(
                f"the model in {os.fspath(folder)} was fitted without --rank-normalise"
            )
        self.selection = selection.renumbered(self._model.people, "--model")
        self._sheet = wanted if isinstance(wanted, Sheet) else None
        self._traits = self._model.traits.filter(pl.col("TRAIT").is_in(self._picked(wanted)))
        if self._sheet:
            self._rows = self._sheet.rows_of(self.selection)
            for name, values in self._sheet.covariates(self.selection).items():
                self._check(name, values, self._model.covariates.get(name), ranked=False)
        fixed = fixed_bytes(self.selection, len(self._model.covariates))
        budget = spare_bytes(memory, fixed, self._traits["BYTES"].to_numpy().max())
        self.names = [
            names
            for traits in self._traits.partition_by("FILE")
            for names in in_groups(dict(traits["TRAIT", "BYTES"].rows()), budget)
        ]
        # Every trait is checked now, so that none fails after hours of work on the others.
        self.measured = np.zeros(len(self.selection.people), bool)
        counts = [count for at in range(len(self.names)) for count in self._counts(self.design(at))]
        if lost := int((self._traits["N"].to_numpy() - counts).max()):
            log.note(f"Up to {lost:,} of the model's samples are not here, or are not kept.")
        self.summary = self._traits.select(
            "TRAIT", "BINARY", N=pl.Series(counts), MODEL=model_names(True)
        )
        h2 = self._traits.drop_nulls("H2")
        log.results(
            heritability=dict(h2["TRAIT", "H2"].rows()),
            heritability_se=dict(h2["TRAIT", "H2_SE"].rows()),
        )

    def design(self, group: int) -> Design:
        names = self.names[group]
        file = self._traits.filter(TRAIT=names[0])["FILE"].item()
        stored = archive.load(self._path(file), KIND, VERSION, ["", *names])
        if stored.pop("") != self._model.stamp:
            raise InputError(f"{self._folder / file} is of another model; {AGAIN}")
        traits, tests = zip(*stored.values(), strict=True)
        return Design([*traits], self._model.covariates, [*tests])

    def fingerprint(self, *, stamps: bool = False) -> str:
        return digest(self.selection.fingerprint(stamps=stamps), self._model.stamp, self._traits)

    def _path(self, name: str) -> Path:
        if not (path := self._folder / name).is_file():
            raise InputError(f"--model: {self._folder} lacks {name}; {AGAIN}")
        log.read(path)
        return path

    def _picked(self, wanted: Sheet | Names | None) -> list[str]:
        saved = self._model.traits["TRAIT"].to_list()
        if not isinstance(wanted, Sheet):
            return require(wanted, saved, "--pheno-name", "the model") or saved
        absent = [name for name in wanted.names if name not in saved]
        if len(absent) == len(wanted.names) or wanted.listed & set(absent):
            raise InputError(f"the model lacks {examples(absent)}; it has {examples(saved)}")
        if absent:
            log.note(f"The model lacks {examples(absent)}, so they are not scanned.")
        return wanted.names

    def _counts(self, design: Design) -> Iterable[int]:
        for trait in design.traits:
            if self._sheet:
                [given] = self._sheet.traits([trait.name], self._rows)
                ranked = self._model.rank_normalised and trait.kind != Kind.BINARY
                self._check(trait.name, given.values, trait.values, ranked=ranked)
            known = self.selection.kept & ~np.isnan(trait.values)
            self.measured |= known
            yield int(known.sum())

    def _check(self, name: str, given: Floats, saved: Floats | None, *, ranked: bool) -> None:
        if saved is not None:
            known = self.selection.kept & ~np.isnan(saved)
            first, second = (rank_normal(x[known]) if ranked else x[known] for x in (given, saved))
            if np.allclose(first, second, rtol=1e-6, atol=0):
                return
        raise InputError(
            f"{name!r} is not what the model in {self._folder} was fitted to. The model holds its "
            f"own traits and covariates, so leave the tables out; or {AGAIN}"
        )
