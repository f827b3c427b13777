"""Rewrites a chain of elementwise ops, and any closing reduction, as one `fuse` kernel."""

from collections.abc import Iterator

from ...ops.elementwise import ELEMENTWISE, REDUCTIONS
from .. import expression
from ..snippets import Rewrite, Snippet


def rewrites(snippet: Snippet) -> Iterator[Rewrite]:
    tree, names = snippet.tree, snippet.names
    *chain, last = (node for node in tree.walk() if node.args)
    if not chain or any(node.op not in ELEMENTWISE for node in chain):
        return
    if last.op in ELEMENTWISE or last.op in REDUCTIONS:
        helper, leaves = snippet.helper_name("fused"), tree.leaves()
        lines, result = expression.steps(tree, names, snippet.source.numpy)
        body = [*lines, f"return {result}"]
        definition = expression.function(helper, [names[leaf] for leaf in leaves], body)
        yield Rewrite(
            "fuse",
            "One kernel needs no temporaries.",
            expression.call(helper, leaves, like=tree),
            ("import gpuprof", f"@gpuprof.fuse\n{definition}"),
            is_compiled=True,
        )
