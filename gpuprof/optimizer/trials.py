"""Has the program try some rewrites, and says what became of each."""

import ast
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from . import names
from .evidence import Evidence
from .inside.trying import RUNNING, Candidate, Trying, Unit
from .rewrites import Rewrite
from .runs import Files, Runner
from .sources import Source

_MOST_PLANNED = 16
_LEAST_ALLOWANCE_S = 0.4
_MOST_RUNS = 4  # A crash, or an exception in a call that was not tried, needs another run.


@dataclass(frozen=True, eq=False)
class Verdict:
    """`speed_up` is that of the replaced statements, and `saving_s` is over the whole run."""

    rewrite: Rewrite
    outcome: Literal["same", "differs", "unchecked", "out of time"]
    detail: str = ""
    speed_up: float = 1.0
    saving_s: float = 0.0
    difference: float = 0.0
    checks: int = 0
    calls: int = 0
    kinds: int = 0
    compile_s: float = 0.0


def try_rewrites(
    runner: Runner,
    files: Files,
    evidence: Evidence,
    rewrites: Sequence[Rewrite],
    deadline: float,
) -> list[Verdict]:
    """Return a verdict for each rewrite, in order. Raises OutOfTimeError."""
    verdicts: dict[int, Verdict] = {}
    for number, rewrite in enumerate(rewrites):
        if not rewrite.statements:
            verdicts[number] = Verdict(rewrite, "same", saving_s=rewrite.expected_saving_s)
        elif any(
            isinstance(x, ast.Yield | ast.YieldFrom | ast.Await)
            for x in names.walk(rewrite.statements)
        ):
            verdicts[number] = Verdict(rewrite, "unchecked", "it yields, so it cannot run twice")
    required: dict[tuple[ast.stmt, ...], set[int]] = {}
    failure = "the program did not run to its end"
    for _ in range(_MOST_RUNS):
        places: dict[tuple[ast.stmt, ...], dict[int, Rewrite]] = {}
        for number, rewrite in enumerate(rewrites):
            if number not in verdicts:
                places.setdefault(tuple(rewrite.statements), {})[number] = rewrite
        if not places:
            break
        units = [_unit(runner.keep, evidence, each) for each in places.values()]
        for unit, statements in zip(units, places, strict=True):
            unit.required |= required.get(statements, set())
        # The program itself must still have time to end after the last trial.
        time_limit_s = deadline - time.monotonic() - 2 * evidence.whole_s
        task = Trying(units, {source.path for source in evidence.sources}, time_limit_s)
        finished = runner.run(files, deadline, task)
        if culprit := (finished.folder / RUNNING).read_text():
            verdicts[int(culprit)] = Verdict(
                rewrites[int(culprit)], "differs", "it crashes or hangs"
            )
            continue
        if finished.output.exit_code or finished.answer is None:
            failure = f"the program failed beside it ({finished.last_words})"
            break
        for unit, statements in zip(finished.answer, places, strict=True):
            is_repeated = bool(unit.raised_untried) and statements not in required
            if is_repeated:
                required[statements] = set(unit.raised_untried)
            for each in unit.candidates:
                if each.is_out or not is_repeated:
                    time_s = evidence.time_s(statements)
                    verdicts[each.number] = _verdict(rewrites[each.number], unit, each, time_s)
    return [
        verdicts.get(number) or Verdict(rewrite, "unchecked", failure)
        for number, rewrite in enumerate(rewrites)
    ]


def _verdict(rewrite: Rewrite, unit: Unit, candidate: Candidate, time_s: float) -> Verdict:
    if candidate.mismatch:
        return Verdict(rewrite, "differs", candidate.mismatch)
    if unit.is_out_of_time and not candidate.is_out:
        return Verdict(rewrite, "out of time")
    if unit.obstacle or not candidate.checks:
        return Verdict(rewrite, "unchecked", unit.obstacle or "no call of it could be repeated")
    speed_up = candidate.speed_up
    speed_up = min(speed_up, rewrite.most_speed_up)
    return Verdict(
        rewrite,
        "same",
        speed_up=speed_up,
        saving_s=time_s * (1 - 1 / speed_up) + rewrite.expected_saving_s,
        difference=candidate.difference,
        checks=candidate.checks,
        calls=unit.entries,
        kinds=unit.kinds,
        compile_s=candidate.compile_s,
    )


def _unit(
    keep: Callable[[str, bytes], str], evidence: Evidence, rewrites: dict[int, Rewrite]
) -> Unit:
    first = next(iter(rewrites.values()))
    source, statements = first.source, first.statements
    written, live = names.written(statements), evidence.read_later(statements)
    global_names = _global_names(source, statements, statements)
    old_text = _as_in_its_class(source, statements[0], source.code(statements))
    candidates, nodes = [], list(ast.walk(ast.parse(old_text)))
    for number, rewrite in rewrites.items():
        text = _as_in_its_class(source, statements[0], rewrite.code)
        code = ast.parse(text).body
        nodes += names.walk(code)
        definitions = "\n\n\n".join(rewrite.new_definitions)
        own_names = names.written([*code, *ast.parse(definitions).body]) - written
        candidate = Candidate(
            number,
            text,
            _global_names(source, statements, code),
            # A helper that the file only defines further down is defined again for this code.
            (own_names - names.written([source.tree])) | names.written(ast.parse(definitions).body),
            keep("definitions.py", definitions.encode()),
            rewrite.is_compiled,
            rewrite.changes_precision,
        )
        candidates.append(candidate)
    runs = evidence.runs(statements[0])
    around = source.ancestors(statements[0])
    return Unit(
        path=source.path,
        statements=[source.nodes.index(each) for each in statements],
        code=old_text,
        global_names=global_names,
        names={name for node in nodes if (name := getattr(node, "id", getattr(node, "attr", "")))},
        inputs=sorted(names.read_first(statements)),
        live=live,
        dead=(written - live) & set(global_names),
        has_handler=any(isinstance(each, ast.Try | ast.TryStar | ast.With) for each in around),
        planned={2, *(runs * step // _MOST_PLANNED for step in range(1, _MOST_PLANNED))},
        required={1, (runs + 1) // 2, runs} if runs > 3 else {1, runs},
        allowance_s=max(_LEAST_ALLOWANCE_S, evidence.time_s(statements) / 2),
        candidates=candidates,
    )


def _as_in_its_class(source: Source, near: ast.stmt, code: str) -> str:
    """Spell `self.__x` as Python does inside a class, since a trial runs the code outside it."""
    classes = (each.name for each in source.ancestors(near) if isinstance(each, ast.ClassDef))
    owner, tree = next(classes, "").lstrip("_"), ast.parse(code)
    attributes = (each for each in ast.walk(tree) if isinstance(each, ast.Attribute))
    private = [x for x in attributes if x.attr.startswith("__") and not x.attr.endswith("__")]
    for each in private:
        each.attr = f"_{owner}{each.attr}"
    return ast.unparse(tree) if owner and private else code


def _global_names(
    source: Source, statements: Sequence[ast.stmt], code: Sequence[ast.stmt]
) -> list[str]:
    """Return the names that code in the statements' place would assign in the module."""
    scope = source.scope(statements[0])
    if scope is source.tree:
        return sorted(names.written(code))
    declarations = (node for node in ast.walk(scope) if isinstance(node, ast.Global))
    return sorted({name for x in declarations if source.scope(x) is scope for name in x.names})
