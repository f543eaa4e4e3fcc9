"""How much memory this process may use."""

import os
from pathlib import Path


def available_mebibytes() -> float:
    """The least of the machine's memory, the cgroups' limits and SLURM's allocation."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20]
    limits += [int(text) / 2**20 for text in _cgroup_limits() if text.isdecimal()]
    for each, times in [("SLURM_MEM_PER_NODE", ""), ("SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK")]:
        amount, count = os.environ.get(each, ""), os.environ.get(times, "1")
        if amount.isdecimal() and count.isdecimal() and int(amount):
            limits.append(int(amount) * int(count))
    return min(limits)


def _cgroup_limits() -> list[str]:
    """Of this process's groups and their parents, in either version of the interface."""
    own, limits = Path("/proc/self/cgroup"), []
    for line in own.read_text().splitlines() if own.exists() else []:
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in [Path(group), *Path(group).parents]:
            path = Path(f"/sys/fs/cgroup/{controllers}{folder}", name)
            if os.access(path, os.R_OK):
                limits.append(path.read_text().strip())
    return limits
