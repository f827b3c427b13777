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

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def _generator_digest() -> bytes:
    """Kernels call helpers in these files, so a change to them must empty the cache too."""
    here = Path(__file__).parent
    files = [*sorted(here.glob("*.py")), *here.parent.glob("compiling.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def key_of(*conditions: object) -> str:
    return hashlib.sha256(
        _generator_digest() + repr((sys.version, conditions)).encode()
    ).hexdigest()[:32]


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(folder: Path, key: str) -> Any:
    """Return None unless the file is whole: damaged machine code would crash the process."""
    try:
        data = (folder / key).read_bytes()
    except OSError:
        return None
    payload = data[_CHECKSUM_BYTES:]
    return pickle.loads(payload) if data[:_CHECKSUM_BYTES] == _checksum(key, payload) else None


def save(folder: Path, key: str, payload: bytes) -> None:
    """Write a pickled payload, so that another process sees either all of the file or none."""
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(".partial", dir=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, payload) + payload)
            os.replace(partial, folder / key)
        except BaseException:
            os.unlink(partial)
            raise
