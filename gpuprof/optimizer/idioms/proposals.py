"""Turns swaps of expressions into rewrites of the statements that hold them."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..rewrites import Rewrite
from ..sources import Source, first_line
from .helpers import Swap
from .site import Site


class Option(NamedTuple):
    rule: str
    reason: str
    swap: Swap


Chooser = Callable[[Site, ast.expr], Option | None]


class HelperNames:
    """Names the helpers of one round, so that proposals for different places do not clash."""

    def __init__(self) -> None:
        self._given: dict[tuple[Source, str], list[Swap]] = {}

    def name(self, site: Site, swap: Swap) -> str:
        own = f"{swap.name}_{purpose(site)}".rstrip("_")
        numbered = (f"{own}{number}" for number in itertools.count(2))
        names = itertools.chain([swap.name, own], numbered)
        twins = (
            name
            for (source, name), given in self._given.items()
            if source is site.source and all(x.definition == swap.definition for x in given)
        )
        name = next(x for x in itertools.chain(twins, names) if self._is_free(site.source, x, swap))
        self._given.setdefault((site.source, name), []).append(swap)
        return name

    def _is_free(self, source: Source, name: str, swap: Swap) -> bool:
        given = self._given.get((source, name), [])
        # Two forms of one expression are never both chosen, so they can share a name.
        is_shared = any(x.definition == swap.definition for x in given)
        is_unclaimed = is_shared or all(x.node is swap.node for x in given)
        return is_unclaimed and source.helper(name, _definition(swap, name))[0] == name


def proposal(sites: Sequence[Site], choose: Chooser, helper_names: HelperNames) -> Rewrite | None:
    """Return statements with each chosen swap made, also inside the operands of other swaps.

    The statements lie in one block. If there are several, no swap may absorb a temporary.
    """
    source = sites[0].source
    used: list[tuple[Option, str]] = []

    def replacements(site: Site, nodes: Sequence[ast.AST]) -> dict[ast.expr, str]:
        found = {}
        for node in nodes:
            if isinstance(node, ast.expr) and (option := choose(site, node)):
                used.append((option, name := helper_names.name(site, option.swap)))
                texts = (source.text(x, replacements(site, [x])) for x in option.swap.operands)
                found[node] = f"{name}({', '.join(texts)})"
            else:
                found |= replacements(site, list(ast.iter_child_nodes(node)))
        return found

    changed = {site.statement: replacements(site, site.expressions) for site in sites}
    replacing = {old: new for each in changed.values() for old, new in each.items()}
    if not used:
        return None
    absorbed = {each for option, _ in used for each in option.swap.absorbed}
    block = source.block(sites[0].statement)
    joined = absorbed.union(*(option.swap.readers for option, _ in used))
    places = [n for n, each in enumerate(block) if each in joined or changed.get(each)]
    statements = block[places[0] : places[-1] + 1]
    definitions = (
        text
        for option, name in used
        for text in (*option.swap.shared_definitions, _definition(option.swap, name))
    )
    return Rewrite(
        rule=", ".join(dict.fromkeys(option.rule for option, _ in used)),
        reason=used[0][0].reason,
        source=source,
        statements=statements,
        code="\n".join(_kept_lines(source, statements, absorbed, replacing)),
        imports=tuple(dict.fromkeys(x for option, _ in used for x in option.swap.imports)),
        definitions=tuple(dict.fromkeys(definitions)),
    )


def _kept_lines(
    source: Source,
    statements: list[ast.stmt],
    absorbed: set[ast.stmt],
    replacing: dict[ast.expr, str],
) -> Iterator[str]:
    """Yield the new lines. The absorbed come before any change, so they keep their numbers."""
    gone = {n for each in absorbed for n in range(each.lineno, (each.end_lineno or 0) + 1)}
    lines = source.code(statements, replacing).split("\n")
    numbered = enumerate(lines, first_line(statements[0]))
    return (line for number, line in numbered if number not in gone)


def _definition(swap: Swap, name: str) -> str:
    return swap.definition.replace("def HELPER(", f"def {name}(", 1)


def purpose(site: Site) -> str:
    match site.statement:
        case ast.Assign([target, *_]) | ast.AugAssign(target):
            while isinstance(target, ast.Subscript):
                target = target.value
            if name := getattr(target, "id", None) or getattr(target, "attr", None):
                return f"for_{name.strip('_')}"
    name = getattr(site.source.scope(site.statement), "name", "")
    return f"in_{name.strip('_')}" if name else ""


def is_in_added_code(site: Site, texts: Iterable[str]) -> bool:
    """Whether an earlier round wrote this function, as a docstring among the texts tells."""
    around = (x for x in site.source.ancestors(site.statement) if isinstance(x, ast.FunctionDef))
    docstrings = list(filter(None, map(ast.get_docstring, around)))
    return any(x == text or f'"""{x}"""' in text for text in texts for x in docstrings)
