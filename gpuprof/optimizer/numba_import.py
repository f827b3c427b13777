"""The three ways in which a patch imports Numba.

While the search runs, a file imports `quick_numba` under Numba's name, in one plain line. The patch
that the user gets falls back on Numba itself, so that it does not need gpuprof.
"""

from collections.abc import Callable

from .runs import Files
from .sources import Source, quick_numba_name

_WITH_FALLBACK = """\
try:
    from gpuprof import quick_numba as {name}  # It starts compiled code sooner than Numba does.
except ImportError:
    {plain}"""


def with_fallback(files: Files) -> Files:
    return _respelled(files, lambda name: _WITH_FALLBACK.format(name=name, plain=_plain(name)))


def without_gpuprof(files: Files) -> Files:
    return _respelled(files, _plain)


def _plain(name: str) -> str:
    return "import numba" if name == "numba" else f"import numba as {name}"


def _respelled(files: Files, spelling: Callable[[str], str]) -> Files:
    changed = {}
    for path, content in files.items():
        source = Source(path, content)
        lines = list(source.lines)
        for statement in source.tree.body:
            if (name := quick_numba_name(statement)) and source.has_own_lines([statement]):
                lines[statement.lineno - 1] = "".join(source.indented(spelling(name)))
        changed[path] = "".join(lines).encode(source.encoding)
    return changed
