"""Turns a run that has been read into a rewrite: the kernel, and its call beside the old code."""

import ast
import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from .. import names
from ..guards import guarded
from ..rewrites import Rewrite
from ..sources import indent
from . import conditions, kernels, layout, plan
from .given import Given, Thing, parsed
from .indices import Unsupported
from .program import Array
from .runs import Run
from .steps import Buffer, loads

_REASON = "Compiled loops do this in fewer passes, without NumPy's temporary arrays."


def rewrite(run: Run, name: str) -> Rewrite:
    source, program, first = run.source, run.program, run.statements[0]
    if not source.has_own_lines(run.statements):
        raise Unsupported
    results: dict[ast.expr, str] = {}
    for node, array in run.results.items():
        results[node] = run.fresh(getattr(array, "name", "results"), list(results.values()))
    wanted_things = _live(run) | {results[node]: x for node, x in run.results.items()}
    packing = _unpacked(run, results, wanted_things)
    returned = [] if packing else _returned(run, results, wanted_things)
    if returned:
        wanted_things = {each: wanted_things[each] for each in returned}
    carried = program.repeat.carried if program.repeat else {}
    handed = {each.variable: each for each in carried if each.variable in wanted_things}
    spelt, buffers = _outputs(run, wanted_things, handed)
    if not set(buffers.values()).isdisjoint(carried.values()):
        raise Unsupported
    buffers |= handed
    outputs = list(dict.fromkeys(buffers.values()))
    stages = plan.stages(program, outputs)
    numba, imports = run.around.module("numba", first)
    kernel = kernels.written(source, program, stages, outputs, name, numba)
    dtypes = " ".join([*kernel.definitions, *(each.dtype for each in program.inputs.values())])
    is_narrow = "float32" in dtypes or "complex64" in dtypes
    guard = conditions.guard(source, first, program, kernel.arrays, is_narrow)
    call = f"{name}({', '.join(kernel.arguments)})"
    level = len(source.margin(first).expandtabs(4)) // 4 + 1
    hoisted = {node: text for node, text in run.early.items() if isinstance(node, ast.expr)}
    tests = [row for x in guard.conditions for row in ["\n".join(layout.lines("", x, level + 1))]]
    if not tests:
        raise Unsupported
    is_direct = len(outputs) == len(buffers) and (
        len(outputs) == 1 or all(x.shape for x in outputs)
    )
    if returned and len(buffers) == len(returned) and is_direct:
        new = "\n".join(layout.lines("return ", _typed(run, call, outputs), level))
        head = guarded(tests, new, "pass").removesuffix("\nelse:\n" + indent("pass"))
        code = [head, _old(run, run.statements, hoisted)]
    else:
        new = "\n".join([*_assignments(run, call, spelt, buffers, level), *packing])
        old = [_old(run, [each for each in run.statements if each is not run.last], hoisted)]
        old += [f"{text} = {source.text(node, hoisted)}" for node, text in results.items()]
        code = [guarded(tests, new, "\n".join(filter(None, old)))]
        code += [source.code([run.last], _outermost(results, hoisted))] if run.last else []
    early = [
        f"{text} = {source.text(node)}" if isinstance(node, ast.expr) else source.code([node])
        for node, text in run.early.items()
    ]
    return Rewrite(
        rule="array kernel",
        reason=_REASON,
        source=source,
        statements=run.statements,
        code="\n".join([*early, *code]),
        imports=tuple(dict.fromkeys([*run.imports, *imports])),
        definitions=(*guard.definitions, *kernel.definitions),
    )


def _outermost(results: dict[ast.expr, str], hoisted: dict[ast.expr, str]) -> dict[ast.expr, str]:
    inner = set(names.walk(results))
    return {node: text for node, text in hoisted.items() if node not in inner} | results


def _live(run: Run) -> dict[str, Thing]:
    """Return what the run assigned and something may read: attributes and items come first."""
    live = run.evidence.read_later(run.statements)
    if run.last:
        inside = set(names.walk(run.results))
        rest = (x for x in ast.walk(run.last) if isinstance(x, ast.Name) and x not in inside)
        live |= {each.id for each in rest}
        if isinstance(run.last, ast.Assign) and not run.around.catches_exceptions:
            read = {
                x.id
                for x in ast.walk(run.last)
                if isinstance(x, ast.Name) and x not in inside and isinstance(x.ctx, ast.Load)
            }
            is_pure = run.around.only_reads(run.last)
            live -= names.written([run.last]) - read if is_pure else set()
    assigned = sorted(run.variables.assigned.items(), key=lambda each: each[0].isidentifier())
    return {text: thing for text, thing in assigned if text in live or not text.isidentifier()}


def _unpacked(run: Run, results: dict[ast.expr, str], things: dict[str, Thing]) -> list[str]:
    """Put its items in place of each variable's tuple or list. Return the code that packs them."""
    made = {text: node for node, text in results.items()}
    for node in names.walk(each for each in run.statements if each is not run.last):
        if isinstance(node, ast.Assign):
            made |= {ast.unparse(each): node.value for each in node.targets}
    rows, types = [], []
    for text, thing in list(things.items()):
        if isinstance(thing, tuple):
            types.append(run.around.sequence_type(made[text]) if text in made else "")
            # Two variables may have meant the very same list.
            is_plain = thing and text.isidentifier() and types[-1] and types.count("list") < 2
            if not is_plain or not all(isinstance(each, Array) for each in thing):
                raise Unsupported
            items = [run.fresh(f"{text}_{number}", list(things)) for number in range(len(thing))]
            del things[text]
            things |= dict(zip(items, thing, strict=True))
            listed = ", ".join(items)
            rows.append(f"{text} = {_tidy(f'[{listed}]' if types[-1] == 'list' else f'{listed},')}")
    return rows


