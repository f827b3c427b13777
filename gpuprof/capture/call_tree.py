"""Builds the call tree from the ops' chains of callers and from the sampled stacks."""

import collections
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import NamedTuple

from ..model.call_tree import Branch, CallPath, Function, as_list
from . import _core, user_code
from .places import Frame, line_of

UNKNOWN_CALLERS = "<callers not recorded>"
SMALL_CALLS = "<smaller calls>"
_MOST_BRANCHES = 5000  # Irregular recursion can give almost every sample a chain of its own.
# Python 3.11 runs these in frames of their own, and later versions do not.
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")

Chain = tuple[Function, ...]


class Stack(NamedTuple):
    """The user's functions that were running, outermost first."""

    functions: Chain
    lines: tuple[int, ...]  # where each of them was
    may_be_cut: bool = False  # There may have been more callers than were looked at.
    example: "Stack | None" = None  # the whole stack of one call, if this one is cut


def stack_of(frames: Sequence[Frame], first_lines: Sequence[int], may_be_cut: bool) -> Stack:
    """The frames come innermost first, each with the line at which its function starts.

    A run of calls that repeats at once, such as a > a or a > b > a > b, is kept only once. That
    folds recursion, and leaves every function in the stack, so that no total loses any time.
    """
    functions: list[Function] = []
    lines: list[int] = []
    for frame, first_line in zip(reversed(frames), reversed(first_lines), strict=True):
        if functions and frame.function.endswith(_COMPREHENSIONS):
            continue
        function = Function(frame.file, first_line, frame.function)
        is_known = function in functions
        functions.append(function)
        lines.append(frame.line)
        if is_known and (repeated := _repeated_length(functions)):
            del functions[-repeated:], lines[-repeated:]
    return Stack(tuple(functions), tuple(lines), may_be_cut)


def _repeated_length(functions: list[Function]) -> int:
    for length in range(1, len(functions) // 2 + 1):
        is_candidate = functions[-1 - length] == functions[-1]
        if is_candidate and functions[-length:] == functions[-2 * length : -length]:
            return length
    return 0


def stack_of_op(
    frames: Sequence[Frame], first_lines: Sequence[int], included: Iterable[str]
) -> Stack:
    """Like `stack_of`, for the op that this thread is running, with the frames that the core saw.

    The core tells calls apart only by their nearest frames. If the user's code goes on beyond
    those, this call's whole stack is kept as an example, since later calls may have other callers.
    """
    stack = stack_of(frames, first_lines, may_be_cut=False)
    try:
        beyond = sys._getframe(_core.CALLER_DEPTH)
    except ValueError:  # The stack is not that deep.
        return stack
    if not any(_users_frames(beyond, included)):
        return stack
    running = list(_users_frames(sys._getframe(), included))
    starts = [frame.f_code.co_firstlineno for frame in running]
    whole = stack_of(list(map(line_of, running)), starts, may_be_cut=False)
    is_cut = whole.functions != stack.functions
    return stack._replace(may_be_cut=True, example=whole) if is_cut else stack


def _users_frames(frame: FrameType | None, included: Iterable[str]) -> Iterator[FrameType]:
    while frame:
        if user_code.code_kind(frame.f_code.co_filename, included) == _core.USER_CODE:
            yield frame
        frame = frame.f_back


class TreeBuilder:
    """`entered_from` has the frames that were running whenever the profile was entered."""

    def __init__(self, entered_from: Iterable[Frame]) -> None:
        self._entries = {(frame.file, frame.function, frame.line) for frame in entered_from}
        self._entering_functions = {(file, name) for file, name, _ in self._entries}
        self._whole: dict[Chain, float] = collections.defaultdict(float)
        self._cut: dict[Chain, float] = collections.defaultdict(float)
        self._examples: set[Chain] = set()
        self._bare: list[tuple[Sequence[Frame], float]] = []

    def add(self, stack: Stack, seconds: float) -> None:
        outermost = stack.functions[0]
        reaches_the_entry = (outermost.file, outermost.name) in self._entering_functions
        is_cut = stack.may_be_cut and not reaches_the_entry
        start = min(self._frames_around(stack), len(stack.functions) - 1)
        (self._cut if is_cut else self._whole)[stack.functions[start:]] += seconds
        if is_cut and stack.example:
            self._examples.add(stack.example.functions[self._frames_around(stack.example) :])

    def add_outside(self, stack: Stack, seconds: float, is_waiting: bool) -> None:
        """A forked worker that waits for a task still has its parent's frames, and is in none."""
        if not is_waiting or self._frames_around(stack) < len(stack.functions):
            self.add(stack, seconds)

    def add_frames(self, frames: Sequence[Frame], seconds: float) -> None:
        """Add a stack that was found without its functions' code, as the page guard finds one."""
        self._bare.append((frames, seconds))

    def _add_bare_stacks(self) -> None:
        """Take each frame to be in the function of its name that other stacks have shown."""
        chains = [*self._whole, *self._cut] if self._bare else []
        starts = {(each.file, each.name): each.line for chain in chains for each in chain}
        for frames, seconds in self._bare:
            first_lines = [starts.get((each.file, each.function), each.line) for each in frames]
            self.add(stack_of(frames, first_lines, may_be_cut=True), seconds)

    def _frames_around(self, stack: Stack) -> int:
        """Count the outer frames that have not moved since they started the profile.

        They are a launcher's, or the callers of a profiled function, and are left out of the tree.
        """
        for depth, (function, line) in enumerate(zip(stack.functions, stack.lines, strict=True)):
            if (function.file, function.name, line) not in self._entries:
                return depth
        return len(stack.functions)

    def tree(self) -> list[CallPath]:
        self._add_bare_stacks()
        root = Branch()
        for chain, seconds in self._whole.items():
            if seconds > 0:
                root.add(chain, seconds)
        callers = self._callers_of({chain[0] for chain in self._cut})
        for chain, seconds in self._cut.items():
            if seconds > 0:
                root.add((*callers[chain[0]], *chain), seconds)
        _drop_the_smallest(root)
        return as_list(root)

    def _callers_of(self, functions: set[Function]) -> dict[Function, Chain]:
        """Find where to hang each chain that lost its outer callers.

        If whole chains reach its function in only one way, it goes there. If in several, it goes
        below the callers that those have in common, and says that the rest are unknown.
        """
        ways: dict[Function, set[Chain]] = {function: set() for function in functions}
        for chain in [*self._whole, *self._examples]:
            for function in functions.intersection(chain):
                ways[function].add(chain[: chain.index(function)])
        return {function: _common_callers(function, found) for function, found in ways.items()}


def _common_callers(function: Function, ways: set[Chain]) -> Chain:
    if len(ways) <= 1:
        return next(iter(ways), ())
    first, last = min(ways), max(ways)  # What these two share, all share.
    pairs = enumerate(zip(first, last, strict=False))
    shared = next((depth for depth, (one, other) in pairs if one != other), len(first))
    return *first[:shared], function._replace(name=UNKNOWN_CALLERS)


def _drop_the_smallest(root: Branch) -> None:
    """In a very large tree, join each function's smallest callees into one."""
    branches = [(chain[-1], branch) for chain, branch in root.walk()]
    if len(branches) <= _MOST_BRANCHES:
        return
    small_s = sorted((branch.time_s for _, branch in branches), reverse=True)[_MOST_BRANCHES]
    for function, branch in branches:
        if small := [each for each, callee in branch.callees.items() if callee.time_s <= small_s]:
            time_s = sum(branch.callees.pop(each).time_s for each in small)
            branch.callees[function._replace(name=SMALL_CALLS)] = Branch(time_s, time_s)
