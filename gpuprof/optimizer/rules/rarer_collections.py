"""A program that makes so many lists or objects that Python keeps searching them for cycles."""

import re
from collections.abc import Iterator

from ..evidence import Evidence
from ..rewrites import Rewrite

_REASON = "Python's searches for reference cycles find none here, so let them be rare."
_LEAST_SHARE = 0.05
# Such a program has made its own choice, or may notice when a cycle is freed.
_MINDS_THE_COLLECTOR = re.compile(rb"\b(gc|weakref|__del__)\b")


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    main, saving_s = evidence.sources[0], evidence.idle_collections_s
    is_minded = any(_MINDS_THE_COLLECTOR.search(each.content) for each in evidence.sources)
    if saving_s > _LEAST_SHARE * evidence.whole_s and not is_minded:
        gc, imports = main.module("gc", main.tree.body[0])
        yield Rewrite(
            rule="rarer collections",
            reason=_REASON,
            source=main,
            statements=(),
            imports=imports,
            definitions=(f"# {_REASON}\n{gc}.set_threshold(100_000)",),
            expected_saving_s=saving_s,
        )
