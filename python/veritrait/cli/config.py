"""`--config`: a TOML file in place of flags. It is read before polars is imported."""

import re
from argparse import Action, ArgumentParser
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from veritrait._core import InputError


def value_of(flag: str, words: Sequence[str]) -> str | None:
    """One option, before it is known which others there are."""
    finder = ArgumentParser("veritrait", add_help=False, allow_abbrev=False)
    finder.add_argument(flag, dest="value", nargs="?")
    value: str | None = finder.parse_known_args(words)[0].value
    return value


def threads_asked(words: Sequence[str]) -> int | None:
    """By flag or by file. Mistakes are left for the parser to explain."""
    threads = value_of("--threads", words)
    path = value_of("--config", words)
    # A pipe can be read only once.
    if threads is None and path and Path(path).is_file():
        with suppress(InputError, OSError):
            threads = str(_options_in(path).get("threads"))
    return int(threads) if threads and re.fullmatch(r"[0-9]{1,4}", threads) else None


def _options_in(path: str) -> dict[str, Any]:
    from veritrait.io.settings import parse_toml

    return parse_toml(path)


def as_words(path: str, options: Iterable[Action], given: Sequence[str]) -> list[str]:
    """The flags that the file stands for, but for those `given` on the command line."""
    actions = {flag: action for action in options for flag in action.option_strings}
    typed = {actions[flag].dest for word in given if (flag := word.partition("=")[0]) in actions}
    words = []
    for key, value in _options_in(path).items():
        flag = f"--{key.replace('_', '-')}"
        if flag not in actions:
            command = f"veritrait {given[0]}"
            raise InputError(f"{path}: {key!r} is not an option of `{command}`; see its --help")
        action = actions[flag]
        items = value if isinstance(value, list) else [value]
        is_switch = action.nargs == 0
        if any(isinstance(x, dict | list) or isinstance(x, bool) != is_switch for x in items):
            wanted = "true or false" if is_switch else "text, a number or a list of them"
            raise InputError(f"{path}: {key} must be {wanted}")
        if action.dest in typed:
            continue
        if is_switch:
            words += [flag] if value else [x for x in action.option_strings if x != flag]
        elif action.nargs is None:
            words.append(f"{flag}={','.join(map(str, items))}")
        else:
            words += [f"{flag}={item}" for item in items]
    return words
