"""`--config`: a TOML file in place of flags."""

import argparse
from collections.abc import Sequence

from veritrait._core import InputError
from veritrait.io.settings import parse_toml


def as_words(path: str, parser: argparse.ArgumentParser, given: Sequence[str]) -> list[str]:
    """The flags that the file stands for, but for those `given` on the command line."""
    actions, words = parser._option_string_actions, []
    typed = {actions[flag].dest for word in given if (flag := word.partition("=")[0]) in actions}
    for key, value in parse_toml(path).items():
        flag = f"--{key.replace('_', '-')}"
        if flag not in actions or flag in ("--config", "--help"):
            raise InputError(f"{path}: {key!r} is not an option of `{parser.prog}`; see its --help")
        action, items = actions[flag], value if isinstance(value, list) else [value]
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
