"""`Imputer`: `impute` as a scikit-learn transformer, without depending on scikit-learn."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats, TableLike
from veritrait.dataset.columns import Columns
from veritrait.imputation.recipe import Preset
from veritrait.imputation.source import read_source, train
from veritrait.runtime.command import command
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources, load_torch


@dataclass(kw_only=True, eq=False)
class Imputer:
    """Fills gaps as `impute` does, and has its settings.

    An array gives an array, and a data frame or a file a polars frame. After `fit`, `quality_`
    holds the quality table.
    """

    preset: Preset = "default"
    effort: float = 1.0
    columns: Columns = Columns()
    device: str = "auto"
    seed: int = 0
    threads: int | None = None

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learns from a table with gaps. `y` is ignored, as in scikit-learn."""
        self.fit_transform(X)
        return self

    @command
    def fit_transform(self, X: TableLike, y: object = None) -> Any:
        """Learns from a table, and returns it with its gaps filled."""
        resources = Resources.of(self.threads)
        source = read_source(X, self.columns, None)
        self.model_ = train(source, self.preset, 0, self.effort, self.device, self.seed, resources)
        self.layouts_ = source.layouts
        self.names_ = source.names
        filled, self.quality_ = source.fill(self.model_, self.device, self.seed, resources)
        # The held-out cells are people's data, and must not travel with a pickled estimator.
        self.model_.held_out.clear()
        return _like(X, filled)

    @command
    def transform(self, X: TableLike) -> Any:
        """Fills the gaps of another table with the same columns."""
        self._require_fitted()
        resources = Resources.of(self.threads)
        table = X
        if isinstance(X, np.ndarray):
            if X.shape[1:] != (len(self.names_),):
                raise InputError(
                    f"the array has the shape {X.shape}; the model needs {len(self.names_)} columns"
                )
            table = pl.DataFrame(X, self.names_, orient="row")
        source = read_source(table, self.columns, self.layouts_)
        return _like(X, source.fill(self.model_, self.device, self.seed, resources)[0])

    def save(self, path: FilePath) -> None:
        """Writes the file that `impute` takes as `model`."""
        from veritrait.imputation.storage import save_model

        self._require_fitted()
        with Outputs(None) as outputs:
            save_model(self.model_, self.layouts_, outputs.stage(path))

    @classmethod
    def load(cls, path: FilePath, **settings: Any) -> Self:
        """Opens a file that `save` or `impute --save-model` wrote."""
        load_torch()
        from veritrait.imputation.storage import load_model

        imputer = cls(**settings)
        imputer.model_, imputer.layouts_ = load_model(Path(path))
        imputer.names_ = [layout.name for layout in imputer.layouts_]
        return imputer

    @property
    def n_features_in_(self) -> int:
        return len(self.names_)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        if unknown := settings.keys() - self.get_params().keys():
            raise InputError(
                f"Imputer has no setting {unknown.pop()!r}; it has {', '.join(self.get_params())}"
            )
        vars(self).update(settings)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.asarray(self.names_ if input_features is None else input_features, object)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise InputError("this Imputer is not fitted; call fit or load first")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)


def _like(given: TableLike, frame: pl.DataFrame) -> pl.DataFrame | Floats:
    return frame.cast(pl.Float64).to_numpy() if isinstance(given, np.ndarray) else frame
