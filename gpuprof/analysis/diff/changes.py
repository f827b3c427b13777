"""What changed between two runs, and whether by more than noise. docs/diff.md states the rule."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ...model import Operand, ProfileRecord
from .join import Site, join

DEFAULT_NOISE_PERCENT = 25.0
THIN_FACTOR = 3  # a row with no median or minimum is allowed this many times the noise
LEAST_CALLS = 4  # with fewer calls, the median and the minimum say no more than the total
LEAST_CHANGE_S = 0.002
ROW_SHARE = 0.01  # a row has changed only if it moved by this share of the longer run
RUN_FRACTION = 0.2  # the whole run has changed only if it moved by this fraction of the noise
# The rows that clearly changed must explain this share of the run's change. Otherwise the whole run
# drifted, and they are only the rows that drifted furthest.
_FIRM_SHARE = 0.25
_FIRST_TOUCH_S_PER_BYTE = 4e-9  # what page faults in new memory can cost in a virtual machine
# A line's time outside ops comes from samples, so it is coarser.
_SAMPLED_SHARE, _LEAST_SAMPLED_S = 0.05, 0.02

Status = Literal["slower", "faster", "new", "gone", "same", "emulated"]


@dataclass(frozen=True)
class Reading:
    """A call site in one of the runs."""

    file: str
    line: int
    function: str
    source: str
    device: str  # "cpu", "gpu", "cpu+gpu" or "transfer"
    time_s: float
    calls: int  # 0 outside ops
    bytes: int
    inputs: tuple[Operand, ...]
    min_s: float | None  # per call; None if the calls were few, or differed in shape
    median_s: float | None
    ids: tuple[int, ...]  # of its Applies


@dataclass(frozen=True)
class Change:
    """One call site in both runs. With no `op`, a line's time outside ops; line 0 is the rest."""

    status: Status
    op: str | None
    before: Reading | None
    after: Reading | None
    change_s: float
    firm_s: float  # the part of the change that noise does not explain

    @property
    def latest(self) -> Reading:
        reading = self.after or self.before
        assert reading
        return reading


@dataclass(frozen=True)
class Run:
    """One side's time. `counted_s` is the sum of the four fields after it."""

    counted_s: float
    ops_s: float
    transfers_s: float
    wait_s: float
    outside_s: float
    compile_s: float
    profiler_s: float
    imports_s: float


@dataclass(frozen=True)
class DiffRecord:
    verdict: Literal["slower", "faster", "same"] | None
    doubt: Literal["emulated", "failed"] | None  # why there is no verdict
    before: Run
    after: Run
    firm_s: float
    noise_percent: float
    changes: list[Change]  # the largest first


def compare_runs(before: ProfileRecord, after: ProfileRecord, noise_percent: float) -> DiffRecord:
    runs = _run(before), _run(after)
    by_line = bool(before.outside and after.outside)  # or every line would be new, or gone
    old, new = _sites(before, by_line), _sites(after, by_line)
    join(old, new)
    rests = _unplaced(runs[0], old), _unplaced(runs[1], new)
    pairs: list[tuple[Site | None, Site | None]] = [(site.partner, site) for site in new]
    pairs += [(site, None) for site in old if not site.partner]
    if any(rest.time_s for rest in rests):
        pairs.append(rests)
    shorter_s, longer_s = sorted(run.counted_s for run in runs)
    judge = _Judge(
        noise_percent / 100,
        max(ROW_SHARE * longer_s, LEAST_CHANGE_S),
        max(_SAMPLED_SHARE * longer_s, _LEAST_SAMPLED_S),
        (before.environment.emulated, after.environment.emulated),
    )
    changes = sorted((judge.row(*pair) for pair in pairs), key=lambda row: -abs(row.change_s))
    change_s = runs[1].counted_s - runs[0].counted_s
    firm_s = _agreed([change_s, judge.total(changes, *runs)])
    if any(judge.emulated):
        return DiffRecord(None, "emulated", *runs, 0.0, noise_percent, changes)
    if before.device_error or after.device_error:
        return DiffRecord(None, "failed", *runs, 0.0, noise_percent, changes)
    least_s = max(RUN_FRACTION * judge.noise * shorter_s, _FIRM_SHARE * abs(change_s))
    if abs(firm_s) <= max(least_s, LEAST_CHANGE_S):
        changes = [judge.in_an_unchanged_run(row) for row in changes]
        return DiffRecord("same", None, *runs, firm_s, noise_percent, changes)
    verdict: Literal["slower", "faster"] = "slower" if firm_s > 0 else "faster"
    return DiffRecord(verdict, None, *runs, firm_s, noise_percent, changes)


def _run(record: ProfileRecord) -> Run:
    """Return one run's times. Random draws are counted, since they may be what has changed."""
    totals = record.totals
    outside_s = max(totals.outside_s - totals.imports_s, 0.0)
    counted = totals.ops_s, totals.transfers_s, totals.wait_s, outside_s
    return Run(sum(counted), *counted, totals.compile_s, totals.profiler_s, totals.imports_s)


def _sites(record: ProfileRecord, by_line: bool) -> list[Site]:
    sites: dict[tuple[object, ...], Site] = {}
    for apply in record.applies:
        if not (site := sites.get(key := (*apply.position, apply.op))):
            place = apply.file, apply.line, apply.column or 0, apply.function
            site = sites[key] = Site(*place, apply.op, apply.source)
        site.time_s += apply.time_s
        site.applies.append(apply)
    for row in record.outside if by_line else ():
        if row.kind != "import" and row.line:
            blank = Site(row.file, row.line, 0, row.function, "", row.source)
            sites.setdefault((row.file, row.line), blank).time_s += row.time_s
    return list(sites.values())


