"""A CPU run beside a GPU run."""

from ..analysis import comparison
from ..analysis.losses import Loss, break_even_of, of_comparison
from ..model import Check, ComparisonRecord
from ..model.estimate import BreakEven
from .profiles import Profile
from .result import Result


class Comparison(Result):
    """A CPU run beside a GPU run. Without the latter, `gpu` is None and `no_gpu_reason` is set."""

    def __init__(self, record: ComparisonRecord, *, keep_saved_tips: bool = False) -> None:
        self._finished, self._keeps_saved_tips = record, keep_saved_tips
        self.cpu = Profile(record.cpu)
        self.gpu = Profile(record.gpu) if record.gpu else None
        self.check: Check | None = record.check
        self.no_gpu_reason = record.no_gpu_reason
        self.estimate = record.estimate

    @property
    def record(self) -> ComparisonRecord:
        return self._finished

    @property
    def verdict(self) -> comparison.Verdict | None:
        """Both runs' counted times, and the winner if there is a clear one."""
        gpu = self.record.gpu
        return comparison.verdict(self.record, gpu) if gpu else None

    @property
    def losses(self) -> list[Loss]:
        """The ops that took longer in the GPU run, and what bounds each. Largest first."""
        return of_comparison(self.record)

    @property
    def break_even(self) -> BreakEven | None:
        """If the GPU run clearly lost, an estimate of the size at which it would not."""
        return break_even_of(self.record)

    def __repr__(self) -> str:
        return f"<gpuprof.Comparison {self.cpu.name!r}: {self.verdict or 'no GPU run'}>"

    _repr_pretty_ = Result._repr_pretty_
