"""Reads what torch.profiler exports: CUPTI's records, in Chrome's trace format."""

from collections import Counter

MARK = "census_mark"
_DEVICE_WORK = "kernel", "gpu_memcpy", "gpu_memset"
_API_CALLS = "cuda_runtime", "cuda_driver"
_LONGEST_NAME = 120  # The names of templates run to thousands of characters.


def between_marks(events, pairs):
    """Return what happened between the first kernel named MARK and the second, and so on.

    Events are ordered by correlation id, which CUPTI counts up with each CUDA call. Their times
    would not do, because the host's and the device's clocks drift apart.
    """
    events = [each for each in events if each.get("cat") in _DEVICE_WORK + _API_CALLS]
    marks = sorted(each["args"]["correlation"] for each in events if each["name"] == MARK)
    if len(marks) != 2 * pairs:
        kinds = dict(Counter(each["cat"] for each in events))
        raise ValueError(f"the trace holds {len(marks)} marks, and {2 * pairs} were made: {kinds}")
    return [
        _summary([each for each in events if begin < each["args"]["correlation"] < end])
        for begin, end in zip(marks[::2], marks[1::2], strict=True)
    ]


def _summary(events):
    def of(*categories):
        return [each for each in events if each["cat"] in categories]

    return {
        "kernels": dict(Counter(each["name"][:_LONGEST_NAME] for each in of("kernel"))),
        "copies": [[each["name"], each["args"].get("bytes")] for each in of("gpu_memcpy")],
        "api_calls": dict(Counter(each["name"] for each in of(*_API_CALLS))),
        "device_s": sum(each["dur"] for each in of(*_DEVICE_WORK)) / 1e6,
    }


def directions(summary):
    """Say which ways data crossed between the host and the device."""
    names = [name for name, _ in summary["copies"]]
    return " ".join(way for way in ("HtoD", "DtoH") if any(way in name for name in names))
