"""Prints the tables of the docs, a row at a time."""


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(names: list[str]) -> None:
    """Every column but the first is aligned to the right."""
    print_row(names)
    print("|---|" + "--:|" * (len(names) - 1))
