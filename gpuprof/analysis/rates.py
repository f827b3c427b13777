"""How fast each Apply computed and moved data, and how near that is to the machine's best."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from ..model import Apply, Ceilings, Environment, Operand
from ..ops.traits import COMPUTING_CLASSES
from .tables import flops_per_second


@dataclass(frozen=True)
class Rate:
    """An Apply's rates over all its calls. A share is a fraction of the machine's best rate."""

    apply: Apply
    flops_per_s: float | None
    bytes_per_s: float | None
    flops_share: float | None
    bandwidth_share: float | None

    @property
    def limit(self) -> Literal["compute", "memory"] | None:
        """Say whether it is nearer the best FLOP rate or the best bandwidth, if that is known."""
        may_be_compute_bound = self.apply.op_class in COMPUTING_CLASSES
        if self.flops_share is None and (self.bandwidth_share is None or may_be_compute_bound):
            return None
        return "compute" if (self.flops_share or 0) > (self.bandwidth_share or 0) else "memory"


def bytes_per_second(apply: Apply) -> float | None:
    moved = apply.bytes if apply.device == "transfer" else apply.traffic_bytes
    return moved / apply.time_s if moved and apply.time_s else None


def ceilings_of(device: str, environment: Environment) -> Ceilings | None:
    if device == "gpu":
        return None if environment.emulated else environment.gpu_ceilings
    return environment.cpu_ceilings if device == "cpu" else None


def rate(apply: Apply, environment: Environment) -> Rate:
    flops, moved = flops_per_second(apply), bytes_per_second(apply)
    ceilings = ceilings_of(apply.device, environment)
    best_flops = _best_flops(apply, ceilings) if ceilings else None
    best_moved = _best_bandwidth(apply, ceilings) if ceilings else None
    return Rate(
        apply,
        flops,
        moved,
        flops / best_flops if flops and best_flops else None,
        moved / best_moved if moved and best_moved else None,
    )


def _best_flops(apply: Apply, ceilings: Ceilings) -> float | None:
    dtypes = {operand.dtype for operand in (*apply.inputs, *apply.outputs)}
    if dtypes & {"float64", "complex128"}:
        return ceilings.float64_flops_per_s
    return ceilings.float32_flops_per_s if dtypes & {"float32", "complex64"} else None


def _best_bandwidth(apply: Apply, ceilings: Ceilings) -> float | None:
    """Return the bandwidth that was measured at the size nearest to one call's data.

    Caches make bandwidth depend on size. Nearness is by ratio.
    """
    working_set = max(apply.traffic_bytes / max(apply.calls, 1), 1)
    nearest = min(
        ceilings.bandwidths,
        key=lambda each: abs(math.log(max(each.working_set_bytes, 1) / working_set)),
        default=None,
    )
    return nearest.bytes_per_s if nearest else None


def order_of(operand: Operand) -> Literal["C", "F", "strided"] | None:
    """Return how the operand's elements lie in memory, if that is known."""
    bits = re.fullmatch(r"(?:float|u?int|complex)(\d+)", operand.dtype)
    item_size = int(bits[1]) // 8 if bits else 1 if operand.dtype == "bool" else None
    if operand.strides is None or item_size is None or len(operand.strides) != len(operand.shape):
        return None
    axes = [axis for axis in zip(operand.shape, operand.strides, strict=True) if axis[0] != 1]

    def is_dense(fastest_first: list[tuple[int, int]]) -> bool:
        expected = item_size
        for length, stride in fastest_first:
            if stride != expected:
                return False
            expected *= length
        return True

    if 0 in operand.shape or is_dense(axes[::-1]):
        return "C"
    return "F" if is_dense(axes) else "strided"
