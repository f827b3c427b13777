"""Compiled code on disk. Whatever goes wrong here only costs compiling it again."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

_CHECK_BYTES = hashlib.sha256().digest_size


@functools.cache
def _generator() -> bytes:
    """Kernels call helpers in these files, so their own source does not say all."""
    here = Path(__file__).parent
    files = [*sorted(here.glob("*.py")), *here.parent.glob("compiling.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def key_of(*conditions: object) -> str:
    return hashlib.sha256(_generator() + repr((sys.version, conditions)).encode()).hexdigest()[:32]


def _check(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(folder: Path, key: str) -> Any:
    """Return None unless the file is whole: damaged machine code would crash the process."""
    try:
        data = (folder / key).read_bytes()
    except OSError:
        return None
    payload = data[_CHECK_BYTES:]
    return pickle.loads(payload) if data[:_CHECK_BYTES] == _check(key, payload) else None


def save(folder: Path, key: str, payload: bytes) -> None:
    """Take a pickle. Another process sees all of the file, or none."""
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(".partial", dir=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_check(key, payload) + payload)
            os.replace(partial, folder / key)
        except BaseException:
            os.unlink(partial)
            raise
