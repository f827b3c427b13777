"""The call tree of the user's functions, as it is saved and as a tree that can be added to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(kw_only=True)
class CallPath:
    """One of the user's functions, as reached through one chain of callers.

    Its times hold ops and the time outside them. In a list of these, each is followed by its
    callees, the costliest first.
    """

    path: tuple[str, ...]  # the functions' names, outermost first, ending with this one's
    file: str
    line: int  # where its definition starts
    time_s: float  # with its callees
    own_s: float  # without them; the libraries that it calls count as its own


class Function(NamedTuple):
    """What tells functions apart. A name is not enough, since every module is `<module>`."""

    file: str
    line: int
    name: str


@dataclass
class Branch:
    """A function with all that it called. A tree's root stands for no function."""

    time_s: float = 0.0
    own_s: float = 0.0
    callees: dict[Function, "Branch"] = field(default_factory=dict)

    def callee(self, function: Function) -> "Branch":
        return self.callees.get(function) or self.callees.setdefault(function, Branch())

    def add(self, chain: Iterable[Function], own_s: float) -> None:
        """Charge time to the last function of a chain, which starts with the outermost."""
        branch = self
        for function in chain:
            branch = branch.callee(function)
            branch.time_s += own_s
        branch.own_s += own_s

    def walk(self) -> Iterator[tuple[tuple[Function, ...], "Branch"]]:
        """Yield each branch below this one with its chain, callers before their callees."""
        pending: list[tuple[tuple[Function, ...], Branch]] = [((), self)]
        while pending:
            chain, branch = pending.pop()
            if chain:
                yield chain, branch
            callees = sorted(branch.callees.items(), key=lambda each: -each[1].time_s)
            pending += (((*chain, function), callee) for function, callee in reversed(callees))


def as_tree(*lists: Iterable[CallPath]) -> Branch:
    """Add up saved call trees. An entry's caller is the last one before it with a shorter path."""
    root = Branch()
    for entries in lists:
        callers = [root]
        for entry in entries:
            if entry.path:
                del callers[len(entry.path) :]
                branch = callers[-1].callee(Function(entry.file, entry.line, entry.path[-1]))
                branch.time_s += entry.time_s
                branch.own_s += entry.own_s
                callers.append(branch)
    return root


def as_list(root: Branch) -> list[CallPath]:
    return [
        CallPath(
            path=tuple(function.name for function in chain),
            file=chain[-1].file,
            line=chain[-1].line,
            time_s=branch.time_s,
            own_s=branch.own_s,
        )
        for chain, branch in root.walk()
    ]
