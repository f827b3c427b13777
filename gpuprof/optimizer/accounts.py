"""Keeps the account of what was changed and what was left alone, in the user's own line numbers."""

import ast
import difflib
import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..model import Operand
from ..model.optimization import Improvement, LeftAlone, Why
from ..report import units
from . import names
from .evidence import Evidence
from .rewrites import Rewrite
from .sources import Source, blocks
from .trials import Verdict

_WORTH_A_WORD = 0.05  # of the run
_BRIEF_S = 1e-5  # A statement as brief as this is hot only because of the loop around it.
_ON_REQUEST: tuple[Why, ...] = "precision", "amplified"
# Of several rewrites of the same lines, the first of these outcomes is the one to report.
_MOST_USEFUL: tuple[Why, ...] = (
    *_ON_REQUEST,
    *("longer run", "needs Numba", "out of time", "no faster", "unchecked", "other result"),
    "no rule",
)


class Account:
    """`originals` holds each of the user's files as it was, by its path."""

    def __init__(self) -> None:
        self.originals: dict[str, Source] = {}
        self._evidence_of: dict[Source, Evidence] = {}
        self._left: list[LeftAlone] = []

    def begin_round(self, evidence: Evidence) -> None:
        self._latest = evidence
        for source in evidence.sources:
            self.originals.setdefault(source.path, source)
            self._evidence_of[source] = evidence

    def leave(
        self,
        rewrite: Rewrite,
        why: Why,
        verdict: Verdict | None = None,
        detail: str = "",
        scale: float | None = None,
    ) -> None:
        was_timed = verdict is not None and verdict.checks > 0
        entry = replace(
            self._entry(rewrite.source, rewrite.statements, why),
            rule=rewrite.rule,
            detail=detail or (verdict.detail if verdict else ""),
            speed_up=verdict.speed_up if verdict and was_timed else None,
            difference=verdict.difference if verdict and was_timed else None,
            scale=scale,
            code=rewrite.code if why in _ON_REQUEST else "",
        )
        self._left.append(entry)

    def note_unmatched(self, proposals: Sequence[Rewrite]) -> None:
        """Note the hot statements that no proposal covers, here or from a caller."""
        evidence = self._latest
        covered = set(names.walk(each for rewrite in proposals for each in rewrite.statements))
        covered |= set(names.walk(f for x in proposals for f in evidence.callees(x.statements)))
        self._left = [each for each in self._left if each.why != "no rule"]

        def is_covered(statement: ast.stmt) -> bool:
            # Only statements are compared, since every tree shares one node for `+` or `Load`.
            return any(isinstance(x, ast.stmt) and x in covered for x in ast.walk(statement))

        def is_large(statement: ast.stmt) -> bool:
            least_s = max(_WORTH_A_WORD * evidence.whole_s, _BRIEF_S * evidence.runs(statement))
            return evidence.time_s([statement]) >= least_s

        for statement in filter(is_large, evidence.hot_statements()):
            bodies = [*blocks(statement), *(each.body for each in evidence.callees([statement]))]
            # A loop or a call answers for its parts if those are too small to be listed.
            listed = [x for body in bodies for x in body if is_large(x) or is_covered(x)]
            is_own = evidence.time_s(listed) < evidence.time_s([statement]) / 2
            if is_own and not is_covered(statement):
                source = evidence.source(statement)
                self._left.append(self._entry(source, [statement], "no rule"))

    def improvements(self, changes: Iterable[Verdict]) -> list[Improvement]:
        return [self._improvement(each) for each in changes]

    def left_alone(self, improvements: Sequence[Improvement]) -> list[LeftAlone]:
        """Return one entry for each place that was not changed, the hottest first."""
        found: list[LeftAlone] = []
        entries = [replace(x, share=self._share(x)) for x in reversed(self._left) if x.source]
        entries = [each for each in entries if each.share >= _WORTH_A_WORD]
        for entry in sorted(entries, key=lambda x: (_MOST_USEFUL.index(x.why), -(x.speed_up or 0))):
            # A rewrite of a cheap line does not answer for the costly lines around it.
            taken: list[LeftAlone | Improvement] = [x for x in found if 2 * x.share >= entry.share]
            if entry.why not in _ON_REQUEST:
                taken += improvements
            if not any(_overlap(entry, each) for each in taken):
                found.append(entry)
        return sorted(found, key=lambda each: -each.share)

    def _share(self, entry: LeftAlone) -> float:
        """Return the share in the last version profiled, whichever round made the entry."""
        evidence, lines = self._latest, range(entry.line, entry.end_line + 1)
        inside = [
            statement
            for statement in evidence.hot_statements()
            if (source := evidence.source(statement)).path == entry.file
            and all(line in lines for line in self._lines(source, [statement]))
        ]
        outermost = [x for x in inside if set(evidence.source(x).ancestors(x)).isdisjoint(inside)]
        return evidence.time_s(outermost) / evidence.whole_s

    def _entry(self, source: Source, statements: Sequence[ast.stmt], why: Why) -> LeftAlone:
        """Its `source` is empty if the statements are not the user's, but an earlier round's."""
        line, end_line = self._lines(source, statements)
        text = self.originals[source.path].lines[line - 1].strip()
        is_users = bool(statements) and text == source.lines[statements[0].lineno - 1].strip()
        return LeftAlone(
            file=source.path,
            line=line,
            end_line=end_line,
            source=text if is_users else "",
            share=0.0,
            why=why,
        )

    def _improvement(self, verdict: Verdict) -> Improvement:
        rewrite = verdict.rewrite
        line, end_line = self._lines(rewrite.source, rewrite.statements)
        return Improvement(
            file=rewrite.source.path,
            line=line,
            end_line=end_line,
            rule=rewrite.rule,
            reason=rewrite.reason,
            speed_up=verdict.speed_up if rewrite.statements else None,
            calls=verdict.calls,
            checked_calls=verdict.checks,
            kinds=verdict.kinds,
            inputs=self._largest_inputs(rewrite),
            difference=verdict.difference,
            changes_precision=rewrite.changes_precision,
        )

    def _largest_inputs(self, rewrite: Rewrite) -> str:
        evidence, inputs = self._evidence_of[rewrite.source], names.read_first(rewrite.statements)
        arrays = {}
        for node in names.walk(rewrite.statements):
            root = node.value if isinstance(node, ast.Attribute) else node
            if isinstance(node, ast.expr) and isinstance(root, ast.Name) and root.id in inputs:
                for value in evidence.values(node):
                    if value.is_array and not (root is not node and evidence.values(root)[0].dtype):
                        arrays[ast.unparse(node)] = value
        largest = sorted(arrays.items(), key=lambda pair: -pair[1].size)[:3]
        return ", ".join(
            f"{name} {units.operand(Operand(x.dtype, x.shape))}" for name, x in largest
        )

    def _lines(self, source: Source, statements: Sequence[ast.stmt]) -> tuple[int, int]:
        if not statements:
            return 0, 0
        origins = _origins(self.originals[source.path], source)
        first, last = (
            origins[statements[0].lineno - 1],
            origins[(statements[-1].end_lineno or 1) - 1],
        )
        return first[0], max(last[1], first[0])


@functools.lru_cache(maxsize=32)
def _origins(original: Source, patched: Source) -> list[tuple[int, int]]:
    """Return, for each patched line, the first and last original line that it stands for."""
    old, new = ([line.strip() for line in each.lines] for each in (original, patched))
    origins = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        for offset in range(new_end - new_start):
            first = min(start + 1 + (offset if tag == "equal" else 0), len(old))
            origins.append((first, first if tag == "equal" else max(end, first)))
    return origins


def _overlap(first: LeftAlone, second: LeftAlone | Improvement) -> bool:
    is_apart = first.end_line < second.line or second.end_line < first.line
    return first.file == second.file and not is_apart
