"""Room on disk for what is too large to hold and too slow to parse twice."""

import os
import tempfile
import weakref


class Spool:
    """A nameless file in TMPDIR, which any thread or forked child may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes | memoryview) -> int:
        """Returns where it starts."""
        start = self._file.tell()
        self._file.write(data)
        self._file.flush()
        return start

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)
