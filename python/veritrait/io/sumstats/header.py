"""Finds headings, whatever their case and punctuation."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from veritrait.io.sumstats.dialects import DIALECTS, PLAIN, Dialect


@cache
def fold(heading: str) -> str:
    return re.sub(r"[^a-z0-9:*]", "", heading.lower())


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.folded = {fold(name): name for name in reversed(names)}

    def find(self, headings: str) -> str | None:
        """The first of these that it has."""
        for heading in map(fold, headings.split()):
            if heading in self.folded:
                return self.folded[heading]
            if "*" in heading:
                pattern = re.compile(heading.replace("*", ".+"))
                if matches := list(filter(pattern.fullmatch, self.folded)):
                    return self.folded[matches[-1]]
        return None

    def qualified(self, headings: str, qualifier: str) -> str | None:
        """The first of these that it has with `qualifier` after or before it."""
        return self.find(" ".join(f"{x}{qualifier} {qualifier}{x}" for x in headings.split()))

    def roles(self, headings: Mapping[str, str]) -> dict[str, str]:
        return {role: name for role, listed in headings.items() if (name := self.find(listed))}

    def dialect(self) -> Dialect:
        for dialect in DIALECTS:
            marked = (all(map(self.find, marks.split())) for marks in dialect.marks.split(","))
            if not dialect.row and any(marked):
                return dialect
        return PLAIN
