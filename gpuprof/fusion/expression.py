"""A traced function: its array ops, with no dtypes or shapes yet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class ExpressionNode(NamedTuple):
    """An "operand", a "literal" or an op. An operand's `value` is its place in the call."""

    name: str
    inputs: tuple[int, ...] = ()  # the indices of earlier nodes
    function: Any = None  # as the user spelled it: `x ** 2` and `np.power(x, 2)` differ in dtype
    value: Any = None


class Reduction(NamedTuple):
    name: str
    axis: int | tuple[int, ...] | None
    dtype: np.dtype[Any] | None
    keepdims: bool

    def in_numpy(self, elements: Any) -> Any:
        function: Callable[..., Any] = getattr(np, self.name)
        options = {} if self.dtype is None else {"dtype": self.dtype}
        return function(elements, axis=self.axis, keepdims=self.keepdims, **options)


@dataclass(frozen=True, eq=False)
class Expression:
    nodes: tuple[ExpressionNode, ...]  # The last one gives the elements, before any reduction.
    reduction: Reduction | None
    text: str

    def values(self, operands: Sequence[Any]) -> Iterator[Any]:
        """Have NumPy compute each node in turn."""
        last_use = {used: index for index, node in enumerate(self.nodes) for used in node.inputs}
        live: dict[int, Any] = {}
        for index, node in enumerate(self.nodes):
            if node.function:
                live[index] = node.function(*(live[used] for used in node.inputs))
            else:
                live[index] = operands[node.value] if node.name == "operand" else node.value
            yield live[index]
            for used in node.inputs:
                if last_use[used] == index:
                    live.pop(used, None)

    def in_numpy(self, *operands: Any) -> Any:
        for value in self.values(operands):
            elements = value
        return self.reduction.in_numpy(elements) if self.reduction else elements
