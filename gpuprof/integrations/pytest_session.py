"""One profile of a pytest session, in which each test is a region."""

import json
from collections.abc import Generator
from typing import Any

import pytest

from ..cli.output import Destination
from ..errors import GpuprofError
from ..model import ProfileRecord, codec
from ..model.merge import merge
from ..model.processes import labelled
from ..profiling.measurement import Measurement
from ..profiling.regions import region
from ..profiling.settings import Settings
from ..results.profiles import Profile
from ..runner import process_record

_KEY = "gpuprof"  # A worker of pytest-xdist sends its profile under this key.


class ProfiledSession:
    """Only the tests' own bodies are profiled, and not their fixtures."""

    def __init__(self, config: pytest.Config) -> None:
        self._output = config.getoption("gpuprof_output")
        self._workers: list[ProfileRecord] = []
        self._summary: str | None = None
        device: Any = config.getoption("gpuprof_device") or "cpu"
        try:
            self._destination = Destination(self._output, {})
            include = tuple(config.getoption("gpuprof_include") or ())
            self._measurement = Measurement(Settings(device=device, include=include), "pytest")
        except GpuprofError as error:
            raise pytest.UsageError(f"gpuprof: {error}") from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        try:
            self._measurement.start()
        except GpuprofError as error:  # late, because a conftest.py may have chosen the device
            pytest.exit(f"gpuprof: {error}", pytest.ExitCode.USAGE_ERROR)
        try:
            with region(item.nodeid):
                return (yield)
        finally:
            self._measurement.stop()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).get(_KEY):
            self._workers.append(codec.decode_record(ProfileRecord, json.loads(text)))
        else:
            lost = process_record.this_process(node.gateway.id, "worker")
            record = Measurement(Settings(), "pytest").snapshot()
            record.processes = [lost]
            self._workers.append(record)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config: Any = session.config
        if hasattr(config, "workeroutput"):
            worker = process_record.this_process(config.workerinput["workerid"], "worker")
            record = labelled(self._measurement.snapshot(), worker)
            config.workeroutput[_KEY] = process_record.as_text(record)
            return
        self._workers.sort(key=lambda record: -record.totals.ops_s)
        profile = Profile(merge(self._workers) if self._workers else self._measurement.record())
        if not profile.totals.calls:
            self._summary = "No test ran."
        elif self._output is None:
            self._summary = profile.summary(show="regions")
        else:
            try:
                self._destination.deliver(profile)
                self._summary = f"Wrote {self._output}"
            except GpuprofError as error:
                self._summary = f"error: {error}"
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("gpuprof")
            terminalreporter.write_line(self._summary)
