"""One table on its way through a model: what `impute` and `Imputer` have in common."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, get_args

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Floats, TableLike
from veritrait.dataset.columns import Columns, check_settings
from veritrait.dataset.person_table import PersonTable
from veritrait.imputation.layout import NOT_TRAITS, Layout, check_size, device_named, why_unusable
from veritrait.imputation.quality import quality_table
from veritrait.imputation.recipe import Preset, Recipe, plan
from veritrait.runtime import log
from veritrait.runtime.executors import results_of
from veritrait.runtime.log import examples
from veritrait.runtime.resources import Resources

if TYPE_CHECKING:
    from veritrait.imputation.model import Model

LEAST_ROWS = 20
MAX_DRAWS = 100
LOADED_CELLS = 200_000_000


@dataclass(frozen=True)
class Source:
    """A table as a matrix of the columns that are modelled, and the cells of those that are not."""

    names: list[str]
    ids: list[str]
    untouched: pl.DataFrame
    layouts: list[Layout]
    matrix: Floats

    def fill(
        self, model: Model, device: str, seed: int, resources: Resources
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The filled table and its quality. It fills `matrix` in place, to spare memory."""
        gaps = np.isnan(self.matrix)
        model.fill(self.matrix, device_named(device), resources.threads)
        columns = {
            each.name: each.write(each.name, self.matrix[:, at])
            for at, each in enumerate(self.layouts)
        }
        table = pl.DataFrame(
            [columns[name] if name in columns else self.untouched[name] for name in self.names]
        )
        return table, quality_table(self.layouts, self.matrix, gaps, model.held_out, seed)


def read_source(table: TableLike, settings: Columns, layouts: list[Layout] | None) -> Source:
    """With a model's `layouts`, reads its columns as it knows them."""
    people = PersonTable(table, "the table")
    check_settings(settings, people.names)
    if layouts is None:
        names = [name for name in people.names if name.lower() not in NOT_TRAITS]
    else:
        names = [each.name for each in layouts]
        if absent := [name for name in names if name not in people.names]:
            raise InputError(
                f"{people.label} lacks {len(absent)} of the model's columns, such as "
                f"{examples(absent)}; add them as empty columns to have them imputed"
            )
    check_size([0] * len(names))
    loaded = people.load([] if people.id_names else names[:1])
    matrix = np.empty((len(names), len(loaded.cells)))
    used: list[Layout] = []
    # A few columns at a time, so that the table is never in memory twice.
    size = max(LOADED_CELLS // max(len(loaded.cells), 1), 1)
    for at, name in enumerate(names):
        if at % size == 0:
            some = people.load(names[at : at + size])
        if layouts is not None:
            layout, matrix[len(used)] = layouts[at], layouts[at].read(some, settings)
        elif reason := why_unusable(column := some.column(name, settings)):
            log.note(f"{name} is left as it is: it is {reason}.")
            continue
        else:
            layout, matrix[len(used)] = Layout.of(column), column.values
        used.append(layout)
    if not used:
        raise InputError(f"{people.label} has no column of numbers or labels to impute")
    modelled = {each.name for each in used}
    others = [name for name in people.table.names if name not in modelled]
    untouched = (
        people.table.read(others, text=others).filter(loaded.present) if others else pl.DataFrame()
    )
    log.counts(rows=len(loaded.cells), columns=len(used))
    return Source(
        people.table.names, list(people.id_names.values()), untouched, used, matrix[: len(used)].T
    )


def train(
    source: Source,
    preset: Preset,
    draws: int,
    effort: float,
    device: str,
    seed: int,
    resources: Resources,
    executor: Executor | None = None,
) -> Model:
    rows, levels = len(source.matrix), [layout.count for layout in source.layouts]
    check_size(levels)
    if preset not in get_args(Preset):
        raise InputError(f"--preset {preset!r} is not one of {', '.join(get_args(Preset))}")
    if rows < LEAST_ROWS:
        raise InputError(
            f"the table has {rows} rows; learning to impute needs at least {LEAST_ROWS}"
        )
    if draws == 1 or not 0 <= draws <= MAX_DRAWS or not 0 < effort <= 1000:
        raise InputError(
            f"--draws must be 0 or from 2 to {MAX_DRAWS}, and --effort above 0 and at most 1000"
        )
    from veritrait.imputation.model import fit, join

    recipe = plan(preset, rows, len(levels), effort, draws)
    if executor:
        alone, threads = replace(recipe, members=1), log.record().arguments["threads"]
        fit_one = partial(_fit_member, source.matrix, levels, alone, device, seed, threads)
        tasks = [partial(fit_one, at) for at in range(draws)]
        return join(list(results_of(executor, tasks, resources.stage("Training", draws))))
    advance = resources.stage("Training", recipe.steps)
    chosen = device_named(device)
    log.results(device=chosen.type, recipe=recipe)
    return fit(
        source.matrix,
        levels,
        recipe,
        chosen,
        bootstrap=draws > 0,
        seed=seed,
        threads=resources.threads,
        advance=advance,
    )


def _fit_member(
    table: Floats,
    levels: list[int],
    recipe: Recipe,
    device: str,
    seed: int,
    threads: int | None,
    member: int,
) -> Model:
    """The device is chosen on the worker, which may have a GPU where the caller has none."""
    from veritrait.imputation.model import fit

    chosen = device_named(device)
    model = fit(
        table, levels, recipe, chosen, bootstrap=True, seed=seed, member=member, threads=threads
    )
    model.network.cpu()
    return model
