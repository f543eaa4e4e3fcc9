"""One job at a time for each output, on whichever nodes the jobs run.

The lock is the kernel's, on a file that is open for writing, which NFS and Lustre pass on to their
servers. Some mounts keep such locks to one node, or have none. So the holder also keeps rewriting
the file, and a job that finds another node's name there watches it for a sign of life.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from veritrait._core import InputError

LOCK = "lock"
BEAT = 2.0
"""Seconds between the holder's signs of life."""
SILENT_BEATS = 10
"""After so many are missed, the holder is taken to be dead."""

_held = ContextVar[frozenset[Path]]("held", default=frozenset())


@contextmanager
def locked(folder: Path, label: object) -> Iterator[None]:
    """Makes `folder` and holds it; the holder may ask again. It goes if it is left empty."""
    if folder.resolve() in _held.get():
        yield
        return
    path = folder / LOCK
    with ExitStack() as stack:
        descriptor = None
        # A holder that leaves removes the folder and the file, perhaps between two of our steps.
        while descriptor is None:
            stack.enter_context(made(folder))
            descriptor = _acquire(path, label)
        stack.callback(_remove_if_empty, folder)
        stack.callback(os.close, descriptor)
        stack.callback(path.unlink, missing_ok=True)
        with _beating(descriptor), _held.set(_held.get() | {folder.resolve()}):
            yield


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """The folders that this makes are removed again if nothing comes of them."""
    new = [path for path in [folder, *folder.parents] if not path.exists()]
    # A job that is leaving may remove one just as it is found or made.
    for attempts_left in range(5, -1, -1):
        with suppress(*[FileNotFoundError, FileExistsError] if attempts_left else []):
            folder.mkdir(parents=True, exist_ok=True)
            break
    try:
        yield
    finally:
        for path in new:
            _remove_if_empty(path)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _acquire(path: Path, label: object) -> int | None:
    """The open file, or None if it was removed meanwhile."""
    busy = InputError(f"another process is writing {label}; wait for it, or change --out")
    with suppress(FileNotFoundError), ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            is_free = True
        except FileExistsError:
            descriptor = os.open(path, os.O_RDWR)
            is_free = False
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # On the holder's own node, the kernel's word is final.
            is_free = is_free or path.read_text().partition("\n")[0] == os.uname().nodename
        except BlockingIOError:
            raise busy from None
        except OSError:
            pass  # This file system has no locks.
        if not is_free and _is_rewritten(path):
            raise busy
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            stack.pop_all()
            return descriptor
    return None


def _is_rewritten(path: Path) -> bool:
    """It is opened anew each time, as only that makes NFS ask its server."""
    first = path.read_bytes()
    for _ in range(4 * SILENT_BEATS):
        time.sleep(BEAT / 4)
        if path.read_bytes() != first:
            return True
    return False


@contextmanager
def _beating(descriptor: int) -> Iterator[None]:
    done = threading.Event()
    beats = count()

    def sign() -> None:
        os.pwrite(descriptor, f"{os.uname().nodename}\n{os.getpid()} {next(beats)}\n".encode(), 0)

    def beat() -> None:
        while not done.wait(BEAT):
            with suppress(OSError):
                sign()
                os.fsync(descriptor)

    sign()
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
