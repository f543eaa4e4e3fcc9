"""Writes reference.md from the parser and the docstrings. Usage: python docs/reference.py"""

import argparse
import dataclasses
import inspect
import re
from pathlib import Path

import veritrait as vt
from veritrait.cli.commands import COMMANDS
from veritrait.cli.parser import build

HEAD = """# Reference

`docs/reference.py` writes this page. Each command is a Python function of the same name, which takes paths, arrays or data frames, returns polars frames, and prints nothing. A flag `--covar-name` is the argument `covar_name`; a group of flags is one dataclass; `--scheduler` is `executor`.

Every command also takes `--quiet`, `--seed`, `--threads` and `--config FILE`, a [TOML file of flags](inputs.md#options-in-a-file).
"""  # noqa: E501
COMMON = {"help", "config", "quiet", "seed", "threads"}


def options(actions: list[argparse.Action]) -> list[str]:
    rows = [
        f"| `{', '.join(action.option_strings) or action.dest.upper()}` | "
        f"{'**Required.** ' * action.required}{action.help.replace('%%', '%')} |"
        for action in actions
        if action.dest not in COMMON
    ]
    return ["| Option | Meaning |", "|---|---|", *rows, ""]


def call(name: str) -> list[str]:
    """The signature without types or the dataclasses' long defaults, and the docstring."""
    value, parameters = getattr(vt, name), []
    for each in inspect.signature(value).parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        default = "..." if dataclasses.is_dataclass(each.default) else repr(each.default)
        parameters.append(each.name + ("" if each.default is each.empty else f"={default}"))
    return [
        f"`vt.{name}({', '.join(parameters)})`",
        "",
        "```text",
        inspect.getdoc(value),
        "```",
        "",
    ]


def fields(name: str) -> list[str]:
    """A class's attributes, each with the string that follows it in the source."""
    value, notes = getattr(vt, name), {}
    for kind in reversed([x for x in value.__mro__ if x.__module__.startswith("veritrait")]):
        pattern = r'(?m)^    (\w+): .*\n(?:    """([^"]*)""")?'
        notes |= dict(re.findall(pattern, inspect.getsource(kind)))
    about = value.__doc__ if value.__doc__ and not value.__doc__.startswith(f"{name}(") else ""
    lines = [f"- `{key}`{': ' * bool(note)}{' '.join(note.split())}" for key, note in notes.items()]
    return [f"### `{name}`", "", *([inspect.cleandoc(about), ""] * bool(about)), *lines, ""]


def page() -> str:
    names = [command.__name__ for command in COMMANDS]
    lines, groups = [HEAD, "## Commands", ""], {}
    for name, parser in build(COMMANDS, names)[1].items():
        positional, own, *shared = parser._action_groups
        groups |= {
            group.title: group._group_actions for group in shared if group.title not in groups
        }
        titles = [group.title.split(" (")[0] for group in shared]
        links = ", ".join(f"[{title}](#{title})" for title in titles)
        lines += [
            f"### `{name}`",
            "",
            parser.description + f" It also takes: {links}." * bool(links),
            "",
        ]
        lines += options(positional._group_actions + own._group_actions) + call(name)
    lines += ["## Groups of options", ""]
    for title, actions in groups.items():
        lines += [f"### {title.split(' (')[0].capitalize()}", "", *options(actions)]
    others = sorted(set(vt.__all__) - set(names))
    lines += ["## Other functions", ""]
    lines += [line for name in others if name.islower() for line in call(name)]
    lines += ["## Classes", ""]
    lines += [
        line
        for name in others
        if name != "InputError" and not name.islower()
        for line in fields(name)
    ]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
