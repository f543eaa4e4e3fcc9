"""The threads and memory that a command may use, and who hears of its progress."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from veritrait._core import InputError, available_threads
from veritrait.aliases import Progress
from veritrait.runtime.address_space import spare_mebibytes, threads_that_fit


@dataclass(frozen=True)
class Resources:
    threads: int
    progress: Progress | None = None

    @classmethod
    def of(cls, threads: int | None = None, progress: Progress | None = None) -> Self:
        """By default, every thread that the process may use; but a Dask task is given only one."""
        if threads and threads < 1:
            raise InputError(f"--threads is {threads}; it must be at least 1")
        default = 1 if dask_worker() else available_threads()
        return cls(threads_that_fit(threads or default), progress)

    def stage(self, name: str, total: int) -> Callable[[int], None]:
        """A function to call with each further number of steps done."""
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if self.progress:
                self.progress(name, done, total)

        return advance


def dask_worker() -> Any:
    """The one whose task this thread is running, if any."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker()
    return None


def load_torch() -> None:
    # By default its idle threads spin for so long that two jobs on a node starve each other.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    try:
        import_module("torch")
    except (ImportError, OSError, MemoryError) as error:
        if spare_mebibytes() == float("inf"):
            raise
        raise InputError(f"torch cannot load within `ulimit -v`; raise that ({error})") from None


def available_mebibytes() -> float:
    """The least that the machine, cgroups, `ulimit -v`, SLURM and a Dask worker allow."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20]
    limits += [int(text) / 2**20 for text in _cgroup_limits() if text.isdecimal()]
    cpus = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "1")
    for name, count in {"SLURM_MEM_PER_NODE": "1", "SLURM_MEM_PER_CPU": cpus}.items():
        amount = os.environ.get(name, "")
        if amount.isdecimal() and count.isdecimal() and int(amount):
            limits.append(int(amount) * int(count))
    if worker := dask_worker():
        # Each of its threads may be running a task like this one.
        allowed = (worker.memory_manager.memory_limit or float("inf")) / 2**20
        limits.append(min(*limits, allowed) / worker.state.nthreads)
    return min(*limits, spare_mebibytes())


def _cgroup_limits() -> list[str]:
    """Of this process's groups and their parents, in either version of the interface."""
    listing = Path("/proc/self/cgroup")
    limits = []
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in [Path(group), *Path(group).parents]:
            path = Path(f"/sys/fs/cgroup/{controllers}{folder}", name)
            if os.access(path, os.R_OK):
                limits.append(path.read_text().strip())
    return limits
