"""A profile that fails its test when the block goes over a budget."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import pytest

from ..capture.places import line_of
from ..errors import NoGpuError
from ..model import Apply
from ..profiling.profiler import Profiler
from ..profiling.settings import Device, Include

_ROWS = 8


class _Measure(NamedTuple):
    counts: Callable[[Apply], object]  # whether an Apply counts towards the limit
    field: str  # the Apply's figure that is added up
    needs_gpu: bool


_MEASURES = {
    "fallbacks": _Measure(lambda apply: apply.fallback, "calls", True),
    "transfers": _Measure(lambda apply: apply.device == "transfer", "calls", True),
    "transfer_bytes": _Measure(lambda apply: apply.device == "transfer", "bytes", True),
    "ops": _Measure(lambda apply: apply.op_class not in ("Transfer", "Wait"), "calls", False),
    "created_bytes": _Measure(lambda apply: apply.device != "transfer", "created_bytes", False),
}
_PEAKS = {"peak_host_bytes": "peak_host_at", "peak_device_bytes": "peak_device_at"}


class Budget(Profiler):
    """Each limit is the most that the block may use. No limit is a time, so none is flaky.

    Args:
        fallbacks: calls that a GPU run leaves to NumPy.
        transfers, transfer_bytes: copies between host and device, both ways.
        ops: calls of array ops.
        created_bytes: in all the new arrays that ops return.
        peak_host_bytes, peak_device_bytes: in arrays that are alive at once.
        device: "gpu" offloads NumPy's ops, and skips the test if there is no GPU. It is the
            default with `fallbacks`. "cpu" watches ops where the code puts them.
    """

    def __init__(
        self, *, device: Device | None = None, include: Include = (), **limits: float
    ) -> None:
        __tracebackhide__ = True
        known = [*_MEASURES, *_PEAKS]
        if unknown := [name for name in limits if name not in known]:
            raise TypeError(f"{unknown[0]} is no limit: choose among {', '.join(known)}")
        if not limits:
            raise TypeError(f"a budget needs a limit: choose among {', '.join(known)}")
        for name, limit in limits.items():
            if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit >= 0:
                raise ValueError(f"{name} must be a number, 0 or more, not {limit!r}")
        if "fallbacks" in limits and device == "cpu":
            raise ValueError('only device="gpu" has fallbacks')
        device = device or ("gpu" if "fallbacks" in limits else "cpu")
        super().__init__(device=device, include=include, name="budget")
        self._limits = limits

    def __enter__(self) -> Self:
        __tracebackhide__ = True
        try:
            self.measurement.start()
        except NoGpuError as error:
            pytest.skip(f"this budget needs a GPU: {error}")
        return self

    def __exit__(self, *exception: object) -> None:
        __tracebackhide__ = True
        self.measurement.stop(line_of(sys._getframe(1)))
        if exception[0] is None and (complaints := list(self._complaints())):
            pytest.fail("\n".join(complaints))

    def __call__(self, function: object) -> None:  # type: ignore[override]
        raise TypeError("a budget is for a `with` block, and cannot decorate a function")

    def _complaints(self) -> Iterator[str]:
        record = self.measurement.snapshot()
        if not record.applies:
            yield "the budget checks nothing: no array op ran in this process"
            return
        used_gpu = self.measurement.settings.device == "gpu" or any(
            each.device != "cpu" for each in record.applies
        )
        for name, limit in self._limits.items():
            measure = _MEASURES.get(name)
            if not used_gpu and (measure.needs_gpu if measure else name == "peak_device_bytes"):
                yield f'{name} checks nothing: no op used the GPU. For NumPy, add device="gpu"'
            elif measure:
                yield from _overspending(name, limit, measure, record.applies)
            elif (peak := getattr(record.totals, name)) > limit:
                yield f"over budget: {name} is {peak:,}, and the limit is {limit:,.0f}"
                if line := getattr(record, _PEAKS[name]):
                    yield f"  at {os.path.basename(line.file)}:{line.line}  {line.source}"


def _overspending(
    name: str, limit: float, measure: _Measure, applies: list[Apply]
) -> Iterator[str]:
    rows = [(getattr(each, measure.field), each) for each in applies if measure.counts(each)]
    rows = sorted((row for row in rows if row[0]), key=lambda row: -row[0])
    if (spent := sum(amount for amount, _ in rows)) <= limit:
        return
    yield f"over budget: {name} is {spent:,}, and the limit is {limit:,.0f}"
    for amount, apply in rows[:_ROWS]:
        reason = apply.fallback or apply.cause
        place = f"{os.path.basename(apply.file)}:{apply.line}"
        line = f"  {amount:,} at {place}  {apply.op}  {apply.source}"
        yield f"{line}  ({reason})" if reason else line
    if rows[_ROWS:]:
        yield f"  ... and {sum(amount for amount, _ in rows[_ROWS:]):,} at other places"
