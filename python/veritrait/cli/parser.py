"""Builds the command line from the signatures of the subcommands.

This is argparse rather than Typer, whose import and validation would add a tenth to a scan.
"""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import veritrait
from veritrait.aliases import Names

Command = Callable[..., str]
Parser = argparse.ArgumentParser

GROUPS: dict[type, tuple[str, str]] = {
    veritrait.GenotypeFiles: ("genotypes ('{chr}' in a path: one file a chromosome)", ""),
    veritrait.Filters: ("filters", ""),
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


def _add(
    parser: Any, name: str, kind: Any, default: Any, text: str | Positional, spaced_lists: bool
) -> None:
    kinds = {kind, *get_args(kind)}
    settings: dict[str, Any] = {}
    if bool in kinds:
        settings["action"] = "store_true" if default is False else argparse.BooleanOptionalAction
    elif get_origin(kind) is Literal:
        settings["choices"] = get_args(kind)
    elif list[str] in kinds or kind in (Names, Names | None):
        # PLINK separates a list with spaces, which would swallow a positional argument.
        spaced = spaced_lists or isinstance(text, Positional)
        settings |= {"action": "extend", "nargs": "+" if spaced else 1}
        default = default or None
    elif list[float] in kinds:
        settings |= {"type": numbers, "metavar": "X,Y"}
    elif int in kinds or float in kinds:
        settings |= (
            {"type": float, "metavar": "X"}
            if float in kinds
            else {"type": _natural, "metavar": "N"}
        )
    if isinstance(text, Positional):
        parser.add_argument(name, help=text.help, **settings)
        return
    required = default is inspect.Parameter.empty
    shown = "" if required or default is None or kind is bool else f" (default: {default})"
    flag, text = f"--{name.replace('_', '-')}", (text + shown).replace("%", "%%")
    parser.add_argument(
        flag, default=None if required else default, required=required, help=text, **settings
    )


def _describe(parser: Parser, command: Command) -> None:
    parameters = inspect.signature(command).parameters
    spaced = not any(
        isinstance(part, Positional)
        for each in parameters.values()
        for part in get_args(each.annotation)
    )
    for name, parameter in parameters.items():
        if parameter.annotation in GROUPS:
            title, prefix = GROUPS[parameter.annotation]
            group = parser.add_argument_group(title)
            for field in dataclasses.fields(parameter.annotation):
                default = getattr(parameter.default, field.name, field.default)
                _add(
                    group, prefix + field.name, field.type, default, field.metadata["help"], spaced
                )
        elif name != "progress":
            kind, text = get_args(parameter.annotation)
            _add(parser, name, kind, parameter.default, text, spaced)
    parser.add_argument("--config", metavar="FILE", help="A TOML file of options; flags beat it.")
    parser.add_argument("--quiet", action="store_true", help="Print only warnings and errors.")
    # Pipelines pass one set of common options to every step, whether it needs them or not.
    for name in {"seed", "threads"} - parameters.keys():
        parser.add_argument(f"--{name}", type=_natural, help=argparse.SUPPRESS)


def build(commands: Sequence[Command], words: Sequence[str]) -> tuple[Parser, dict[str, Parser]]:
    """The root parser, and those of the subcommands among `words`; the others are left bare."""
    root, described = Parser("veritrait", description=veritrait.__doc__), dict[str, Parser]()
    version = f"veritrait {veritrait.__version__} ({veritrait._core.SIMD})"
    root.add_argument("--version", action="version", version=version)
    choices = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in commands:
        name, text = command.__name__, command.__doc__
        parser = choices.add_parser(name, help=text, description=text, allow_abbrev=False)
        parser.set_defaults(command=command)
        if name in words:
            _describe(described.setdefault(name, parser), command)
            # Otherwise `--missing-code -1,-3` would be read as two options.
            parser._negative_number_matcher = re.compile(r"-\d")
    return root, described


def parse(commands: Sequence[Command], words: Sequence[str]) -> argparse.Namespace:
    """The options given, with the subcommand's function as `command`."""
    root, described = build(commands, words[:1])
    finder = Parser("veritrait", add_help=False, allow_abbrev=False)
    finder.add_argument("--config")
    if described and (path := finder.parse_known_args(words)[0].config):
        from veritrait.cli.config import as_words

        words = [*words, *as_words(path, described[words[0]], words)]
    return root.parse_args(words or ["--help"])


def arguments(options: argparse.Namespace) -> dict[str, Any]:
    """What to call the subcommand with, apart from `progress`."""

    def value(name: str, kind: Any) -> Any:
        given = getattr(options, name)
        return ",".join(given or ()) if kind in (Names, Names | None) else given

    values = {}
    for name, parameter in inspect.signature(options.command).parameters.items():
        if (group := parameter.annotation) in GROUPS:
            fields = dataclasses.fields(group)
            values[name] = group(
                **{f.name: value(GROUPS[group][1] + f.name, f.type) for f in fields}
            )
        elif name != "progress":
            values[name] = value(name, get_args(parameter.annotation)[0])
    return values
