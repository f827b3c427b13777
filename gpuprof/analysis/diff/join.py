"""Finds the call sites of one run in another, after the program has been edited or moved."""

import bisect
import collections
import functools
import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from ...model import Apply

_TOKEN = re.compile(r"\w+|[^\w\s]")
_ARRAY_MODULE = re.compile(r"\b(numpy|cupy|np|cp)\.")
_NEIGHBOURS = 4  # candidates on each side of the expected line; all of them would be quadratic
_NEARBY_LINES = 10
_COMMON_FILES = 20  # an expression in more files than this identifies none of them
# The share of its tokens that an edited expression must keep.
_ALIKE_IN_PLACE, _ALIKE_NEARBY, _ALIKE_IN_FUNCTION = 0.3, 0.6, 0.8


@dataclass(eq=False, slots=True)
class DiffSite:
    """One op at one position, on any device. With no op, the time outside ops at one line."""

    file: str
    line: int
    column: int
    function: str
    op: str
    source: str
    time_s: float = 0.0
    applies: list[Apply] = field(default_factory=list)
    text: str = ""  # the source, however it is spaced, and whichever array module it names
    context: int = 0  # is equal for sites whose lines hold the same ops
    home: str = ""  # the path that its file has in the later run
    partner: "DiffSite | None" = None

    @property
    def work(self) -> tuple[object, ...]:
        return sum(each.calls for each in self.applies), [each.inputs for each in self.applies]


def join(before: Sequence[DiffSite], after: Sequence[DiffSite]) -> None:
    """Set the `partner` of each site that both runs have. The surest matches are made first."""
    before, after = _prepared(before), _prepared(after)
    homes = _match_files(before, after)
    for site in before:
        site.home = homes.get(site.file, site.file)
    keys: list[Callable[[DiffSite], Hashable]] = [
        lambda site: (site.home, site.op, site.text, site.function, site.context),
        lambda site: (site.home, site.op, site.text, site.function),
        lambda site: (site.home, site.op, site.text),
    ]
    for key in keys:
        groups = _unmatched_groups(before, after, key)
        for old, new in groups:
            if len(old) == len(new):
                _pair(zip(old, new, strict=True))
        lines = _LineMap(before)
        for old, new in groups:
            if len(old) != len(new):
                _pair(_align(old, new, lines))
    moved = _unmatched_groups(before, after, lambda site: (site.op, site.text, site.function))
    for old, new in moved:  # to another file, with its function
        if len(old) == len(new) and old[0].text and old[0].function != "<module>":
            _pair(zip(old, new, strict=True))
    lines = _LineMap(before)
    for old, new in _unmatched_groups(before, after, lambda site: (site.home, site.op)):
        _pair(_edited(old, new, lines))


def _prepared(sites: Sequence[DiffSite]) -> list[DiffSite]:
    ordered = sorted(sites, key=lambda site: (site.file, site.line, site.column, site.op))
    for _, group in itertools.groupby(ordered, lambda site: (site.file, site.line)):
        on_line = list(group)
        for site in on_line:
            site.home = site.file
            site.text = " ".join(_TOKEN.findall(_ARRAY_MODULE.sub("xp.", site.source)))
        context = hash(frozenset(site.text for site in on_line if site.op))
        for site in on_line:
            site.context = context
    return ordered


def _pair(pairs: Iterable[tuple[DiffSite, DiffSite]]) -> None:
    for old, new in pairs:
        if not (old.partner or new.partner):
            old.partner, new.partner = new, old


def _unmatched_groups(
    before: Sequence[DiffSite], after: Sequence[DiffSite], key: Callable[[DiffSite], Hashable]
) -> list[tuple[list[DiffSite], list[DiffSite]]]:
    groups: dict[Hashable, tuple[list[DiffSite], list[DiffSite]]] = {}
    for site in before:
        if not site.partner:
            groups.setdefault(key(site), ([], []))[0].append(site)
    for site in after:
        if not site.partner and (group := groups.get(key(site))):
            group[1].append(site)
    return [group for group in groups.values() if group[1]]


