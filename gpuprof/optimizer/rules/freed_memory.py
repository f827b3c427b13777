"""Keeping freed memory, so that each new temporary array need not be faulted in again."""

import mmap
from collections.abc import Iterator

from ...analysis import faults
from ...model import ProfileRecord
from ..evidence import HOT_SHARE, Evidence
from ..rewrites import Rewrite

_REASON = "Have glibc keep freed memory, so that new arrays cause no page faults."
_START_UP_FAULTS = 40_000  # Importing NumPy, SciPy and Numba causes fewer than this.
_DEFINITION = '''\
def {name}():
    """{reason}"""
    if {platform}.libc_ver()[0] == "glibc":
        mallopt = {ctypes}.CDLL(None).mallopt
        mallopt(-4, 0)  # M_MMAP_MAX: take even large arrays from the heap.
        mallopt(-1, -1)  # M_TRIM_THRESHOLD: never shrink the heap.


{name}()'''


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if evidence.record:
        yield from against_faults(evidence, _repeated_faults_s(evidence.record))


def against_faults(evidence: Evidence, saving_s: float) -> Iterator[Rewrite]:
    """Yield the setting, if page faults that take this long make it worth a try."""
    # A program that sets the allocator's options has made its own choice.
    has_chosen = any(b"mallopt" in each.content for each in evidence.sources)
    if has_chosen or saving_s <= HOT_SHARE * evidence.whole_s:
        return
    main = evidence.sources[0]
    ctypes, ctypes_imports = main.module("ctypes", main.tree.body[0])
    platform, platform_imports = main.module("platform", main.tree.body[0])
    name = main.fresh("keep_freed_memory")
    yield Rewrite(
        rule="kept memory",
        reason=_REASON,
        source=main,
        statements=(),
        imports=(*ctypes_imports, *platform_imports),
        definitions=(
            _DEFINITION.format(name=name, reason=_REASON, platform=platform, ctypes=ctypes),
        ),
        expected_saving_s=saving_s,
    )


def _repeated_faults_s(record: ProfileRecord) -> float:
    """Return the time in faults beyond those that are needed to touch the peak memory once."""
    in_ops_s = faults.repeated_share(record) * sum(x.time_s for x in faults.by_line(record))
    # Faults in compiled code belong to no op, so only the process's totals show them.
    totals = record.totals
    needed = _START_UP_FAULTS + totals.peak_host_bytes / mmap.PAGESIZE
    return max(in_ops_s, totals.system_s * (1 - needed / max(totals.page_faults, 1)))