def _returned(run: Run, results: dict[ast.expr, str], things: dict[str, Thing]) -> list[str]:
    """Return the variables that the last statement returns, if the run leaves nothing else."""
    if not isinstance(run.last, ast.Return) or not run.last.value:
        return []
    value = run.last.value
    parts = value.elts if isinstance(value, ast.Tuple) and len(value.elts) > 1 else [value]
    texts = [results.get(each, getattr(each, "id", "")) for each in parts]
    is_all = len(set(texts)) == len(texts) and set(texts) == things.keys()
    return (
        texts
        if is_all and things.keys().isdisjoint(run.evidence.read_later(run.statements))
        else []
    )


def _outputs(
    run: Run, things: dict[str, Thing], handed: Collection[str]
) -> tuple[dict[str, str], dict[str, Buffer]]:
    """Return the values that the caller can spell, and the buffers that the kernel must return.

    The variables that one pass of a loop has `handed` to the next are left out.
    """
    spelt, buffers = {}, {}
    for target, thing in things.items():
        if target in handed:
            continue
        if isinstance(thing, Given):
            spelt[target] = thing.text
            continue
        if not isinstance(thing, Array) or thing.mask:
            raise Unsupported
        inner = {each.buffer for each in loads(thing.element)}
        if any(each.text for each in inner):
            if thing not in run.views:
                raise Unsupported
            spelt[target] = run.views[thing]
            continue
        if not thing.buffer:  # A view of a temporary can be a copy, if nothing else sees the rest.
            others = (x for key, x in things.items() if key != target and isinstance(x, Array))
            if any(load.buffer in inner for each in others for load in loads(each.element)):
                raise Unsupported
            thing = run.program.stored(replace(thing, name=f"{thing.name}_part"))
        if not thing.buffer or thing.is_transposed != thing.buffer.is_fortran:
            raise Unsupported
        buffers[target] = thing.buffer
    return {target: text for target, text in spelt.items() if target != text}, buffers


def _typed(run: Run, call: str, outputs: Sequence[Buffer]) -> str:
    """Numba returns Python's own numbers, where NumPy gives its scalars."""
    if len(outputs) != 1 or outputs[0].shape:
        return call
    return f"{run.program.numpy}.{outputs[0].dtype.replace('bool', 'bool_')}({call})"


def _assignments(
    run: Run, call: str, spelt: dict[str, str], buffers: dict[str, Buffer], level: int
) -> list[str]:
    firsts: dict[Buffer, str] = {}
    for target, buffer in buffers.items():
        firsts.setdefault(buffer, target)
    targets = [*spelt, *buffers]
    # The texts are in terms of the variables before the run, so none may use one that is set.
    for number, target in enumerate(targets):
        read = {
            x for each in targets[number + 1 :] if not each.isidentifier() for x in _words(each)
        }
        if target.isidentifier() and target in read:
            raise Unsupported
    if sum(not each.isidentifier() for each in targets) != len(
        {_slot(x) for x in targets if not x.isidentifier()}
    ):
        raise Unsupported
    left, value, rows = ", ".join(map(_tidy, firsts.values())), _typed(run, call, list(firsts)), []
    is_reread = any(_slot(x) in _words(" ".join([call, *spelt.values()])) for x in spelt)
    if is_reread:
        left = ", ".join(
            [*map(_tidy, spelt), f"({left})" if len(firsts) > 1 else left or run.fresh("_")]
        )
        value = ", ".join([*spelt.values(), value])
    else:
        rows = [f"{_tidy(target)} = {_tidy(text)}" for target, text in spelt.items()]
    rows += layout.lines(f"{left} = " if left else "", value, level)
    for target, buffer in buffers.items():
        if firsts[buffer] != target:
            rows.append(f"{_tidy(target)} = {_tidy(firsts[buffer])}")
        elif not buffer.shape and len(firsts) > 1:
            rows.append(f"{_tidy(target)} = {_typed(run, _tidy(target), [buffer])}")
    return rows


def _tidy(text: str) -> str:
    return layout.tidy(text)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _slot(target: str) -> str:
    """Return the word that any other way to name a variable, attribute or item would hold too."""
    node = parsed(target)
    if isinstance(node, ast.Subscript):
        key = getattr(node.slice, "value", None)
        return (
            key if isinstance(key, str) and key.isidentifier() else _slot(ast.unparse(node.value))
        )
    return str(getattr(node, "attr", target))


def _old(run: Run, statements: Sequence[ast.stmt], hoisted: dict[ast.expr, str]) -> str:
    """Return the statements that do not go before the kernel, as the user wrote them."""
    pieces = []
    for is_early, group in itertools.groupby(statements, lambda each: each in run.early):
        if not is_early:
            if not run.source.has_own_lines(chunk := list(group)):
                raise Unsupported
            pieces.append(run.source.code(chunk, hoisted))
    return "\n".join(pieces)
