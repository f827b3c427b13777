"""The code that reads recordings and traces, on made-up ones."""

import pytest

from . import judging, trace

PROBES = "blocking", "errors", "fork", "reductions", "solvers", "copies"


def recorded(emulated=False, **answers):
    return {
        "device": {"name": "a made-up card", "emulated": emulated, "settings": {}},
        "probes": dict.fromkeys(PROBES, "finished"),
    } | {
        probe: {question: {"outcome": seen} for question, seen in answers.get(probe, {}).items()}
        for probe in PROBES
    }


def test_a_departure_from_the_documentation_is_named():
    seen = recorded(blocking={"a + a": "blocks", "a.get()": "blocks", "load_module()": "blocks"})
    assert judging.departures(seen, ["blocking"]) == [
        "blocking: a + a: 'blocks', where 'returns' is documented"
    ]


def test_a_call_that_fails_is_a_departure_even_where_nothing_is_promised():
    seen = recorded(blocking={"load_module()": 222})
    assert len(judging.departures(seen, ["blocking"])) == 1


def test_a_probe_that_crashed_or_never_ran_is_a_departure_but_one_without_torch_is_not():
    seen = recorded()
    seen["probes"] |= {"errors": "ended with status -11", "copies": "unavailable: no torch"}
    assert judging.departures(seen, ["errors", "copies", "cub"]) == [
        "errors: the probe ended with status -11",
        "cub: the probe did not run",
    ]


def test_hidden_copies_are_compared_except_those_inside_a_library():
    emulator = recorded(True, copies={"a.sum()": "", "m @ m": "", "added later": ""})
    hardware = recorded(copies={"a.sum()": "DtoH", "m @ m": "HtoD"})
    assert judging.differences(emulator, hardware) == [
        "copies: a.sum(): '' on the emulator, but 'DtoH' on a made-up card"
    ]


@pytest.mark.parametrize(
    ("section", "change", "complaint"),
    [
        ("device", {"emulated": True}, "made on the emulator"),
        ("device", {"settings": {"CUDA_LAUNCH_BLOCKING": "1"}}, "CUDA_LAUNCH_BLOCKING"),
        ("probes", {"solvers": "was stopped"}, "did not finish: solvers"),
    ],
)
def test_a_recording_that_proves_nothing_is_refused(section, change, complaint):
    hardware = recorded()
    hardware[section] |= change
    with pytest.raises(ValueError, match=complaint):
        judging.differences(recorded(True), hardware)


def event(category, name, correlation, **arguments):
    return {
        "cat": category,
        "name": name,
        "dur": 2.0,
        "args": {"correlation": correlation, **arguments},
    }


def test_a_trace_is_split_at_its_marks_whatever_its_order():
    download = "Memcpy DtoH (Device -> Pageable)"
    events = [
        {"ph": "M", "name": "process_name"},
        {"cat": "ac2g", "name": "ac2g", "id": 12},
        event("gpu_memcpy", download, 13, bytes=4),
        *(event("kernel", trace.MARK, number) for number in (30, 10, 20, 40)),
        *(event("cuda_driver", "cuLaunchKernel", number) for number in (10, 12, 20, 30, 40)),
        event("kernel", "cupy_scan", 12),
        event("cuda_runtime", "cudaStreamSynchronize", 14),
        event("kernel", "cupy_fill", 25),
    ]
    busy, empty = trace.between_marks(events, pairs=2)
    assert busy == {
        "kernels": {"cupy_scan": 1},
        "copies": [[download, 4]],
        "api_calls": {"cuLaunchKernel": 1, "cudaStreamSynchronize": 1},
        "device_s": 4e-6,
    }
    assert empty == {"kernels": {}, "copies": [], "api_calls": {}, "device_s": 0}
    assert (trace.directions(busy), trace.directions(empty)) == ("DtoH", "")
    with pytest.raises(ValueError, match="holds 4 marks, and 6 were made"):
        trace.between_marks(events, pairs=3)
