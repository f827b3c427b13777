"""Remembers plans, so that a call like an earlier one is not planned again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..capture._core import companion_of
from ..ops import Op, Recipe
from ..ops.guards import arrays_in
from .functions import require_faithful
from .layout import Expectation
from .plan import OnDevice, as_dtype
from .twins import Twins

_MAX_SHORTCUTS = 50_000


@dataclass(slots=True)
class Shortcut:
    """A plan without its arrays, which each call fills in.

    A call's *values* are its positional arguments, followed by the values of its keywords.
    """

    called: object  # The key holds this object's address, which must not be reused.
    run: Callable[..., Any]
    operands: list[Any]  # the target first, if there is one
    kwargs: dict[str, Any]
    arrays: list[tuple[int, int]]  # each one's index in the operands, and in the values
    scalars: list[tuple[int, int, Any]]  # the same two indices, and its value when it was planned
    target: int | None
    returns_target: bool
    implementation: str
    expectation: Expectation

    def operands_for(self, op: Op, values: tuple[Any, ...], twins: Twins) -> list[Any] | None:
        """Return the operands on the device, or None if it lacks any data. Raises Decline."""
        operands = self.operands.copy()
        for place, source in self.arrays:
            array = values[source]
            twin = companion_of(array if (base := array.base) is None else base)
            view = None if twin is None else twin.current_view(array)
            if view is None and (view := twins.resident_view(array)) is None:
                return None
            operands[place] = view
        for place, source, planned in self.scalars:
            given = values[source]
            if given is not planned and (given != planned or not given):  # zeros have signs
                if op.guards:
                    require_faithful(op, {"x1": values[1], "x2": values[2]})
                operands[place] = as_dtype(given, operands[place].dtype)
        if self.target is not None:
            target = values[self.target]
            twin = companion_of(target if (base := target.base) is None else base)
            operands[0] = None if twin is None else twin.known_view(target)
            if operands[0] is None:
                operands[0] = twins.twin_of(target).on_device(target)
        return operands


# The key is a call's signature. Shortcuts do not depend on the site, so they outlast a profile.
known: dict[bytes, Shortcut] = {}


# In these recipes, the scalars after the first value are only data, so one plan serves any value.
WITH_DATA_SCALARS = Recipe.UFUNC, Recipe.SETITEM


def remember(
    key: bytes, op: Op, values: tuple[Any, ...], plan: OnDevice, expectation: Expectation
) -> None:
    sources = {id(value): index for index, value in enumerate(values)}
    if op.recipe is Recipe.SETITEM:  # the plan made the same view again
        sources[id(plan.target)] = 0
    used = list(arrays_in([*plan.args, plan.target]))
    if not plan.is_repeatable or list(arrays_in(list(plan.kwargs.values()))):
        return
    if not all(id(array) in sources for array in used):
        return
    first = int(plan.target is not None)
    arrays, scalars = [], []
    for index, operand in enumerate(plan.args):
        if type(operand) is np.ndarray:
            arrays.append((first + index, sources[id(operand)]))
        elif op.recipe in WITH_DATA_SCALARS:
            scalars.append((first + index, 1 + index, values[1 + index]))
    if len(known) >= _MAX_SHORTCUTS:
        known.clear()
    known[key] = Shortcut(
        called=values[0] if values and callable(values[0]) else None,
        run=plan.run,
        operands=[None] * first + [None if type(x) is np.ndarray else x for x in plan.args],
        kwargs=plan.kwargs,
        arrays=arrays,
        scalars=scalars,
        target=sources[id(plan.target)] if first else None,
        returns_target=plan.returns_target,
        implementation=plan.implementation,
        expectation=expectation,
    )
