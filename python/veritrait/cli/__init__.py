"""The `veritrait` command: each subcommand is a thin shell over the function of the same name."""

import atexit
import gc
import os
import sys

from veritrait.runtime.address_space import limit_allocators, threads_that_fit


def as_process() -> None:
    """`main`, for a process that ends with it. Taking the libraries apart would only add time."""
    succeeded = False

    # Being registered first, it runs after every other exit handler.
    @atexit.register
    def leave() -> None:
        if succeeded:
            # A stream is None if the command was started with it closed.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)

    main()
    succeeded = True


def main() -> None:
    # No command's speed rests on NumPy's BLAS, whose idle threads would spin against ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Huge pages spare polars most of its page faults.
    os.environ.setdefault("POLARS_THP", "1")
    # Imports make many objects and no garbage, so the collector need never visit them.
    gc.disable()
    limit_allocators()
    from veritrait._core import available_threads
    from veritrait.cli.config import threads_asked

    # polars sizes its pool when imported, and knows neither --threads nor SLURM.
    threads = threads_that_fit(threads_asked(sys.argv[1:]) or available_threads())
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    from veritrait.cli.commands import commands
    from veritrait.cli.parser import arguments, parse
    from veritrait.cli.terminal import plain_errors, terminal
    from veritrait.runtime import log
    from veritrait.runtime.record import Record

    known = commands(*sys.argv[1:2])
    gc.freeze()
    gc.enable()
    # The command's record takes over from this one, so `--config` counts among its inputs.
    with plain_errors(), log.recording(Record()):
        options = parse(known, sys.argv[1:])
        with terminal(options.quiet) as progress:
            summary = options.command(**arguments(options, progress))
    if not options.quiet:
        print(summary)
