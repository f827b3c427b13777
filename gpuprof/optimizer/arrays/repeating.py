"""Takes a whole `for` loop over time steps into a kernel, so that its guard runs only once.

The body is read like any run. The guard is about the first pass, so this module makes sure that
what it tests holds for every later pass too.
"""

import ast
import re

from .given import UNKNOWN, Given, Thing, as_array, as_index, is_array, literal, of_index
from .indices import Unsupported, index_of
from .program import Array, Program, Repeat
from .runs import Run
from .steps import Buffer, Leaf, Load, Parameter, with_leaves


def read(run: Run, loop: ast.For) -> None:
    program, numbers = run.program, loop.iter
    if not isinstance(numbers, ast.Call) or not isinstance(loop.target, ast.Name) or loop.orelse:
        raise Unsupported
    if run.callee(numbers)[0] != "range" or numbers.keywords or len(numbers.args) > 2:
        raise Unsupported
    run.nesting += 1  # Nothing may move in front of the kernel.
    bounds = [literal(0), *map(run.value, numbers.args)][-2:]
    start, stop = (as_index(program, each) for each in bounds)
    program.sizes.require_order(start + 1, stop)
    program.repeat = Repeat(name := loop.target.id, start, stop)
    if name in run.variables.used:
        raise Unsupported
    for statement in loop.body:
        if mask := _tested_for_exit(run, statement):
            program.repeat.tested.append((mask, len(program.steps)))
        else:
            run.block([statement])
    assigned = run.variables.assigned
    if name in assigned:
        raise Unsupported
    _carry(program, assigned)
    _without_counter(program)
    # Whatever the caller works out must be the same in every pass.
    varying = [name, *(text for text, thing in assigned.items() if not _is_kept(text, thing))]
    owners = (
        each.value if isinstance(each, ast.Attribute) else each for each in run.variables.places
    )
    if any(_mentions(ast.unparse(each), varying) for each in owners):
        raise Unsupported
    carried = [each.variable for each in program.repeat.carried]
    texts = [*program.inputs, *program.numbers, *program.conditions, *program.premises]
    if any(_mentions(each, varying) for each in texts if each not in carried):
        raise Unsupported
    if not program.read_early.isdisjoint([*program.changed_inputs, *program.repeat.carried]):
        raise Unsupported
    # The kernel tests a mask after each pass, so the guard makes the test before the first.
    program.conditions += [f"{x.text}.any()" for x, steps in program.repeat.tested if not steps]
    last = of_index(stop - 1)
    for text, thing in assigned.items():
        if (
            isinstance(thing, Given)
            and text not in carried
            and (program.repeat.tested or _mentions(thing.text, varying))
        ):
            assigned[text] = UNKNOWN
    is_plain = getattr(bounds[1], "dtypes", ()) == ("int",) and not _mentions(last.text, varying)
    assigned[name] = last if is_plain and not program.repeat.tested else UNKNOWN
    run.statements.append(loop)


def _tested_for_exit(run: Run, statement: ast.stmt) -> Buffer | None:
    match statement:
        case ast.If(ast.UnaryOp(ast.Not(), test), [ast.Break()], []):
            return run.tested_mask(test)
    return None


def _is_kept(text: str, thing: Thing) -> bool:
    return isinstance(thing, Given) and thing.text == text


def _carry(program: Program, assigned: dict[str, Thing]) -> None:
    """Note the arrays that one pass hands to the next, which must be like those that it got."""
    assert program.repeat
    carried = program.repeat.carried
    while texts := [
        text
        for text, array in program.inputs.items()
        if text in assigned and array.buffer not in carried and not _is_kept(text, assigned[text])
    ]:
        old, thing = program.inputs[texts[0]], assigned[texts[0]]
        new = as_array(program, thing) if is_array(thing) else Array((), "", old.element)
        if not old.buffer or not new.buffer or new.mask or old.buffer in program.tables:
            raise Unsupported
        if (new.dtype, new.rank, new.is_transposed) != (old.dtype, old.rank, old.is_transposed):
            raise Unsupported
        for mine, theirs in zip(old.shape, new.shape, strict=True):
            program.sizes.require_equal(mine, theirs)
        carried[old.buffer] = new.buffer
    for text in [each for each in program.numbers if isinstance(assigned.get(each), Array)]:
        _carry_total(program, text, as_array(program, assigned[text]))
    # No two names may come to mean the same array.
    handed = list(carried.values())
    if len(set(handed)) < len(handed) or any(x.text and x not in carried for x in handed):
        raise Unsupported


def _carry_total(program: Program, text: str, new: Array) -> None:
    """Let a number such as `energy` in `energy += x.sum()` be a float that the kernel keeps."""
    assert program.repeat
    dtypes = set(program.numbers[text])
    is_float = "float64" in dtypes and dtypes <= {"int", "float", "float64"}
    if not is_float or new.rank or new.dtype != "float64" or not new.buffer:
        raise Unsupported
    if text in program.sizes.known:
        raise Unsupported
    total = Buffer(new.name, "float64", (), f"float({text})")

    def change(leaf: Leaf) -> Leaf:
        is_total = isinstance(leaf, Parameter) and leaf.text in (text, total.text)
        return Load(total, ()) if is_total else leaf

    program.steps = [each.changed(lambda x: with_leaves(x, change)) for each in program.steps]
    program.repeat.carried[total] = new.buffer


def _without_counter(program: Program) -> None:
    """Let the guard test the first and the last position in place of the loop's variable."""
    assert program.repeat
    sizes, repeat = program.sizes, program.repeat
    name, start, stop = repeat.variable, repeat.start, repeat.stop
    program.numbers.pop(name, None)
    if not (size := sizes.known.get(name)):
        return
    equal = [*map(index_of, sizes.solved), *sizes.solved.values(), *sizes.zeros]
    inner = [index_of(x) for each in sizes.naturals for x, _ in each.terms if x != size]
    if any(size in each.symbols() for each in (*equal, *inner)):
        raise Unsupported
    sizes.naturals = [x.replacing({size: end}) for x in sizes.naturals for end in (start, stop - 1)]


def _mentions(text: str, variables: list[str]) -> bool:
    """An assignment to an attribute or item may change whatever has its last word in it."""
    for each in variables:
        word = re.findall(r"\w+", each.partition("[")[0])[-1]
        if re.search(rf"\b{word}\b", text):
            return True
    return False
