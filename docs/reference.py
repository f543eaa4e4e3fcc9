"""Writes reference.md from the parser and the docstrings. Usage: python docs/reference.py"""

import dataclasses
import inspect
import re
from argparse import Action
from pathlib import Path

import veritrait as vt
from veritrait.cli.commands import COMMANDS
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


def call(name: str) -> list[str]:
    """The signature without types or the dataclasses' long defaults, and the docstring."""
    function = getattr(vt, name)
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        default = parameter.default
        shown = "..." if dataclasses.is_dataclass(default) else repr(default)
        words.append(parameter.name + ("" if default is parameter.empty else f"={shown}"))
    return [f"`vt.{name}({', '.join(words)})`", "", "```text", inspect.getdoc(function), "```", ""]


def fields(name: str) -> list[str]:
    """A class's attributes, each with the string that follows it in the source."""
    value = getattr(vt, name)
    notes = {}
    for kind in reversed([x for x in value.__mro__ if x.__module__.startswith("veritrait")]):
        pattern = r'(?m)^    (\w+): .*\n(?:    """([^"]*)""")?'
        notes |= dict(re.findall(pattern, inspect.getsource(kind)))
    about = value.__doc__ if value.__doc__ and not value.__doc__.startswith(f"{name}(") else ""
    lines = [f"- `{key}`{': ' * bool(note)}{' '.join(note.split())}" for key, note in notes.items()]
    return [f"### `{name}`", "", *([inspect.cleandoc(about), ""] * bool(about)), *lines, ""]


def page() -> str:
    commands = {command.__name__: command for command in COMMANDS}
    lines = [HEAD, "## Commands", ""]
    groups = {}
    for name, actions in build(COMMANDS, commands)[1].items():
        shared = {title.split(" (")[0]: group for title, group in actions.items() if title}
        groups |= {title: group for title, group in shared.items() if title not in groups}
        links = ", ".join(f"[{title}](#{title})" for title in shared)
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
