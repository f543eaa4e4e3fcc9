"""Builds the command line from the signatures of the subcommands.

This is argparse rather than Typer, whose import and validation would add a tenth to a scan.
"""

import argparse
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, TypeAliasType, get_args, get_origin

import veritrait
from veritrait.aliases import Names, Progress
from veritrait.cli.config import as_words, value_of

type Command = Callable[..., str]
type Actions = dict[str, list[argparse.Action]]
"""A subcommand's options by their heading, which is empty for those in no group."""

NAMES = (Names, Names | None)
GROUPS: dict[type, tuple[str, str]] = {
    veritrait.GenotypeFiles: ("genotypes ('{chr}' in a path: one file a chromosome)", ""),
    veritrait.Filters: ("filters", ""),
    veritrait.GeneSets: ("gene sets", ""),
    veritrait.Columns: ("columns (lists take globs)", ""),
    veritrait.Clumping: ("clumping", "clump_"),
}
"""Each field of these dataclasses becomes an option, under a heading and with a prefix."""


@dataclass(frozen=True)
class Positional:
    """In `Annotated`, the help of an argument that is not an option."""

    help: str


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def numbers(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


def _resolved(kind: Any) -> Any:
    return _resolved(kind.__value__) if type(kind) is TypeAliasType and kind is not Names else kind


def _add(
    parser: Any, name: str, kind: Any, default: Any, text: str | Positional, spaced_lists: bool
) -> Any:
    kind = _resolved(kind)
    kinds = {kind, *get_args(kind)}
    settings: dict[str, Any] = {}
    if bool in kinds:
        settings["action"] = "store_true" if default is False else argparse.BooleanOptionalAction
    elif get_origin(kind) is Literal:
        settings["choices"] = get_args(kind)
    elif list[str] in kinds or kind in NAMES:
        # PLINK separates a list with spaces, which would swallow a positional argument.
        spaced = spaced_lists or isinstance(text, Positional)
        settings = {"action": "extend", "nargs": "+" if spaced else 1}
        default = default or None
    elif list[float] in kinds:
        settings = {"type": numbers, "metavar": "X,Y"}
    elif float in kinds:
        settings = {"type": float, "metavar": "X"}
    elif int in kinds:
        settings = {"type": _natural, "metavar": "N"}
    if isinstance(text, Positional):
        return parser.add_argument(name, help=text.help, **settings)
    if default is inspect.Parameter.empty:
        settings["required"] = True
    elif default is not None:
        settings["default"] = default
        text += "" if kind is bool else f" (default: {default})"
    if name.endswith("_"):  # The flag is a keyword of Python's.
        settings |= {"dest": name, "metavar": name.rstrip("_").upper()}
    flag = f"--{name.rstrip('_').replace('_', '-')}"
    return parser.add_argument(flag, help=text.replace("%", "%%"), **settings)


def _describe(parser: argparse.ArgumentParser, command: Command) -> Actions:
    parameters = inspect.signature(command).parameters
    hints = {name: get_args(_resolved(x.annotation)) for name, x in parameters.items()}
    spaced = not any(isinstance(part, Positional) for hint in hints.values() for part in hint)
    actions: Actions = {"": (plain := [])}
    for name, parameter in parameters.items():
        if parameter.annotation in GROUPS:
            title, prefix = GROUPS[parameter.annotation]
            group = parser.add_argument_group(title)
            for field in dataclasses.fields(parameter.annotation):
                default = getattr(parameter.default, field.name, field.default)
                text = field.metadata["help"]
                action = _add(group, prefix + field.name, field.type, default, text, spaced)
                actions.setdefault(title, []).append(action)
        elif name != "progress":
            kind, text = hints[name]
            plain.append(_add(parser, name, kind, parameter.default, text, spaced))
    parser.add_argument("--config", metavar="FILE", help="A TOML file of options; flags beat it.")
    plain.append(_add(parser, "quiet", bool, False, "Print only warnings and errors.", spaced))
    # Pipelines pass one set of common options to every step, whether it needs them or not.
    for name in {"seed", "threads"} - parameters.keys():
        plain.append(_add(parser, name, int, None, argparse.SUPPRESS, spaced))
    return actions


def build(
    commands: Sequence[Command], words: Sequence[str]
) -> tuple[argparse.ArgumentParser, dict[str, Actions]]:
    """The parser, and the options of the subcommands among `words`; the others are left bare."""
    root = argparse.ArgumentParser("veritrait", description=veritrait.__doc__)
    version = f"veritrait {veritrait.__version__} ({veritrait._core.SIMD})"
    root.add_argument("--version", action="version", version=version)
    choices = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    described = {}
    for command in commands:
        name = command.__name__
        text = command.__doc__
        parser = choices.add_parser(name, help=text, description=text, allow_abbrev=False)
        parser.set_defaults(command=command)
        if name in words:
            described[name] = _describe(parser, command)
    return root, described


def parse(commands: Sequence[Command], words: Sequence[str]) -> argparse.Namespace:
    """The options given, with the subcommand's function as `command`."""
    root, described = build(commands, words[:1])
    if described and (path := value_of("--config", words)):
        words = [*words, *as_words(path, chain(*described[words[0]].values()), words)]
    return root.parse_args(words or ["--help"])


def arguments(options: argparse.Namespace, progress: Progress | None = None) -> dict[str, Any]:
    """What to call the subcommand with."""

    def value(name: str, kind: Any) -> Any:
        given = getattr(options, name)
        return ",".join(given or ()) if kind in NAMES else given

    values = {}
    for name, parameter in inspect.signature(options.command).parameters.items():
        if (kind := _resolved(parameter.annotation)) in GROUPS:
            prefix = GROUPS[kind][1]
            fields = dataclasses.fields(kind)
            values[name] = kind(**{x.name: value(prefix + x.name, x.type) for x in fields})
        else:
            values[name] = progress if name == "progress" else value(name, get_args(kind)[0])
    return values
