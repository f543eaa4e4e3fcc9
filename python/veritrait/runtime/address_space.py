"""`ulimit -v`, which counts the memory that is reserved and never used.

Nothing here may load the extension, NumPy or polars, which read their settings as they load.
"""

import os
import resource
from functools import cache

LIBRARIES = 1024
"""The MiB of addresses that code, and the first heaps and threads, take."""
THREAD = 128
"""The MiB that a further thread takes, in the stacks and buffers of all the pools."""
M_ARENA_MAX = -8
"""The option of glibc's `mallopt` that limits its heaps, each of which reserves 64 MiB."""


def spare_mebibytes() -> float:
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return float("inf") if limit == resource.RLIM_INFINITY else max(limit / 2**20 - LIBRARIES, 0)


def threads_that_fit(wanted: int) -> int:
    return max(int(min(wanted, spare_mebibytes() / THREAD)), 1)


def reserve_sparingly() -> None:
    limit_allocators()
    cores = os.process_cpu_count() or 1
    if (threads := threads_that_fit(cores)) < cores:
        for name in ["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"]:
            os.environ.setdefault(name, str(threads))


@cache
def limit_allocators() -> None:
    if (spare := spare_mebibytes()) == float("inf"):
        return
    import ctypes

    # By default the extension's allocator reserves a GiB at a time.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", f"{min(64 + spare // 16, 1024):.0f}MiB")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1 + int(spare // 2048))
