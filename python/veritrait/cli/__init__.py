"""The `veritrait` command: each subcommand is a thin shell over the function of the same name."""

import os


def main() -> None:
    # No command's speed rests on NumPy's BLAS, whose idle threads would spin against ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from veritrait.cli.commands import app

    app(prog_name="veritrait")
