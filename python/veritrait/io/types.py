"""Names for the kinds of value that pass between the packages."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import polars as pl
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]

FilePath: TypeAlias = str | PathLike[str]
TableLike: TypeAlias = Union[FilePath, pl.DataFrame, "pd.DataFrame", NDArray[Any]]
Names: TypeAlias = str | Sequence[str]
"""Column names or globs: a list, or one string with commas between them."""

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
