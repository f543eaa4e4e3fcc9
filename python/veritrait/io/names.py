"""Lists of column names, as users give them."""

import difflib
import fnmatch
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from veritrait._core import InputError
from veritrait.aliases import Names
from veritrait.runtime.log import examples

FIELD = r"(?:participant\.)?(?:p|f\.|x)?(\d+)(?:(?:_[ia]\d+)+|[-._]\d+[._]\d+)?"


def as_list(names: Names | int | None) -> list[str]:
    items = str(names).split(",") if isinstance(names, str | int) else names or ()
    return [text for item in items if (text := str(item).strip())]


class NameIndex:
    """A table's column names. It remembers what patterns pick, as every column asks again.

    A pattern is a name, or else a glob, or else a range of columns such as PLINK's PC1-PC10.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._places = {name: at for at, name in enumerate(names)}
        self._picked: dict[Hashable, dict[str, None]] = {}
        self._assigned: dict[Hashable, dict[str, list[str]]] = {}

    def patterns(self, given: Names | None) -> list[str]:
        """A name may hold commas."""
        return [given] if isinstance(given, str) and given in self._places else as_list(given)

    def pick(self, pattern: str) -> Sequence[str]:
        if pattern in self._places:
            return [pattern]
        if globbed := [name for name in self._names if fnmatch.fnmatchcase(name, pattern)]:
            return globbed
        first, _, last = pattern.partition("-")
        if first in self._places and last in self._places:
            return self._names[self._places[first] : self._places[last] + 1]
        return []

    def picked(self, patterns: Names | None) -> Collection[str]:
        """In the patterns' order."""
        if (key := _key(patterns)) not in self._picked:
            names = (name for pattern in self.patterns(patterns) for name in self.pick(pattern))
            self._picked[key] = dict.fromkeys(names)
        return self._picked[key]

    def values_for(self, name: str, assignments: Names) -> list[str]:
        """What a list of VALUE and PATTERN=VALUE gives to one column."""
        if (key := _key(assignments)) not in self._assigned:
            assigned = defaultdict(list)
            for pattern, _, value in (item.rpartition("=") for item in as_list(assignments)):
                for column in self.pick(pattern) if pattern else self._names:
                    assigned[column].append(value)
            self._assigned[key] = assigned
        return self._assigned[key].get(name, [])


def _key(patterns: Names | None) -> Hashable:
    return (
        tuple(patterns)
        if isinstance(patterns, Iterable) and type(patterns) is not str
        else patterns
    )


def matching(patterns: Names | None, names: Sequence[str]) -> list[str]:
    return list(NameIndex(names).picked(patterns))


def require(patterns: Names | None, names: Sequence[str], flag: str, label: str) -> list[str]:
    """Like `matching`, but a pattern that picks nothing is an error."""
    index = NameIndex(names)
    for pattern in index.patterns(patterns):
        if not index.pick(pattern):
            close = difflib.get_close_matches(pattern, names, cutoff=0.5) or names
            hint = f"; its columns include {examples(close, 8)}" if names else ""
            raise InputError(f"{flag}: {label} has no column {pattern!r}{hint}")
    return list(index.picked(patterns))


def field_of(name: str) -> str:
    """A UK Biobank column's field, without its instance and array index; otherwise the name."""
    match = re.fullmatch(FIELD, name, re.IGNORECASE)
    return match[1] if match else name
