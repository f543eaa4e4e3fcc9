"""Names for the kinds of value that pass between the packages."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]
type Singles = NDArray[np.float32]
type Indices = NDArray[np.int64]

type FilePath = str | PathLike[str]
type TableLike = FilePath | pl.DataFrame | pd.DataFrame | NDArray[Any]
type Names = str | Sequence[str]
"""Column names or globs: a list, or one string with commas between them."""

type Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
