"""Offsets from the leave-one-chromosome-out predictions of regenie's step 1."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats
from veritrait.association.design import Adjusted, Design
from veritrait.dataset.columns import Column, Kind
from veritrait.dataset.person_table import take
from veritrait.dataset.phenotypes import analysed
from veritrait.dataset.samples import locate
from veritrait.dataset.selection import Selection
from veritrait.io.chromosomes import spellings
from veritrait.io.loco import loco_files
from veritrait.io.text import read_utf8
from veritrait.runtime import log
from veritrait.runtime.log import examples
from veritrait.statistics.regression import basis, residualise


def with_predictions(selection: Selection, design: Design, listing: FilePath) -> Design:
    """Offsets each trait by the leave-one-chromosome-out predictions of regenie's step 1."""
    paths = loco_files(listing)
    if absent := [trait.name for trait in design.traits if trait.name not in paths]:
        raise InputError(
            f"{os.fspath(listing)} has no predictions for {examples(absent)}; it lists "
            f"{examples(paths) or 'none'}. Give regenie's _pred.list, and narrow --pheno-name"
        )
    log.read(Path(listing), *(paths[trait.name] for trait in design.traits))
    among, traits, adjusters = analysed(selection, design.covariates), [], []
    for trait in design.traits:
        offsets = _read_loco(paths[trait.name], selection.people)
        known = among & ~np.isnan(trait.values)
        has = known & ~np.isnan(sum(offsets.values()))
        if not has.any():
            raise InputError(f"{paths[trait.name]}: no sample with {trait.name} has a prediction")
        if lost := int((known & ~has).sum()):
            log.note(f"{trait.name}: {lost:,} samples have no prediction, and are left out.")
        traits.append(replace(trait, values=np.where(has, trait.values, np.nan)))
        # regenie predicts a quantitative trait's residual, scaled to a variance of 1.
        covariates = basis(design.covariates.values(), has)
        residuals = residualise(trait.values[has], covariates)
        scale = float(np.linalg.norm(residuals) / np.sqrt(max(has.sum() - covariates.shape[1], 1)))
        adjusters.append(partial(_offset, traits[-1], offsets, scale, paths[trait.name]))
    return Design(traits, design.covariates, adjusters)


def _offset(
    trait: Column, offsets: dict[str, Floats], scale: float, path: Path, chromosome: str
) -> Adjusted:
    # regenie counts every sex chromosome as its last.
    own = offsets.get("X" if chromosome in ("Y", "XY") else chromosome)
    if own is None:
        raise InputError(f"{path} has no row for chromosome {chromosome}; leave it out with --chr")
    if trait.kind == Kind.BINARY:
        return Adjusted(trait.values, binary=True, offsets=own)
    return Adjusted(trait.values - scale * own)


def _read_loco(path: Path, people: pl.DataFrame) -> dict[str, Floats]:
    """A header of FID_IID, then a row for each chromosome."""
    header, *lines = filter(None, map(str.split, read_utf8(path).decode().splitlines() or ["?"]))
    if header[0] != "FID_IID" or not lines or any(len(line) != len(header) for line in lines):
        raise InputError(f"{path}: not a whole .loco file, with a column for each FID_IID")
    ids = pl.DataFrame({"IID": header[1:]})
    rows = locate(people, ids, str(path))
    if "FID" not in people.columns and (rows < 0).all():
        for family in (pl.col("IID"), pl.lit("0")):
            rows = np.maximum(rows, locate(people.with_columns(FID=family), ids, str(path)))
    names, offsets = spellings([line[0] for line in lines]), {}
    for name, *cells in lines:
        text = pl.Series(cells)
        values = text.cast(pl.Float64, strict=False)
        if len(bad := text.filter(~values.is_finite().fill_null(False) & (text != "NA"))):
            raise InputError(f"{path}, chromosome {name}: {bad[0]!r} is not a number")
        offsets[names[name]] = take(values.to_numpy(), rows)
    return offsets
