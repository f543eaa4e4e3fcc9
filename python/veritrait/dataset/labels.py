"""Which of two labels is the case, and which labels are one spelt in two ways."""

from collections.abc import Collection
from itertools import product

import polars as pl

from veritrait._core import InputError
from veritrait.runtime.log import examples

CONTROLS = ["control", "ctrl", "unaffected", "not affected", "non-case", "noncase", "healthy"]
CASES = ["case", "affected", "patient", "diseased", "disease"]
CONTROL_AND_CASE = [
    *product(CONTROLS, CASES),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("absent", "present"),
]


def folded(label: str) -> str:
    """In lower case, and singular if it names cases or controls."""
    singular = label.lower().removesuffix("s")
    return singular if singular in CONTROLS + CASES else label.lower()


def known_pair(labels: Collection[str]) -> tuple[str, str] | None:
    """The control's and the case's label, if the `folded` labels are among a known pair."""
    if set(labels) == {"f"}:  # A cohort of women.
        return None
    return next((pair for pair in CONTROL_AND_CASE if set(labels) <= set(pair)), None)


def check_spellings(name: str, levels: pl.Series) -> None:
    """Urban and urban are probably one label, but Aa and AA are not, so the user must say."""
    plain = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".\0")
    if plain.is_duplicated().any():
        alike = levels.filter(plain == plain.filter(plain.is_duplicated())[0])
        raise InputError(
            f"{name!r} has the labels {examples(alike)}, which look like one; spell them alike, "
            f"or pass --categorical '{name}' if they differ"
        )