def _match_files(before: Sequence[DiffSite], after: Sequence[DiffSite]) -> dict[str, str]:
    """Pair files by path, then by ever shorter ends of it, then by what is in them."""
    old, new = _contents(before), _contents(after)
    homes = {file: file for file in old if file in new}
    parts = {file: tuple(re.split(r"[\\/]", file)) for file in (*old, *new)}
    for length in range(max(map(len, parts.values()), default=0), 0, -1):
        ends: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, files in enumerate([old.keys() - homes, new.keys() - homes.values()]):
            for file in files:
                ends.setdefault(parts[file][-length:], ([], []))[side].append(file)
        homes |= {a[0]: b[0] for a, b in ends.values() if len(a) == len(b) == 1}
    old_left, new_left = sorted(old.keys() - homes), new.keys() - homes.values()
    holders = collections.defaultdict(list)
    for file in new_left:
        for expression in new[file]:
            holders[expression].append(file)
    shared = collections.Counter(
        (file, other)
        for file in old_left
        for expression in old[file]
        if len(holders[expression]) <= _COMMON_FILES
        for other in holders[expression]
    )
    for (file, other), count in sorted(shared.items(), key=lambda item: (-item[1], item[0])):
        is_alike = 3 * count >= min(len(old[file]), len(new[other]))
        if is_alike and file not in homes and other in new_left:
            homes[file] = other
            new_left.remove(other)
    return homes


def _contents(sites: Sequence[DiffSite]) -> dict[str, set[tuple[str, str]]]:
    contents: dict[str, set[tuple[str, str]]] = {}
    for site in sites:
        contents.setdefault(site.file, set()).add((site.op, site.text))
    return contents


class _LineMap:
    """Where an earlier line should be now, to judge by the matched sites above and below it."""

    def __init__(self, before: Sequence[DiffSite]) -> None:
        self._anchors: dict[str, list[tuple[int, int]]] = {}
        for site in before:
            if site.partner and site.partner.file == site.home:
                self._anchors.setdefault(site.file, []).append((site.line, site.partner.line))

    def expected(self, site: DiffSite) -> list[int]:
        anchors = self._anchors.get(site.file, [])
        index = bisect.bisect_left(anchors, (site.line, 0))
        around = anchors[max(index - 1, 0) : index + 1]
        if around and around[-1][0] == site.line:
            return [around[-1][1]]
        return [site.line + now - was for was, now in around] or [site.line]


def _align(
    old: list[DiffSite], new: list[DiffSite], lines: _LineMap
) -> Iterable[tuple[DiffSite, DiffSite]]:
    """Pair all of the fewer copies of one expression with some of the others, keeping order."""
    expected = {site: lines.expected(site) for site in old} | {site: [site.line] for site in new}
    few, many = sorted([old, new], key=len)
    places, start = [expected[site][0] for site in many], 0

    def misfit(site: DiffSite, index: int) -> tuple[int, ...]:
        other = many[index]
        gaps = [abs(a - b) for a in expected[site] for b in expected[other]]
        return site.work != other.work, min(gaps), sum(gaps), abs(site.column - other.column)

    for done, site in enumerate(few):
        last = len(many) - len(few) + done
        near = bisect.bisect_left(places, expected[site][0], start, last)
        candidates = range(max(near - _NEIGHBOURS, start), min(near + _NEIGHBOURS, last) + 1)
        best = min(candidates, key=functools.partial(misfit, site))
        yield (site, many[best]) if few is old else (many[best], site)
        start = best + 1


def _edited(
    old: list[DiffSite], new: list[DiffSite], lines: _LineMap
) -> list[tuple[DiffSite, DiffSite]]:
    """Return pairs that may be one expression before and after an edit, the likeliest first."""
    tokens = {site: set(site.text.split()) - set("().,") for site in (*old, *new)}
    places, scored = [site.line for site in new], []
    for site in old:
        expected = lines.expected(site)
        starts = {max(bisect.bisect_left(places, line) - _NEIGHBOURS, 0) for line in expected}
        nearest = (each for start in starts for each in new[start : start + 2 * _NEIGHBOURS])
        for other in dict.fromkeys(nearest):
            ours, theirs = tokens[site], tokens[other]
            likeness = 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
            gap = min(abs(other.line - line) for line in expected)
            if site.function != other.function:
                needed = _ALIKE_NEARBY if gap == 0 else 1.0
            elif gap == 0:
                needed = _ALIKE_IN_PLACE if ours and theirs else 0.0  # a run may lack its source
            else:
                needed = _ALIKE_NEARBY if gap <= _NEARBY_LINES else _ALIKE_IN_FUNCTION
            if likeness >= needed:
                scored.append((likeness + 0.25 / (1 + gap), site, other))
    return [(site, other) for _, site, other in sorted(scored, key=lambda each: -each[0])]
