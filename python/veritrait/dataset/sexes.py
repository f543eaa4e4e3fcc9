"""`--update-sex`."""

from collections.abc import Callable

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.dataset.person_table import PersonTable
from veritrait.io.genotypes.part import sex_codes


def sex_updater(source: FilePath | None) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A function that gives a file's samples the sexes in a table."""
    if source is None:
        return lambda samples: samples
    table = PersonTable(source, "--update-sex", unnamed="SEX")
    table.require_ids()
    names = [name for name in table.names if name.lower() == "sex"]
    name = (names or table.pick("SEX", "--update-sex"))[0]
    loaded = table.load([name])
    cells = loaded.cells[name]
    if set(table.table.numbers(cells).drop_nulls().unique()) == {0, 1}:
        raise InputError(f"{table.label}: sex is coded 0/1; use 1 or M for male, 2 or F for female")
    sexes = sex_codes(cells).to_numpy()
    if not sexes.any():
        raise InputError(f"{table.label}: nobody has a sex; use 1 or M for male, 2 or F for female")

    def update(samples: pl.DataFrame) -> pl.DataFrame:
        rows = loaded.rows_of(samples)
        return samples.with_columns(SEX=np.where(rows < 0, samples["SEX"], sexes[rows]))

    return update
