"""Times our Numba kernels, each beside a device-to-device copy that moves as many bytes."""

import argparse
import functools
import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from gpuprof.kernels.accumulate import accumulate
from gpuprof.kernels.masked_reduce import masked_reduce
from gpuprof.kernels.scatter import scatter_last

Case = tuple[str, Callable[..., Any], tuple[Any, ...]]


def cases(side: int) -> Iterator[Case]:
    random, size = np.random.default_rng(0), side * side
    line = cupy.asarray(random.random(size, np.float32))
    mask = cupy.asarray(random.random(size, np.float32) < 0.5)
    indices = cupy.asarray(random.integers(size, size=size))
    square, square_mask = line.reshape(side, side), mask.reshape(side, side)
    yield "scatter, random indices", scatter_last, (line.copy(), indices, line)
    yield "scatter, ordered indices", scatter_last, (line.copy(), cupy.arange(size), line)
    yield "maximum.accumulate, 1-D", accumulate, ("maximum", line, 0)
    for axis in (0, 1):
        yield f"maximum.accumulate, axis {axis}", accumulate, ("maximum", square, axis)
    for axis in (None, 0, 1):
        arguments = ("sum", square, square_mask, axis, False, None)
        yield f"masked sum, axis {axis}", masked_reduce, arguments
    yield "masked sum, float64", masked_reduce, ("sum", line.astype(float), mask, 0, False, None)
    yield "masked max", masked_reduce, ("max", line, mask, 0, False, 0)


def median_seconds(call: Callable[[], Any], rounds: int) -> float:
    """The span on the stream, which includes any wait for the host to launch."""
    call()
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    samples_ms = []
    for _ in range(rounds):
        cupy.cuda.get_current_stream().synchronize()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        samples_ms.append(cupy.cuda.get_elapsed_time(start, stop))
    return float(statistics.median(samples_ms)) / 1e3


def measure(
    function: Callable[..., Any], arguments: tuple[Any, ...], rounds: int
) -> dict[str, float]:
    """`bytes` counts each input and the result once. A copy of half as many moves as many."""
    arrays = {id(each): each for each in (*arguments, function(*arguments))}.values()
    moved = sum(each.nbytes for each in arrays if isinstance(each, cupy.ndarray))
    source, target = cupy.zeros(moved // 2, np.uint8), cupy.empty(moved // 2, np.uint8)
    copy = functools.partial(target.data.copy_from_device_async, source.data, source.nbytes)
    return {
        "bytes": moved,
        "kernel_s": median_seconds(functools.partial(function, *arguments), rounds),
        "copy_s": median_seconds(copy, rounds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    output = parser.parse_args().output
    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    emulated = "emulat" in gpu.lower()
    side, rounds = (12, 1) if emulated else (8192, 15)
    print(gpu, "(a rehearsal: no time here is a GPU's)" if emulated else "")
    print(f"{f'{side * side} elements':30}{'kernel':>12}{'copy':>12}{'kernel/copy':>13}")
    results = {}
    for name, function, arguments in cases(side):
        figures = results[name] = measure(function, arguments, rounds)
        kernel_s, copy_s = figures["kernel_s"], figures["copy_s"]
        ratio = "-" if emulated else f"{kernel_s / copy_s:.1f}"
        print(f"{name:30}{kernel_s * 1e6:9.0f} us{copy_s * 1e6:9.0f} us{ratio:>13}")
        if output:  # after each case, because ci/gpu may stop this before the last
            report = {"gpu": gpu, "rehearsal": emulated, "elements": side * side, "cases": results}
            output.write_text(json.dumps(report))


if __name__ == "__main__":
    main()
