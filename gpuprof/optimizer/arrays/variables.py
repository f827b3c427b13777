"""What the variables, attributes and items of containers hold, part of the way through a run."""

import ast
import builtins
import copy
from dataclasses import dataclass, field, replace

from .. import names
from ..values import Value
from .given import UNKNOWN, Closure, Given, Thing, parsed
from .indices import Index, Unsupported
from .program import Array, Program
from .steps import Buffer, loads
from .surroundings import Surroundings


@dataclass
class Frame:
    """A call of one of the user's functions, whose statements become part of the kernel.

    Attributes:
        module: how the caller spells its module or its `__globals__`, if that is another file.
        outer: the calls within which the function was made, from the inside out.
        protected: buffers that it must not change, since its caller has yet to use their values.
    """

    function: ast.FunctionDef | ast.Lambda
    variables: dict[str, Thing]
    module: Given | None = None
    outer: tuple["Frame", ...] = ()
    protected: set[Buffer] | None = None


@dataclass
class Variables:
    """The run's assignments so far.

    Attributes:
        assigned: what each variable, attribute or item holds now, by its text before the run.
        used: every name and attribute that the kernel's caller may have to read.
        named: the buffers that a variable has held, which an assignment must not take over.
        inlined: the user's functions that were read, with the work that one call of each adds.
    """

    around: Surroundings
    first: ast.stmt
    assigned: dict[str, Thing] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    named: set[Buffer] = field(default_factory=set)
    frames: list[Frame] = field(default_factory=list)
    inlined: dict[ast.FunctionDef, int] = field(default_factory=dict)

    def copy(self) -> "Variables":
        parts = dict(self.assigned), set(self.used), set(self.named), list(self.frames)
        return Variables(self.around, self.first, *parts, dict(self.inlined))

    @property
    def places(self) -> list[ast.expr]:
        """The attributes and items that were assigned."""
        return [parsed(each) for each in self.assigned if not each.isidentifier()]

    def of_name(self, program: Program, node: ast.Name) -> Thing:
        evidence, name = self.around.evidence, node.id
        seen = evidence.values(node)
        if self.frames:
            frame = self.frames[-1]
            for each in frame, *frame.outer:
                if name in self.around.local_names(each.function):
                    if each.variables.get(name, UNKNOWN) is UNKNOWN:
                        raise Unsupported
                    return each.variables[name]
            source, home = evidence.source(node), evidence.source(self.first)
            if source is not home:
                if evidence.name(node) == "numpy" and self.around.is_fixed(node, node):
                    return Given(parsed(program.numpy), seen, name)
                if name not in names.written(source.tree.body):
                    is_builtin = hasattr(builtins, name) and evidence.name(node) == name
                    if not is_builtin or not program.is_fixed(node):
                        raise Unsupported
                    return Given(node, seen, name)
                if not frame.module:
                    raise Unsupported
                place: ast.expr = ast.Attribute(frame.module.node, name)
                if not frame.module.seen:
                    if self.around.is_set_from_outside(name):
                        raise Unsupported
                    place = ast.Subscript(frame.module.node, ast.Constant(name))
                return self.of_place(program, Given(place, seen, name))
            callers = set(home.ancestors(self.first)) - set(home.ancestors(frame.function))
            if any(name in self.around.local_names(each) for each in callers):
                raise Unsupported  # The caller has a variable of its own by that name.
        if self.assigned.get(name) is UNKNOWN:
            raise Unsupported
        self.used.add(name)
        return self.assigned.get(name, Given(ast.Name(name), seen, name, is_named=True))

    def of_place(self, program: Program, place: Given) -> Thing:
        """Return what an attribute or item holds, which no other assignment may have changed."""
        node = place.node
        if isinstance(node, ast.Attribute):
            if not self.around.is_plain_attribute(node.attr):
                raise Unsupported
            self.used.add(node.attr)
        for other in self.places:
            if ast.unparse(other) == place.text:
                continue
            if isinstance(node, ast.Attribute) and node.attr == getattr(other, "attr", ""):
                raise Unsupported
            if isinstance(node, ast.Subscript) and isinstance(other, ast.Subscript):
                mine, theirs = ast.unparse(node.value), ast.unparse(other.value)
                if mine != theirs:
                    program.premises.append(f"{mine} is not {theirs}")
                elif not all(isinstance(each.slice, ast.Constant) for each in (node, other)):
                    raise Unsupported
        return self.assigned.get(place.text, place)

    def bind(self, text: str, thing: Thing) -> None:
        if self.frames and text.isidentifier():
            self.frames[-1].variables[text] = thing
        else:
            self.assigned.pop(text, None)  # The last assignment must also be the caller's last.
            self.assigned[text] = thing

    def held(self, program: Program, thing: Thing, name: str) -> Thing:
        """Return a value as a variable holds it: an array's elements are worked out now."""
        if isinstance(thing, tuple):
            return tuple(self.held(program, each, name) for each in thing)
        if isinstance(thing, Closure):
            return thing
        if isinstance(thing, Given):
            is_vague = not thing.is_named and not thing.constant and name
            return replace(thing, name=name, is_named=True) if is_vague else thing
        name, buffer = name or thing.name, thing.buffer
        is_new = bool(buffer and not buffer.text and buffer not in self.named and not thing.mask)
        is_new = is_new and thing.is_fortran == getattr(buffer, "is_fortran", False)
        is_view = (thing.is_view or thing.is_borrowed) and thing.rank
        is_view = is_view and (thing.is_compact or not thing.mask)
        if thing.mask and isinstance(thing.element, Index):
            return thing  # These are the mask's own positions, which nothing can change.
        if not is_new and not is_view and (thing.rank or not buffer):
            thing = program.stored(replace(thing, name=name))
            buffer, is_new = thing.buffer, True
        if buffer and is_new:
            buffer.name, thing = (
                name,
                replace(thing, is_view=bool(thing.rank), is_compact=bool(thing.mask)),
            )
        self.named.update(each.buffer for each in loads(thing.element))
        return replace(thing, name=name)

    def check_change(self, target: Array) -> None:
        protected = self.frames[-1].protected if self.frames else None
        buffer = getattr(target.element, "buffer", None)
        if protected is not None and (not buffer or buffer.text or buffer in protected):
            raise Unsupported

    def seen_at(self, target: ast.expr) -> list[Value]:
        """Return an attribute's values from where else it is named. The guard tests the guess."""
        evidence = self.around.evidence
        found: list[Value] = []
        for source in evidence.sources:
            for node in source.nodes:
                if isinstance(node, ast.Attribute) and node.attr == getattr(target, "attr", ""):
                    parent = source.parent(node)
                    is_set = isinstance(parent, ast.Assign) and node in parent.targets
                    found += evidence.values(parent.value if is_set else node)  # type: ignore[union-attr]
        return found


def with_parts(node: ast.expr, parts: dict[ast.expr, Given]) -> ast.expr:
    """Return a copy of an expression in which its direct parts are the caller's expressions."""
    twin = copy.copy(node)
    for name, part in ast.iter_fields(node):
        if isinstance(part, list):
            setattr(twin, name, [parts[x].node if x in parts else x for x in part])
        elif isinstance(part, ast.expr) and part in parts:
            setattr(twin, name, parts[part].node)
    return twin
