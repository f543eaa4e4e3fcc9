"""`impute`: fill a table's gaps, and say how well."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.dataset.columns import Columns
from veritrait.imputation.layout import device_named
from veritrait.imputation.recipe import Preset
from veritrait.imputation.source import Source, read_source, train
from veritrait.io.names import require
from veritrait.io.writers import table_writer, write_tsv
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources, load_torch

if TYPE_CHECKING:
    from veritrait.imputation.model import Model


@dataclass(frozen=True)
class Imputed:
    table: pl.DataFrame
    """The input's rows and columns. Binary columns are 0/1, with probabilities in the gaps."""
    quality: pl.DataFrame
    """A row for each column: TRAIT, TYPE, N_OBSERVED, N_IMPUTED, N_HELD_OUT; R2, AUROC and AUPR
    with 95% intervals (_LOW, _HIGH); VARIANCE_RATIO, N_EFFECTIVE and FLAG."""
    draws: pl.DataFrame | None
    """The IDs, and TRAIT.draw1, TRAIT.draw2, ... for each trait drawn."""
    losses: pl.DataFrame
    """STEP, TRAINING and VALIDATION; empty if the model was loaded."""


@command
def impute(
    table: TableLike,
    *,
    out: FilePath | None = None,
    draws: int = 0,
    draw_name: Names | None = None,
    model: FilePath | None = None,
    save_model: FilePath | None = None,
    preset: Preset = "default",
    effort: float = 1.0,
    columns: Columns = Columns(),
    executor: Executor | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Imputed:
    """Fills every gap by a blend of an autoencoder, Gaussians and trees. Observed values are kept.

    Args:
        table: People by traits. IDs, dates and free text are passed through.
        out: A file for the table, in the form that its name implies. `OUT.quality.tsv`,
            `OUT.json` and, with `draws`, `OUT.draws.tsv` go beside it.
        draws: Also make this many multiple imputations, each from a bootstrap fit plus noise.
        draw_name: The traits to draw; by default all that have gaps.
        model: Apply this saved model instead of training one.
        save_model: Save the model here, as safetensors.
        preset: `published` is AutoComplete's recipe.
        effort: Multiplies the length of training.
        executor: Trains each of the `draws` on its workers, with other random numbers than here.
    """
    resources = Resources.of(threads, progress)
    write = table_writer(out or "", verbatim=True)
    fitted = layouts = None
    if executor and (model is not None or not draws):
        raise InputError("--scheduler shares out the training of --draws, and there is none")
    if model is not None:
        load_torch()
        from veritrait.imputation.storage import load_model

        fitted, layouts = load_model(Path(model))
        log.read(Path(model))
        if draws and not (fitted.bootstrapped and draws == fitted.recipe.members):
            raise InputError(f"{model} was not fitted with --draws {draws}, so it cannot make them")
    if draw_name and not draws:
        raise InputError("--draw-name picks the columns for --draws; give that too")
    source = read_source(table, columns, layouts)
    to_draw = _to_draw(source, draw_name) if draws else []
    with Outputs(out) as outputs:
        # Staged first, so that a bad path does not wait for the training.
        if out is not None:
            table_file = outputs.stage(out, private=True)
            quality_file = outputs.stage(f"{out}.quality.tsv")
            draws_file = outputs.stage(f"{out}.draws.tsv", private=True) if draws else None
        model_file = None if save_model is None else outputs.stage(save_model, named=True)
        fitted = fitted or train(source, preset, draws, effort, device, seed, resources, executor)
        drawn = _draw(source, fitted, to_draw, device, seed, resources) if draws else None
        filled, quality = source.fill(fitted, device, seed, resources)
        schema = {"STEP": pl.Int64, "TRAINING": pl.Float64, "VALIDATION": pl.Float64}
        result = Imputed(filled, quality, drawn, pl.DataFrame(fitted.curve, schema, orient="row"))
        log.counts(cells_imputed=int(quality["N_IMPUTED"].sum()))
        if out is not None:
            write(result.table, table_file)
            write_tsv(quality.with_columns(pl.selectors.float().round(4)), quality_file)
            if draws_file and drawn is not None:
                write_tsv(drawn, draws_file, verbatim=True)
        if model_file:
            from veritrait.imputation import storage

            storage.save_model(fitted, source.layouts, model_file)
    return result


def _draw(
    source: Source, model: Model, columns: list[int], device: str, seed: int, resources: Resources
) -> pl.DataFrame:
    values = model.draw(source.matrix, columns, seed, device_named(device), resources.threads)
    drawn = [
        source.layouts[at].write(f"{source.layouts[at].name}.draw{number}", draw)
        for at, draws in zip(columns, values, strict=True)
        for number, draw in enumerate(draws, 1)
    ]
    return pl.DataFrame([source.untouched[name] for name in source.ids] + drawn)


def _to_draw(source: Source, patterns: Names | None) -> list[int]:
    names = [layout.name for layout in source.layouts]
    if patterns:
        return [names.index(name) for name in require(patterns, names, "--draw-name", "the table")]
    gaps = (np.isnan(column).mean() for column in source.matrix.T)
    return [at for at, share in enumerate(gaps) if 0 < share < 1]
