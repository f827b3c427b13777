"""Takes out imports and definitions that an earlier round added, and that nothing needs now."""

import ast
from collections.abc import Iterable

from . import names
from .rewrites import Rewrite, start_of_comments
from .sources import Source


def without_unused(source: Source, original: Source, withdrawn: Iterable[Rewrite] = ()) -> bytes:
    """Return a patched file's content, also without the definitions of some withdrawn rewrites."""
    own = {ast.dump(each) for each in original.tree.body}
    texts = (text for rewrite in withdrawn for text in rewrite.definitions)
    gone = {ast.dump(each) for text in texts for each in ast.parse(text).body} - own
    original_names = names.written(original.tree.body)
    while True:
        body = source.tree.body
        for statement in body:
            is_definition = isinstance(
                statement, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
            )
            made = names.written([statement]) - original_names
            is_used = made & names.read(each for each in body if each is not statement)
            is_ours = is_definition and made and ast.dump(statement) not in own
            earlier = (ast.dump(each) for each in body[: body.index(statement)])
            is_idle = not is_used or ast.dump(statement) in earlier
            if (is_ours and is_idle) or ast.dump(statement) in gone:
                source = _without(source, statement)
                break
        else:
            # The blank lines around a withdrawn change are no reason to touch a file.
            is_unchanged = ast.dump(source.tree) == ast.dump(original.tree)
            return original.content if is_unchanged else source.content


def _without(source: Source, statement: ast.stmt) -> Source:
    lines, start, end = source.lines, statement.lineno - 1, statement.end_lineno or 0
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        start = start_of_comments(source, statement)
        while start and end < len(lines) and not (lines[start - 1] + lines[end]).strip():
            end += 1
    return Source(source.path, "".join(lines[:start] + lines[end:]).encode(source.encoding))
