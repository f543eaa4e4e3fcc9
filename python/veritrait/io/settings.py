"""TOML files, checked against pydantic models."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.io.text import read_utf8


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_toml(
    source: FilePath, presets: Path, others: Sequence[str] = ()
) -> tuple[dict[str, Any], Path]:
    """A TOML file, or the preset of that name."""
    known = {path.stem: path for path in sorted(presets.glob("*.toml"))}
    path = known.get(os.fspath(source), Path(source))
    if not path.exists():
        raise InputError(f"{source} is neither a file nor one of {', '.join([*known, *others])}")
    return parse_toml(path), path


def parse_toml(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_utf8(Path(path)).decode())
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None


def validate[S: Section](kind: type[S], content: Mapping[str, Any], label: object) -> S:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:3])
        raise InputError(f"{label}: {'; '.join(problems)}") from None
