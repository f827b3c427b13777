"""The one or two runs that a report sets side by side."""

from dataclasses import dataclass

from ..analysis.comparison import Pair
from ..analysis.estimate.prediction import as_run, is_mostly_guessed
from ..analysis.tables import time_of
from ..model import ComparisonRecord, ProfileRecord
from ..model.estimate import Estimate


@dataclass(frozen=True)
class Runs:
    records: list[ProfileRecord]
    estimate: Estimate | None = None  # if the second record is only this, in a run's form

    @classmethod
    def of(cls, record: ProfileRecord | ComparisonRecord) -> "Runs":
        if isinstance(record, ProfileRecord):
            return cls([record])
        if record.gpu:
            return cls([record.cpu, record.gpu])
        if record.estimate and record.cpu.applies:
            return cls([record.cpu, as_run(record.cpu, record.estimate)], record.estimate)
        return cls([record.cpu])

    @property
    def names(self) -> list[str]:
        """Only a time that was measured on a GPU is called a GPU's."""
        if len(self.records) == 1:
            return [""]
        if self.records[1].environment.emulated:
            return ["CPU", "emulated"]
        return ["CPU", "estimate" if self.estimate else "GPU"]

    @property
    def measured(self) -> list[tuple[str, ProfileRecord]]:
        """The runs that really took place, each with its name."""
        return list(zip(self.names, self.records, strict=True))[: 1 if self.estimate else 2]

    @property
    def has_speed_up(self) -> bool:
        return self.names[-1] in ("GPU", "estimate")

    def speed_up(self, pair: Pair) -> float | None:
        """None unless both runs did it, the second on the GPU."""
        if not pair.cpu or not any(apply.device == "gpu" and apply.time_s for apply in pair.gpu):
            return None
        if self.estimate and is_mostly_guessed(pair.cpu, self.estimate, time_of(pair.cpu)):
            return None
        return time_of(pair.cpu) / time_of(pair.gpu)
