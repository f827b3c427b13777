"""The workers' side of `gpuprof.dask.profile`, and the gathering of what they recorded."""

import dataclasses
import json
import os
import platform
import threading
from collections.abc import Callable
from typing import Any

from distributed import Client, Worker, WorkerPlugin

from ..device import host
from ..model import ProfileRecord, Totals, codec
from ..model.merge import merge
from ..model.processes import Process, labelled
from ..profiling.measurement import Measurement
from ..profiling.settings import Settings
from ..runner import process_record
from ..runner.shipped_code import restore_files


class _Recording:
    """One process's recording. Hooks see all threads, so workers in one process share it."""

    def __init__(self, settings: Settings) -> None:
        self.workers: set[str] = set()
        self._names: list[str] = []
        self._tasks = Measurement(settings)
        self._between_tasks = Measurement(settings)  # It keeps hooks and device data in place.
        self._between_tasks.start()
        self._is_open = True

    def add(self, worker: Worker) -> None:
        self.workers.add(worker.address)
        self._names.append(str(worker.name))

    def run(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_open:
            return task(*args, **kwargs)
        self._tasks.start()
        try:
            return task(*args, **kwargs)
        finally:
            self._tasks.stop()

    def close(self) -> None:
        self._is_open = False
        self._between_tasks.stop()

    @property
    def name(self) -> str:
        noun = "workers" if len(self._names) > 1 else "worker"
        return f"{noun} {', '.join(sorted(self._names))}"

    def as_text(self) -> str:
        record = self._tasks.snapshot()
        return process_record.as_text(
            labelled(record, process_record.this_process(self.name, "worker"))
        )


_recordings: dict[str, _Recording] = {}
_lock = threading.Lock()


class Plugin(WorkerPlugin):  # type: ignore[misc]
    """Workers log an event under the plugin's name when they join, and when they retire."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._settings = name, settings

    def setup(self, worker: Worker) -> None:
        with _lock:
            if self.name not in _recordings:
                _recordings[self.name] = _Recording(self._settings)
            recording = _recordings[self.name]
            recording.add(worker)
        for kind, pool in worker.executors.items():
            # Dask's "offload" pool only serialises data, and we cannot follow a process pool.
            if kind != "offload" and hasattr(pool, "_threads"):
                _follow(pool, self.name, recording)
        worker.log_event(self.name, {"process": _this_process(), "name": recording.name})

    def teardown(self, worker: Worker) -> None:
        with _lock:
            recording = _recordings.get(self.name)
            if recording is None or worker.address not in recording.workers:
                return
            recording.workers.remove(worker.address)
            for pool in worker.executors.values():
                if isinstance(submit := vars(pool).get("submit"), _Submit):
                    submit.recordings.pop(self.name, None)
                    if not submit.recordings:
                        del pool.submit
            if recording.workers:
                return
            del _recordings[self.name]
        recording.close()
        if worker.status.name != "running":  # it is being retired, and will not be asked
            worker.log_event(
                self.name, {"process": _this_process(), "profile": recording.as_text()}
            )


class _Submit:
    """Replaces an executor's `submit`, so that each task is timed on the thread that runs it."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self._original = original
        self.recordings: dict[str, _Recording] = {}

    def __call__(self, *call: Any, **kwargs: Any) -> Any:
        return self._original(*(each.run for each in self.recordings.values()), *call, **kwargs)


def _follow(pool: Any, name: str, recording: _Recording) -> None:
    if not isinstance(pool.submit, _Submit):
        pool.submit = _Submit(pool.submit)
    pool.submit.recordings[name] = recording


def _this_process() -> str:
    return f"{platform.node()} {os.getpid()}"


def _report(name: str) -> dict[str, str]:
    recording = _recordings.get(name)
    return {"process": _this_process(), "profile": recording.as_text()} if recording else {}


def gather(client: Client, plugin_name: str, title: str) -> ProfileRecord:
    """Return the sum of the workers' profiles, which names those that died without one."""
    answers = client.run(_report, plugin_name, on_error="ignore").values()
    events = [event for _, event in client.get_events(plugin_name)]
    texts = {each["process"]: each["profile"] for each in (*events, *answers) if "profile" in each}
    names = {each["process"]: each["name"] for each in events if "name" in each}
    records = [codec.decode_record(ProfileRecord, json.loads(text)) for text in texts.values()]
    restore_files(records)
    records.sort(key=lambda record: -record.totals.ops_s)  # an idle worker may not have NumPy
    nothing = ProfileRecord(environment=host.environment(None), totals=Totals(), applies=[])
    merged = merge(records or [nothing])
    lost = [Process(name=name, role="worker") for key, name in names.items() if key not in texts]
    return dataclasses.replace(merged, name=title, processes=[*merged.processes, *lost])
