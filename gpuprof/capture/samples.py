"""Turns the sampler's raw stacks into places in the user's code."""

import functools
import os
import sys
from array import array
from collections.abc import Iterable
from typing import Literal, NamedTuple

from . import _core, user_code
from .call_tree import Stack, stack_of
from .places import Frame, public_name

_ANY_CODE = compile("", "", "exec")
_DEEPEST_SAMPLE = 250  # The sampler reads 256 frames, and may skip a few of them.


class Spot(NamedTuple):
    """Where a sample found a thread that was running no op."""

    thread: int
    frames: tuple[Frame, ...]  # the user's, innermost first
    kind: Literal["python", "library", "import"]
    library_call: str | None
    is_waiting: bool
    is_users_import: bool  # the user's own module is being imported
    stack: Stack


def add_samples(spots: dict[Spot, float], batch: _core.Samples, included: Iterable[str]) -> None:
    """Add each sample's seconds to its spot, if any of the user's code is on its stack."""
    if not batch.samples:  # This is usual for a short call of a decorated function.
        return
    codes = batch.codes
    kinds = [user_code.code_kind(code.file, included) for code in codes]
    for number, code in enumerate(codes):
        if os.path.basename(code.file) == "gpuprof":  # the command's launcher
            kinds[number] = _core.OUR_CODE

    @functools.cache
    def positions_of(number: int) -> list[tuple[int | None, ...]]:
        first_line, line_table = codes[number].first_line, codes[number].line_table
        code = _ANY_CODE.replace(co_firstlineno=max(first_line, 0), co_linetable=line_table)
        return list(code.co_positions())

    @functools.cache
    def frame_at(number: int, offset: int) -> Frame:
        code = codes[number]
        found = positions_of(number)[offset // 2 : offset // 2 + 1]
        line, end_line, column, end_column = found[0] if found else (None,) * 4
        return Frame(
            code.file, line or code.first_line, column, end_line, end_column, code.function
        )

    @functools.cache
    def stack_at(frames: tuple[tuple[int, int], ...], may_be_cut: bool) -> Stack:
        first_lines = [codes[number].first_line for number, _ in frames]
        return stack_of([frame_at(*frame) for frame in frames], first_lines, may_be_cut)

    for sample in batch.samples:
        words = array("i", sample.stack)
        frames = list(zip(words[::2], words[1::2], strict=True))
        users = _users_depths([(codes[number].file, kinds[number]) for number, _ in frames])
        if not users:
            continue
        depth = users[0]
        inner = [number for number, _ in frames[:depth] if kinds[number] != _core.OUR_CODE]
        kind: Literal["python", "library", "import"] = "library" if inner else "python"
        if any(kinds[number] == _core.IMPORT_CODE for number in inner):
            kind = "import"
        called = None
        if kind == "library":
            entry = codes[inner[-1]]
            called = public_name(_module_of(entry.file), entry.function)
        is_importing = any(kinds[number] == _core.IMPORT_CODE for number, _ in frames[depth:])
        places = tuple(dict.fromkeys(frame_at(*frames[i]) for i in users))
        is_users_import = kind != "import" and is_importing
        stack = stack_at(tuple(frames[i] for i in users), len(frames) >= _DEEPEST_SAMPLE)
        spot = Spot(sample.thread, places, kind, called, sample.is_waiting, is_users_import, stack)
        spots[spot] = spots.get(spot, 0.0) + sample.seconds


def _users_depths(stack: list[tuple[str, int]]) -> list[int]:
    """Find the user's frames. Code that a library generates, as dataclasses do, is not theirs."""
    depths, outer = [], _core.USER_CODE
    for depth, (file, kind) in reversed(list(enumerate(stack))):
        outer = outer if file == "<string>" and outer == _core.LIBRARY_CODE else kind
        if outer == _core.USER_CODE:
            depths.append(depth)
    return depths[::-1]


@functools.lru_cache(maxsize=1024)
def _module_of(file: str) -> str:
    if file.startswith("<frozen "):
        return file.removeprefix("<frozen ").removesuffix(">")
    roots = [root for root in sys.path if isinstance(root, str) and file.startswith(root + os.sep)]
    path = file[len(max(roots, key=len)) + 1 :] if roots else os.path.basename(file)
    return os.path.splitext(path)[0].removesuffix(f"{os.sep}__init__").replace(os.sep, ".")
