"""Reading saved profiles, and writing files without ever leaving half of one."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from ..util.garbage_collection import not_collecting
from .codec import FormatError, decode
from .records import ComparisonRecord, ProfileRecord

MAX_BYTES, MAX_DEPTH = 512 << 20, 64
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
_START_BYTES, _CHUNK_BYTES = 1 << 16, 1 << 20
_BEFORE_THE_OBJECT = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # byte order marks, and UTF-16's zeros


@not_collecting()
def read(path: Path) -> ProfileRecord | ComparisonRecord:
    """Read a saved profile or comparison. Raises OSError or FormatError."""
    content = _content(path)
    try:
        data = json.loads(content)  # given bytes, it detects UTF-16 and a byte order mark
    except json.JSONDecodeError as error:
        raise FormatError(f"not JSON, or cut short (line {error.lineno}: {error.msg})") from None
    except RecursionError:
        raise FormatError(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise FormatError("not UTF-8 or UTF-16 text, or cut short") from None
    except ValueError:
        raise FormatError("not a gpuprof profile") from None
    if _is_too_deep(data):
        raise FormatError(_TOO_DEEP)
    return decode(data)


def _is_too_deep(data: dict[str, Any]) -> bool:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [each for values in inner for each in values if type(each) in (dict, list)]
    return bool(level)


def _content(path: Path) -> bytes:
    too_large = FormatError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
        first = start.lstrip(_BEFORE_THE_OBJECT)[:1]
        if not first and len(start) < _START_BYTES:
            raise FormatError("the file is empty")
        if first != b"{":
            raise FormatError("not a gpuprof profile")
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise too_large
        chunks = [start]
        while chunk := file.read(_CHUNK_BYTES):  # a pipe has no size to ask for
            chunks.append(chunk)
            if len(chunks) * _CHUNK_BYTES > MAX_BYTES + 2 * _CHUNK_BYTES:
                raise too_large
    return b"".join(chunks)


def write(path: Path, text: str) -> None:
    """Replace the file in one step. Raises OSError."""
    path = Path(os.path.realpath(path))  # A symbolic link stays, and its target is replaced.
    content = text.encode(errors="backslashreplace")
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(content)
        return
    partial = _partial(path)
    try:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def why_unwritable(path: Path) -> str | None:
    """Return why `write` would fail, or None. It tries, since permissions can mislead."""
    try:
        path = Path(os.path.realpath(path))
        if path.is_dir():
            return "it is a folder"
        if not path.parent.is_dir():
            return "its folder does not exist"
        if path.exists() and not os.access(path, os.W_OK):
            return "permission denied"
        if path.is_file() or not path.exists():
            (probe := _partial(path)).touch()
            probe.unlink()
    except OSError as error:
        return str(error.strerror).lower()
    return None


def _partial(path: Path) -> Path:
    return path.with_name(f".gpuprof-{os.urandom(6).hex()}.partial")
