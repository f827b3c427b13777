"""Advice on a finished profile or comparison."""

import abc
import dataclasses
from collections.abc import Callable

from ..analysis import tips
from ..capture.recorder import paused
from ..model import ComparisonRecord, ProfileRecord
from ..model.advice import Advice


class Advisable(abc.ABC):
    """What a profile and a comparison say about changing the program."""

    _is_from_a_file = False  # then it is saved as it was read, with the tips that it had

    @property
    @abc.abstractmethod
    def _record(self) -> ProfileRecord | ComparisonRecord: ...

    @property
    def advice(self) -> list[Advice]:
        """What `advise` found, if it was called, then the tips. A CPU run's come first."""
        record = self._record
        runs = [record] if isinstance(record, ProfileRecord) else [record.cpu, record.gpu]
        return [each for run in runs if run for each in tips.all_advice(run)]

    def advise(
        self, *, budget_s: float = 30.0, progress: Callable[[str], object] | None = None
    ) -> list[Advice]:
        """Time rewrites of the hot expressions, and return those that are faster, best first.

        None of the program is run. Later reports and saved files include the advice, until the
        profile records more. A comparison's is for its CPU run.

        Args:
            budget_s: stop after so many seconds. The hottest code is tried first.
            progress: is called with a line about each step, as `print` could be.
        """
        with paused:  # another profile may be running
            from ..advice import advise

            record = self._record
            run = record if isinstance(record, ProfileRecord) else record.cpu
            run.advice = found = advise(run, budget_s, progress)
            run.advice = tips.all_advice(run)
            return found

    def _record_to_save(self) -> ProfileRecord | ComparisonRecord:
        record = self._record
        if self._is_from_a_file:
            return record
        if isinstance(record, ProfileRecord):
            return _with_tips(record)
        gpu = record.gpu and _with_tips(record.gpu)
        return dataclasses.replace(record, cpu=_with_tips(record.cpu), gpu=gpu)


def _with_tips(record: ProfileRecord) -> ProfileRecord:
    return dataclasses.replace(record, advice=tips.all_advice(record))