def _unplaced(run: Run, sites: list[Site]) -> Site:
    placed_s = sum(site.time_s for site in sites if not site.op)
    return Site("", 0, 0, "", "", "", max(run.outside_s - placed_s, 0.0))


def _reading(site: Site) -> Reading:
    applies = site.applies
    main = max(applies, key=lambda apply: apply.time_s, default=None)
    is_even = main and len(applies) == 1 and main.calls >= LEAST_CALLS and not main.shapes_vary
    return Reading(
        site.file,
        site.line,
        site.function,
        site.source,
        "+".join(sorted({apply.device for apply in applies})) or "cpu",
        site.time_s,
        sum(apply.calls for apply in applies),
        sum(apply.bytes for apply in applies),
        main.inputs if main else (),
        main.min_s if main and is_even else None,
        main.median_s if main and is_even else None,
        tuple(apply.id for apply in applies),
    )


def _agreed(changes: Iterable[float]) -> float:
    """Return the smallest change, or none if they differ in direction."""
    ordered = sorted(changes)
    return max(ordered[0], 0.0) + min(ordered[-1], 0.0)


def _beyond(before_s: float, after_s: float, noise: float) -> float:
    change_s = after_s - before_s
    return change_s if abs(change_s) > noise * min(before_s, after_s) else 0.0


def _first_touch_s(site: Site) -> float:
    """Return the most that page faults in new memory could add to a site's time.

    Only its first few calls pay, because later ones reuse the memory that those gave back.
    """
    return _FIRST_TOUCH_S_PER_BYTE * sum(
        each.bytes * LEAST_CALLS / max(each.calls, LEAST_CALLS)
        for each in site.applies
        if each.device == "cpu" and each.op_class != "View"
    )


def _work(reading: Reading) -> tuple[object, ...]:
    return reading.calls, reading.inputs, reading.bytes, reading.device


@dataclass(frozen=True)
class _Judge:
    noise: float
    least_s: float
    least_sampled_s: float
    emulated: tuple[bool, bool]

    def row(self, old: Site | None, new: Site | None) -> Change:
        before, after = (_reading(site) if site else None for site in (old, new))
        op = next(site.op for site in (new, old) if site) or None
        before_s, after_s = (each.time_s if each else 0.0 for each in (before, after))
        firm_s = after_s - before_s
        if before and after and new:
            firm_s = self._firm_s(before, after, _first_touch_s(new))
        status: Status
        if op and not (before and after):
            status = "new" if after else "gone"
        elif any(
            is_emulated and each and each.device != "cpu"
            for is_emulated, each in zip(self.emulated, (before, after), strict=True)
        ):
            status, firm_s = "emulated", 0.0
        elif abs(firm_s) <= (self.least_s if op else self.least_sampled_s):
            status = "same"
        elif before and after:
            status = "slower" if firm_s > 0 else "faster"
        else:
            status = "new" if after else "gone"
        return Change(status, op, before, after, after_s - before_s, firm_s)

    def _firm_s(self, before: Reading, after: Reading, first_touch_s: float) -> float:
        """Return the part of a site's change that noise does not explain.

        Its total, median and minimum must agree: a stall moves the total, and a busy machine the
        median too, but seldom the minimum.
        """
        figures = [(before.time_s, after.time_s)]
        for old, new in (before.median_s, after.median_s), (before.min_s, after.min_s):
            if old is not None and new is not None:
                figures.append((old * before.calls, new * after.calls))
        if _work(before) != _work(after):  # there is a cause, so only the direction is in doubt
            direction = _agreed(new - old for old, new in figures)
            change_s = _beyond(*figures[0], self.noise)
            return change_s if change_s * direction > 0 else 0.0
        if len(figures) > 1:
            return _agreed(_beyond(old, new, self.noise) for old, new in figures)
        change_s = _beyond(*figures[0], THIN_FACTOR * self.noise)
        return change_s if abs(change_s) > first_touch_s else 0.0

    def in_an_unchanged_run(self, row: Change) -> Change:
        """Judge a row more strictly, given that the run as a whole did not change.

        Among many sites, some drift far by chance. So one whose source and work are the same must
        move further to count as changed.
        """
        old, new = row.before, row.after
        if row.status == "same" or not (old and new):
            return row
        has_cause = old.source != new.source or _work(old) != _work(new)
        is_far = abs(row.firm_s) > THIN_FACTOR * self.noise * min(old.time_s, new.time_s)
        return row if has_cause or is_far else replace(row, status="same")

    def total(self, changes: list[Change], before: Run, after: Run) -> float:
        """Add up the rows' firm changes, however small each one is."""
        ops = [row for row in changes if row.op]
        # Code that was only rewritten is gone and new at once, and drifts like any other.
        gone_s = math.fsum(row.latest.time_s for row in ops if row.status == "gone")
        new_s = math.fsum(row.latest.time_s for row in ops if row.status == "new")
        kept_s = math.fsum(row.firm_s for row in ops if row.before and row.after)
        # Samples land on different lines in each run, so their small changes say nothing.
        lines_s = math.fsum(row.firm_s for row in changes if not row.op and row.status != "same")
        thin = THIN_FACTOR * self.noise
        outside_s = _beyond(before.outside_s, after.outside_s, thin)
        if abs(outside_s) <= _LEAST_SAMPLED_S:
            outside_s = 0.0
        outside_s = outside_s or _agreed([lines_s, after.outside_s - before.outside_s])
        return kept_s + _beyond(gone_s, new_s, self.noise) + outside_s
