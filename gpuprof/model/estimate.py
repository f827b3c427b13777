"""The records of an estimate: a GPU's figures, and what a CPU run would take on it at best."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Figure:
    """One number about a GPU, and where it comes from."""

    value: float
    source: str = ""
    is_assumed: bool = False  # neither published nor measured for this card


@dataclass(frozen=True, kw_only=True)
class Card:
    """The figures of one GPU model that an estimate needs."""

    name: str
    launch_s: Figure  # the least that the host takes to start an op
    copy_s: Figure  # the least that a transfer takes
    float32_flops_per_s: Figure
    float64_flops_per_s: Figure
    memory_bytes_per_s: Figure
    link_bytes_per_s: Figure  # between host and device, one way
    memory_bytes: Figure
    emulated: bool = False  # calibrated on the emulator, so no figure is a GPU's

    @property
    def figures(self) -> dict[str, Figure]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Figure)}


@dataclass(kw_only=True)
class EstimatedApply:
    """One Apply of the CPU run, or a transfer that it would need. Figures are over all calls."""

    id: int  # the id of that Apply
    op: str
    device: Literal["cpu", "gpu", "transfer"]
    calls: int
    time_s: float
    bytes: int = 0  # copied, if it is a transfer
    work_s: float = 0.0  # the time on the device or the link, without the cost of starting it
    bound: Literal["launch", "memory", "compute", "latency", "link"] | None = None
    fallback: str | None = None
    cause: str | None = None
    lacks_flops: bool = False  # It does much arithmetic, but only its memory traffic is known.


@dataclass(frozen=True)
class BreakEven:
    """How many times larger the arrays must be for a GPU to draw level. It is an estimate."""

    scale: float | None  # None if no size would do
    fits: bool = True  # The device's memory holds the arrays at that size.


@dataclass(kw_only=True)
class Estimate:
    """A best case from a model. Both totals count what a measured comparison counts."""

    card: Card
    cpu_s: float
    gpu_s: float
    would_gain: bool | None  # None if the model gives no verdict
    # This says why the model gives no verdict.
    doubt: Literal["emulated", "unused", "processes", "threads", "flops"] | None = None
    break_even: BreakEven | None = None  # set only if a GPU would not gain
    applies: list[EstimatedApply]
