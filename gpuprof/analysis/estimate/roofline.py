"""The least time in which a card could do an op's recorded work."""

import dataclasses
from typing import Any, Literal, NamedTuple

from ...model import Apply, Ceilings
from ...model.estimate import Card, Figure
from .crossings import size_of


class Work(NamedTuple):
    time_s: float  # over all calls, without launching
    bound: Literal["memory", "compute"]


def moved_bytes(apply: Apply) -> int:
    """Return the bytes that all its calls move.

    If the op table has no count for the op, take its results and its operands after the first.
    """
    return apply.traffic_bytes or apply.bytes + apply.calls * sum(map(size_of, apply.inputs[1:]))


def work(apply: Apply, card: Card) -> Work:
    is_double = any(x.dtype in ("float64", "complex128") for x in (*apply.inputs, *apply.outputs))
    flop_rate = card.float64_flops_per_s if is_double else card.float32_flops_per_s
    return max(
        Work(moved_bytes(apply) / max(card.memory_bytes_per_s.value, 1.0), "memory"),
        Work((apply.flops or 0.0) / max(flop_rate.value, 1.0), "compute"),
    )


def with_ceilings(card: Card, ceilings: Ceilings | None) -> Card:
    """Return the card with the rates that were measured, where there are any."""
    if not ceilings or not ceilings.bandwidths:
        return card
    rates = {
        "float32_flops_per_s": ceilings.float32_flops_per_s,
        "float64_flops_per_s": ceilings.float64_flops_per_s,
        "memory_bytes_per_s": ceilings.bandwidths[-1].bytes_per_s,
    }
    figures: dict[str, Any] = {name: Figure(rate) for name, rate in rates.items() if rate}
    return dataclasses.replace(card, **figures)
