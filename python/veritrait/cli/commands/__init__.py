"""The subcommands. Each returns what to print."""

from importlib import import_module

from veritrait.cli.parser import Command

MODULES = {
    "demo": "studies",
    "run": "studies",
    "impute": "studies",
    "cases": "studies",
    "scan": "scans",
    "genes": "genes",
    "pool": "scans",
    "meta": "loci",
    "clump": "scans",
    "finemap": "loci",
    "overlap": "scans",
    "score": "scans",
    "merge": "scans",
    "plot": "plots",
    "pca": "structure",
    "kinship": "structure",
    "ldscore": "genetics",
    "h2": "genetics",
    "rg": "genetics",
    "correct": "genetics",
    "mr": "genetics",
    "simulate": "simulations",
    "experiment": "simulations",
    "plan": "simulations",
}
"""Where each one is, in the order that the help lists them."""


def commands(typed: str = "") -> list[Command]:
    """Only the one that was `typed`, if there is one, as the others would slow its start."""
    names = [typed] if typed in MODULES else MODULES
    return [getattr(import_module(f"{__name__}.{MODULES[name]}"), name) for name in names]
