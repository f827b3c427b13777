"""A reduction of a constant array needs no array."""

import dataclasses
import re
from collections.abc import Iterator

from ..expression import FLOATS, Leaf, Term
from ..snippets import Rewrite, Snippet

_NUMBER = re.compile(r"-?[\d.]+(e-?\d+)?")
_ONE_LENGTH = re.compile(r"\d+|len\([\w.]+\)|[\w.]+\.(size|shape\[-?\d+\])")


def rewrites(snippet: Snippet) -> Iterator[Rewrite]:
    tree = snippet.tree
    if tree.shape or tree.dtype not in FLOATS or tree.args[0].op != "full":
        return
    size, value = tree.args[0].args
    if isinstance(value, Leaf) and not _NUMBER.fullmatch(value.source):  # it may be a list
        reduction = tree.op if tree.op in ("min", "max") else "mean"
        value = Term("call", f"{{np}}.{reduction}({{0}})", (value,))
    if tree.op in ("mean", "min", "max"):
        result = value
    elif tree.op == "sum":
        is_length = isinstance(size, Leaf) and _ONE_LENGTH.fullmatch(size.source)
        count = size if is_length else Term("prod", "{np}.prod({0})", (size,))
        result = Term("multiply", "{0} * {1}", (count, value))
    else:
        return
    typed = dataclasses.replace(tree, op="call", form=f"{{np}}.{tree.dtype}({{0}})", args=(result,))
    yield Rewrite("constant", f"The {tree.op} of a constant array needs no array.", typed)
