"""The roofline and memory plots.

Places are percentages of the plot's width and height, so that a plot fits any window while its
text keeps its size.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ....analysis import rates, tables
from ....model import Ceilings, ProfileRecord
from ... import units
from ...context import Context
from ...layout import printable
from .explorer import ApplyRow, ranks

_DOTS = 150
_ACROSS, _UP = (0, 100), (100, 0)
_MOST_STEPS = 5  # between an axis's ticks. With more, their labels would touch on a phone.


class PlotAxis(NamedTuple):
    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


class Curve(NamedTuple):
    name: str
    points: str
    style: str  # classes in the style sheet


class Dot(NamedTuple):
    x: float
    y: float
    share: float  # of the run's time in Applies
    rank: int  # of its row in the table
    op: str
    where: str
    tooltip: str


@dataclass
class Plot:
    title: str
    x_title: str
    x: PlotAxis
    y: PlotAxis
    note: str
    curves: list[Curve] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)

    def add_curve(self, name: str, style: str, points: list[tuple[float, float]]) -> None:
        text = " ".join(f"{self.x.place(x)},{self.y.place(y)}" for x, y in points)
        self.curves.append(Curve(name, text, style))


def _tick(text: str) -> str:
    """Drop a label's trailing zeros, so that "2.00 ms" becomes "2 ms"."""
    number, _, unit = text.partition(" ")
    return f"{float(number):g} {unit}".strip()


def _log_axis(
    values: list[float], ends: tuple[int, int], label: Callable[[float], str]
) -> PlotAxis:
    low, high = math.floor(math.log10(min(values) / 1.2)), math.ceil(math.log10(max(values) * 1.2))

    def place(value: float) -> float:
        return round(ends[0] + (math.log10(value) - low) / (high - low) * (ends[1] - ends[0]), 2)

    powers = range(low, high + 1, math.ceil((high - low) / _MOST_STEPS))
    return PlotAxis(place, [(place(10.0**power), _tick(label(10.0**power))) for power in powers])


def _linear_axis(most: float, ends: tuple[int, int], label: Callable[[float], str]) -> PlotAxis:
    power = 10.0 ** math.floor(math.log10(most / _MOST_STEPS))
    step = next(
        power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= _MOST_STEPS
    )

    def place(value: float) -> float:
        return round(ends[0] + value / most * (ends[1] - ends[0]), 2)

    values = [step * index for index in range(int(most / step) + 1)]
    return PlotAxis(place, [(place(value), _tick(label(value))) for value in values])


def rooflines(
    name: str, run: ProfileRecord, rows: list[ApplyRow], context: Context
) -> Iterator[Plot]:
    """Yield a plot for each device, but none for an emulated one, whose rates mean nothing."""
    rank_of, whole_s = ranks(rows), tables.time_of(run.applies)
    devices = ["gpu"] if name == "GPU" else ["cpu", "gpu"]
    for device in [] if name == "emulated" else devices:
        if device == "gpu" and run.environment.emulated:
            continue
        found = [
            (apply, flops / moved, flops)
            for apply in sorted(run.applies, key=lambda apply: -apply.time_s)
            if apply.device == device and id(apply) in rank_of
            if (flops := tables.flops_per_second(apply))
            if (moved := rates.bytes_per_second(apply))
        ]
        if not found:
            continue
        shown = found[:_DOTS]
        roofs = _roofs(rates.ceilings_of(device, run.environment))
        across = [intensity for _, intensity, _ in shown]
        across += [top / slope for *_, top, slope in roofs]
        up = [flops for *_, flops in shown] + [top for *_, top, _ in roofs]
        least, most = min(across) / 1.2, max(across) * 1.2
        which = f"The costliest {_DOTS} of {len(found)} Applies" if found[_DOTS:] else "Each Apply"
        note = f"{which} with a FLOP count. A dot grows with its time, and dots that would touch "
        note += "are drawn as one. "
        if not roofs:
            note += "The profile holds no ceilings: gpuprof doctor measures them."
        elif max(flops for *_, flops in shown) > 2 * max(top for *_, top, _ in roofs):
            note += "Some lie far above the roof: was the machine busy when that was measured? "
            note += "gpuprof doctor measures it again."
        elif device == "cpu":
            note += "The roof is for all BLAS threads, and its slopes are for one thread."
        plot = Plot(
            f"Roofline, {device.upper()}",
            "FLOPs per byte",
            _log_axis(across, _ACROSS, lambda value: f"{value:g}"),
            _log_axis(up + [least * slope for *_, slope in roofs], _UP, units.flop_rate),
            note,
        )
        for label, style, top, slope in roofs:
            plot.add_curve(label, style, [(least, least * slope), (top / slope, top), (most, top)])
        for apply, intensity, flops in shown:
            op, where = printable(apply.op), printable(context.where(apply))
            tooltip = f"{op} at {where}: {units.seconds(apply.time_s)}, {units.flop_rate(flops)}, "
            tooltip += f"{intensity:.3g} FLOPs per byte"
            place = plot.x.place(intensity), plot.y.place(flops)
            share = round(apply.time_s / whole_s, 6)
            plot.dots.append(Dot(*place, share, rank_of[id(apply)], op, where, tooltip))
        yield plot


def _roofs(ceilings: Ceilings | None) -> list[tuple[str, str, float, float]]:
    """Return each roof's name, style, height in FLOP/s, and slope in bytes per second."""
    if ceilings is None or not ceilings.bandwidths:
        return []
    memory = ceilings.bandwidths[-1].bytes_per_s
    cache = max(each.bytes_per_s for each in ceilings.bandwidths)
    single, double = ceilings.float32_flops_per_s, ceilings.float64_flops_per_s
    first = f"float32 {units.flop_rate(single)}, memory {units.byte_rate(memory)}"
    roofs = [
        (first, "roof", single, memory),
        (f"float64 {units.flop_rate(double)}", "roof dashed", double, memory),
        (f"cache {units.byte_rate(cache)}", "roof dotted", single, cache if cache > memory else 0),
    ]
    return [roof for roof in roofs if roof[2] and roof[3]]


def memory(name: str, run: ProfileRecord) -> Plot | None:
    samples = run.memory_over_time
    most = max((max(each.host_bytes, each.device_bytes) for each in samples), default=0)
    if not most or not samples[-1].time_s:
        return None
    plot = Plot(
        f"Memory in arrays, {name} run" if name else "Memory in arrays",
        "time",
        _linear_axis(samples[-1].time_s, _ACROSS, units.seconds),
        _linear_axis(max(most * 1.05, 10), _UP, lambda value: units.size(round(value))),
        "Each point is the highest in its interval.",
    )
    for side, style in ("host", "area cpu"), ("device", "area gpu"):
        points = [(each.time_s, getattr(each, f"{side}_bytes")) for each in samples]
        if peak := max(nbytes for _, nbytes in points):
            corners = [(points[0][0], 0), *points, (points[-1][0], 0)]
            plot.add_curve(f"{side}, peak {units.size(peak)}", style, corners)
    return plot
