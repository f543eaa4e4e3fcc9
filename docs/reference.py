"""Writes reference.md from the parser and the docstrings. Usage: python docs/reference.py"""

import dataclasses
import inspect
import re
from argparse import Action
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import veritrait as vt
from veritrait.cli.commands import commands as subcommands
from veritrait.cli.parser import build

HEAD = """# Reference

`docs/reference.py` writes this page. Each command is a Python function of the same name, which takes paths, arrays or data frames, returns polars frames, and prints nothing. A flag `--covar-name` is the argument `covar_name`; a group of flags is one dataclass; `--scheduler` is `executor`.

Every command also takes `--quiet`, `--seed`, `--threads` and `--config FILE`, a [TOML file of flags](inputs.md#options-in-a-file).
"""  # noqa: E501
COMMON = {"quiet", "seed", "threads"}


def options(actions: list[Action]) -> list[str]:
    rows = [
        f"| `{', '.join(action.option_strings) or action.dest.upper()}` | "
        f"{'**Required.** ' * action.required}{action.help.replace('%%', '%')} |"
        for action in sorted(actions, key=lambda action: bool(action.option_strings))
        if action.dest not in COMMON
    ]
    return ["| Option | Meaning |", "|---|---|", *rows, ""]


def signature(function: Callable) -> str:
    """Without types, or the dataclasses' long defaults."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self":
            continue
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        default = parameter.default
        shown = "..." if dataclasses.is_dataclass(default) else repr(default)
        words.append(parameter.name + ("" if default is parameter.empty else f"={shown}"))
    return f"{function.__name__}({', '.join(words)})"


def call(name: str) -> list[str]:
    function = getattr(vt, name)
    return [f"`vt.{signature(function)}`", "", "```text", inspect.getdoc(function), "```", ""]


def members(kind: type) -> dict[str, str]:
    """The properties and methods that have a docstring. The others are not for users."""
    found = {}
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        if not name.startswith("_") and (is_property or is_method) and member.__doc__:
            heading = name if is_property else signature(getattr(kind, name))
            found[heading] = inspect.getdoc(member)
    return found


def fields(name: str) -> list[str]:
    """A class's attributes, each with the string that follows it in the source, and methods."""
    value = getattr(vt, name)
    notes = {}
    for kind in reversed([x for x in value.__mro__ if x.__module__.startswith("veritrait")]):
        pattern = r'(?m)^    (\w+): .*\n(?:    """([^"]*)""")?'
        notes |= dict(re.findall(pattern, inspect.getsource(kind)))
        in_init = r'(?m)^        self\.([a-z]\w*)\b.* = .*\n        """([^"]*)"""'
        notes |= dict(re.findall(in_init, inspect.getsource(kind))) | members(kind)
    for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else []:
        notes[field.name] = field.metadata.get("help", notes.get(field.name, ""))
    about = value.__doc__ if value.__doc__ and not value.__doc__.startswith(f"{name}(") else ""
    lines = [f"- `{key}`{': ' * bool(note)}{' '.join(note.split())}" for key, note in notes.items()]
    return [f"### `{name}`", "", *([inspect.cleandoc(about), ""] * bool(about)), *lines, ""]


def page() -> str:
    commands = {command.__name__: command for command in subcommands()}
    lines = [HEAD, "## Commands", ""]
    groups = {}
    for name, actions in build(subcommands(), commands)[1].items():
        shared = {title.split(" (")[0]: group for title, group in actions.items() if title}
        groups |= {title: group for title, group in shared.items() if title not in groups}
        links = ", ".join(f"[{title}](#{title.replace(' ', '-')})" for title in shared)
        about = commands[name].__doc__ + (f" It also takes: {links}." if links else "")
        lines += [f"### `{name}`", "", about, "", *options(actions[""]), *call(name)]
    lines += ["## Groups of options", ""]
    for title, group in groups.items():
        lines += [f"### {title.capitalize()}", "", *options(group)]
    others = sorted({*vt.__all__} - {*commands, "InputError"})
    lines += ["## Other functions", ""]
    lines += [line for name in others if name.islower() for line in call(name)]
    lines += ["## Classes", ""]
    lines += [line for name in others if not name.islower() for line in fields(name)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
