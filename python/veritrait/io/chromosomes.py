"""One spelling for each chromosome."""

import glob
import re

import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Names
from veritrait.io.names import as_list

NUMBERED = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
"""PLINK's numbers for the human chromosomes that are not autosomes."""
AUTOSOMAL = ~pl.col("CHR").is_in(list(NUMBERED.values()))
ALIASES = {"X": "X", "Y": "Y", "XY": "XY", "PAR1": "XY", "PAR2": "XY", "M": "MT", "MT": "MT"}


def bare(name: str) -> str:
    """`chr1`, `01` and `1` are all `1`. Unknown contigs keep their names."""
    short = name.upper().removeprefix("CHR").removesuffix(".0")
    return str(int(short)) if short.isdecimal() else ALIASES.get(short, name)


def spellings(names: list[str]) -> dict[str, str]:
    """The standard spelling of each name. Numbers past 26 mean another species, where 23 is 23."""
    plain = {name: bare(name) for name in names}
    human = not any(name.isdecimal() and int(name) > 26 for name in plain.values())
    return {name: NUMBERED.get(short, short) if human else short for name, short in plain.items()}


def standardise(column: pl.Series) -> pl.Series:
    names = spellings(column.drop_nulls().rle().struct.field("value").unique().to_list())
    changed = {name: standard for name, standard in names.items() if name != standard}
    return column.replace(changed) if changed else column


def parse_choice(choice: Names) -> set[str]:
    """The names that `--chr 1-3,X` may have in a file, standardised or not."""
    chosen = set()
    for item in as_list(choice):
        first, dash, last = map(bare, item.partition("-"))
        if dash and first.isdecimal() and last.isdecimal():
            if int(last) > 1000:
                raise InputError(f"--chr {item}: a range cannot go past 1000")
            chosen |= {str(number) for number in range(int(first), int(last) + 1)}
        else:
            chosen.add(bare(item))
    return chosen.union(
        *({number, name} for number, name in NUMBERED.items() if {number, name} & chosen)
    )


def sort_key(name: str) -> tuple[int, int, str]:
    named = list(NUMBERED.values())
    if name.isdecimal():
        return 0, int(name), ""
    return (1, named.index(name), "") if name in named else (2, 0, name)


def chromosomes_of(pattern: str) -> list[str]:
    """What `{chr}` stands for in the files that exist, or one empty name if it is not there."""
    if "{chr}" not in pattern:
        return [""]
    pieces = pattern.split("{chr}")
    name = r"((?i:(?:chr)?(?:\d+|X|Y|XY|MT?|PAR[12])))"
    shape = re.compile(name.join(map(re.escape, pieces)))
    paths = glob.glob("*".join(map(glob.escape, pieces)))  # noqa: PTH207
    found = {match[1] for path in paths if (match := shape.fullmatch(path))}
    return sorted(found, key=lambda name: sort_key(bare(name)))
