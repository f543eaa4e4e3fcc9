"""Lists of column names, as users give them."""

import difflib
import fnmatch
import re
from collections.abc import Sequence

from veritrait._core import InputError
from veritrait.aliases import Names
from veritrait.runtime.log import examples

FIELD = r"(?:participant\.)?(?:p|f\.|[Xx])?(\d+)(?:(?:_[ia]\d+)+|[-._]\d+[._]\d+)?"


def as_list(names: Names | int | None) -> list[str]:
    items = str(names).split(",") if isinstance(names, str | int) else names or ()
    return [text for item in items if (text := str(item).strip())]


def matching(patterns: Names | None, names: Sequence[str]) -> list[str]:
    """The names that the patterns pick, in the patterns' order.

    A pattern is a name, or else a glob, or else a range of columns such as PLINK's PC1-PC10.
    """
    if isinstance(patterns, str) and patterns in names:
        return [patterns]
    places = {name: at for at, name in enumerate(names)}

    def picked(pattern: str) -> Sequence[str]:
        if pattern in places:
            return [pattern]
        first, _, last = pattern.partition("-")
        is_range = first in places and last in places
        globbed = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        return globbed or (names[places[first] : places[last] + 1] if is_range else [])

    return list(dict.fromkeys(name for pattern in as_list(patterns) for name in picked(pattern)))


def require(patterns: Names | None, names: Sequence[str], flag: str, label: str) -> list[str]:
    """Like `matching`, but a pattern that picks nothing is an error."""
    whole = isinstance(patterns, str) and patterns in names
    for pattern in [] if whole else as_list(patterns):
        if not matching([pattern], names):
            close = difflib.get_close_matches(pattern, names, cutoff=0.5) or names
            hint = f"; its columns include {examples(close, 8)}" if names else ""
            raise InputError(f"{flag}: {label} has no column {pattern!r}{hint}")
    return matching(patterns, names)


def field_of(name: str) -> str:
    """A UK Biobank column's field, without its instance and array index; otherwise the name."""
    match = re.fullmatch(FIELD, name)
    return match[1] if match else name
