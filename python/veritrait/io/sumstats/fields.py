"""`--field`: the user's names for columns, shared between a command's files."""

from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Self

from veritrait._core import InputError
from veritrait.io.tables import Table


class Fields:
    """Each name applies to the files that have such a column, or as FILE:ROLE to one file.

    A name may be several, with commas between them. An empty one leaves the role unread.
    With `shared`, leaving the `with` block checks that each name was found in some file.
    """

    def __init__(self, given: Mapping[str, str] | None, *, shared: bool = False) -> None:
        self._given = dict(given or {})
        self._shared = shared
        self._unused = {(key, name) for key, text in self._given.items() for name in _split(text)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self._check_used("no file that it applies to has a")

    def headings(self) -> set[str]:
        return {name for text in self._given.values() for name in [text, *_split(text)]}

    def of(self, table: Table, roles: Collection[str]) -> dict[str, str]:
        """For each role that was named, this table's column."""
        path = table.label.casefold()
        named = {}
        for key in sorted(self._given, key=len):
            file, _, role = key.rpartition(":")
            if role not in roles:
                raise InputError(f"--field: {role!r} is not one of {', '.join(roles)}")
            text = self._given[key]
            found = [name for name in [text, *_split(text)] if name in table.names or not text]
            if found and file.casefold() in ("", path, PurePath(path).name):
                named[role] = found[0]
                self._unused -= {(key, name) for name in _split(found[0])}
        if not self._shared:
            self._check_used(f"{table.label} has no")
        return named

    def check_reversal(self, table: Table, named: Mapping[str, str], other: str | None) -> None:
        """A name meant for another file must not turn round a known program's effects."""
        if self._shared and other and other == named.get("A1") == self._given.get("A1"):
            raise InputError(
                f"--field A1={other} would reverse the effects of {table.label}; "
                f"say which file it is for, as in --field FILE:A1={other}"
            )

    def _check_used(self, lack: str) -> None:
        for key, name in sorted(self._unused):
            raise InputError(f"--field {key}: {lack} column {name!r}")


def _split(text: str) -> list[str]:
    return [name for name in text.split(",") if name]
