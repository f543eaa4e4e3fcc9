"""Where torch runs, and with what randomness, threads and precision."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_TURN = threading.RLock()
"""torch's seed is global, so the threads of an executor must take turns."""


def choose_device(name: str) -> torch.device:
    """Raises ValueError for a device that is not there."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    found = torch.cuda.device_count()
    if kind == "cuda" and (index or "0").isdecimal() and int(index or 0) < found:
        return torch.device(name)
    raise ValueError(f"--device {name}: use auto, cpu or cuda:N (torch sees {found} CUDA devices)")


@contextmanager
def isolated(device: torch.device, seed: int, threads: int | None) -> Iterator[None]:
    """Seeds torch and sets its threads, and leaves both as they were."""
    before = torch.get_num_threads()
    cards = [device] if device.type == "cuda" else []
    with _TURN, torch.random.fork_rng(cards), torch.cuda.device(device if cards else -1):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        torch.set_num_threads(threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def reduced_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    # A CUDA graph cannot replay autocast's cache of converted weights.
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)
