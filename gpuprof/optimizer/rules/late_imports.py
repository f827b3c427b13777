"""A library that is slow to import, and that no statement of this run needed."""

from collections.abc import Iterator

from ..evidence import HOT_SHARE, Evidence
from ..idioms import imports
from ..rewrites import Rewrite
from ..traps import traps_float_errors


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    idle = [each for each in imports.libraries(evidence) if not each.running]
    saving_s = sum(each.time_s for each in idle)
    if traps_float_errors(evidence) or (
        evidence.record and saving_s < HOT_SHARE * evidence.whole_s
    ):
        return
    sources = list(dict.fromkeys(x.source for each in idle for x in each.imports))
    for source in sources:
        own = [each.name for each in idle if any(x.source is source for x in each.imports)]
        yield Rewrite(
            rule=imports.RULE,
            reason=f"Start-up no longer waits for {', '.join(own)}, which this run did not need.",
            source=source,
            statements=(),
            last_edit=imports.moving(source, idle),
            expected_saving_s=saving_s / len(sources),
        )
