"""NumPy's binary ufuncs on two scalars of one type, in the Python that Numba can compile."""

from typing import Any


def add(left: Any, right: Any) -> Any:
    return left + right


def multiply(left: Any, right: Any) -> Any:
    return left * right


def maximum(left: Any, right: Any) -> Any:
    return left if left > right or left != left else right


def minimum(left: Any, right: Any) -> Any:
    return left if left < right or left != left else right


def fmax(left: Any, right: Any) -> Any:
    return left if left >= right or right != right else right


def fmin(left: Any, right: Any) -> Any:
    return left if left <= right or right != right else right


def bitwise_and(left: Any, right: Any) -> Any:
    return left & right


def bitwise_or(left: Any, right: Any) -> Any:
    return left | right


def bitwise_xor(left: Any, right: Any) -> Any:
    return left ^ right
