"""The leave-one-chromosome-out predictions of regenie's step 1."""

import os
from pathlib import Path

from veritrait.aliases import FilePath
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
