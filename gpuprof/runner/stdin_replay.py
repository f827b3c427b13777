"""Gives several processes the same piped input."""

import contextlib
import itertools
import os
import threading


class InputReplay:
    """Reads only on demand, because the pipe may never close and the program may not read it."""

    def __init__(self, descriptor: int = 0) -> None:
        self._descriptor = descriptor
        self._chunks: list[bytes] = []
        self._reading = threading.Lock()

    def open_pipe(self) -> int:
        """Return a descriptor that yields the input from its start. The caller closes it."""
        read_end, write_end = os.pipe()
        threading.Thread(
            target=self._feed, args=(write_end,), name="gpuprof input", daemon=True
        ).start()
        return read_end

    def _feed(self, write_end: int) -> None:
        with contextlib.suppress(BrokenPipeError), open(write_end, "wb") as pipe:
            for index in itertools.count():
                chunk = self._chunk(index)
                if not chunk:
                    return
                pipe.write(chunk)
                pipe.flush()

    def _chunk(self, index: int) -> bytes:
        # An earlier run's feeder may hold the lock, blocked in a read; that must not stop a replay.
        while index >= len(self._chunks):
            if self._reading.acquire(timeout=0.05):
                try:
                    if index >= len(self._chunks):
                        self._chunks.append(self._read())
                finally:
                    self._reading.release()
        return self._chunks[index]

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 1 << 16)
        except OSError:  # there is no input at all
            return b""
