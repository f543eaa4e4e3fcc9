"""The leave-one-chromosome-out predictions of regenie's step 1."""

import os
from pathlib import Path

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats
from veritrait.io.chromosomes import ChromosomeSet, spellings
from veritrait.io.text import read_utf8


def loco_files(listing: FilePath) -> dict[str, Path]:
    """Each trait's file in regenie's `_pred.list`."""
    paths = {}
    for line in read_utf8(Path(listing)).decode().splitlines():
        if len(words := line.split(maxsplit=1)) == 2:
            # regenie writes absolute paths, which break when its folder is moved.
            path = Path(words[1].strip())
            moved = Path(listing).with_name(path.name)
            paths[words[0]] = path if os.access(path, os.F_OK) else moved
    return paths


def read_loco(path: Path, chr_set: ChromosomeSet | None) -> tuple[pl.DataFrame, dict[str, Floats]]:
    """The people, with FID_IID as their IID, and each chromosome's predictions."""
    rows = [line.split() for line in read_utf8(path).decode().splitlines() if line.strip()]
    header, *lines = rows or [[""]]
    if header[0] != "FID_IID" or not lines or any(len(line) != len(header) for line in lines):
        raise InputError(f"{path}: not a whole .loco file, with a column for each FID_IID")
    # Unless regenie was told of more autosomes, its X is 23.
    species = None if chr_set and chr_set.autosomes and chr_set.autosomes < 23 else chr_set
    names = spellings([line[0] for line in lines], species)
    predictions = {}
    for name, *cells in lines:
        text = pl.Series(cells)
        values = text.cast(pl.Float64, strict=False)
        if len(bad := text.filter(~values.is_finite().fill_null(False) & (text != "NA"))):
            raise InputError(f"{path}, chromosome {name}: {bad[0]!r} is not a number")
        predictions[names[name]] = values.to_numpy()
    return pl.DataFrame({"IID": header[1:]}), predictions
