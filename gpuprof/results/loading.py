"""Opens saved profiles and comparisons."""

import os
from pathlib import Path

from ..errors import ProfileFileError
from ..model import ComparisonRecord, ProfileRecord, codec, files
from ..model.merge import merge
from .comparison import Comparison
from .profiles import Profile
from .result import AnyPath


def load(path: AnyPath, *more: AnyPath) -> Profile | Comparison:
    """Open a saved profile or comparison. Several profiles are merged into one."""
    records = [(each, _read(each)) for each in (path, *more)]
    first = records[0][1]
    if not more:
        if isinstance(first, ProfileRecord):
            return Profile(first, keep_saved_tips=True)
        return Comparison(first, keep_saved_tips=True)
    profiles = []
    for each, record in records:
        if not isinstance(record, ProfileRecord):
            raise ProfileFileError(f"cannot merge {os.fspath(each)}: it is a comparison")
        profiles.append(record)
    return Profile(merge(profiles))


def _read(path: AnyPath) -> ProfileRecord | ComparisonRecord:
    try:
        return files.read(Path(path))
    except OSError as error:
        raise ProfileFileError(f"cannot read {os.fspath(path)}: {error.strerror}") from error
    except codec.FormatError as error:
        raise ProfileFileError(f"cannot read {os.fspath(path)}: {error}") from None
