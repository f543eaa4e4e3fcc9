"""`--config`: a TOML file in place of flags."""

from argparse import Action
from collections.abc import Iterable, Sequence

from veritrait._core import InputError
from veritrait.io.settings import parse_toml


def as_words(path: str, options: Iterable[Action], given: Sequence[str]) -> list[str]:
    """The flags that the file stands for, but for those `given` on the command line."""
    actions = {flag: action for action in options for flag in action.option_strings}
    typed = {actions[flag].dest for word in given if (flag := word.partition("=")[0]) in actions}
    words = []
    for key, value in parse_toml(path).items():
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
