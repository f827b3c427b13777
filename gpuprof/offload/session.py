"""Starts and stops offloading. Importing this does not import CuPy."""

from typing import TYPE_CHECKING

from ..capture.places import Frame
from ..capture.recorder import recorder
from ..capture.sites import Site
from ..device.discovery import find_gpu, open_gpu
from ..model import Check
from ..ops import describe

if TYPE_CHECKING:
    from .dispatcher import Dispatcher


class Offloading:
    """Sends ops to the GPU while any profile asks for that. Callers hold the recorder's lock."""

    def __init__(self) -> None:
        self.users = 0
        self._dispatcher: Dispatcher | None = None

    def prepare(self, eager: bool) -> str | None:
        """Do the slow start-up work, and return why the run must be eager, if it must."""
        gpu = find_gpu()
        # `acquire` needs the dispatcher, and must not import while it holds the recorder's lock.
        from . import dispatcher, guarding  # noqa: F401

        eager_reason = guarding.why_eager(gpu, eager)
        open_gpu()  # after the self-test, whose process may need the card to itself
        return eager_reason

    def acquire(self, check: Check | None, strict: bool, eager_reason: str | None) -> None:
        from .dispatcher import Dispatcher

        if not self._dispatcher:
            dispatcher = Dispatcher(open_gpu(), recorder.directory, check)
            dispatcher.start(eager_reason)
            self._dispatcher, recorder.take_device_use = dispatcher, dispatcher.take_use
            recorder.import_listeners.append(dispatcher.guard.notice_import)
        elif eager_reason:
            self._dispatcher.guard.go_eager(eager_reason)
        self.users += 1
        self._dispatcher.strict_users += strict

    def download_results(self, end: Frame | None) -> None:
        """If the last GPU profile is ending, copy back what only the device holds."""
        if self._dispatcher and self.users == 1:
            site = end and Site(describe("read"), *end, None)
            self._dispatcher.bring_home(site)

    def release(self, strict: bool) -> None:
        self.users -= 1
        if self._dispatcher:
            self._dispatcher.strict_users -= strict
        if self._dispatcher and not self.users:
            try:
                recorder.flush()
            finally:
                dispatcher, self._dispatcher = self._dispatcher, None
                recorder.take_device_use = None
                recorder.import_listeners.remove(dispatcher.guard.notice_import)
                dispatcher.stop()


offloading = Offloading()
