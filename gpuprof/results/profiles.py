"""The figures of one run, and of a loop or a region in it."""

from ..analysis import graph, outside, precision, rates, subprofiles, tables, temporaries
from ..analysis.graph import Node
from ..analysis.outside import OutsideTime
from ..analysis.rates import Rate
from ..analysis.selection import Grouping
from ..analysis.temporaries import Temporary
from ..model import (
    Apply,
    Environment,
    Holder,
    Line,
    Loop,
    OutOfMemory,
    ProfileRecord,
    Region,
    Totals,
)
from ..model.call_tree import CallPath
from ..model.processes import Process
from ..report import options
from .result import Result


class Profile(Result):
    """The figures of one run. Times are seconds, and tables list the costliest row first."""

    def __init__(self, record: ProfileRecord, *, keep_saved_tips: bool = False) -> None:
        self._finished, self._keeps_saved_tips = record, keep_saved_tips

    @property
    def record(self) -> ProfileRecord:
        return self._finished

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def totals(self) -> Totals:
        return self.record.totals

    @property
    def environment(self) -> Environment:
        return self.record.environment

    @property
    def classes(self) -> list[tables.Group]:
        return tables.by_class(self.record.applies)

    @property
    def ops(self) -> list[tables.Group]:
        return tables.by_op(self.record.applies)

    @property
    def applies(self) -> list[Apply]:
        return list(self.record.applies)

    def grouped(self, by: Grouping) -> list[tables.Group]:
        """Return the Applies summed by "line", "function" or "shape"."""
        options.require_one_of("by", by, options.GROUPINGS)
        return tables.grouped(self.record.applies, by)

    @property
    def outside(self) -> OutsideTime:
        """The time outside ops: by kind, by line and by function."""
        return outside.explain(self.record)

    @property
    def call_tree(self) -> list[CallPath]:
        """Your functions, each followed by those that it called. A loop or a region has none."""
        return list(self.record.call_tree)

    @property
    def loops(self) -> list["LoopProfile"]:
        return [LoopProfile(*pair) for pair in subprofiles.loops(self.record)]

    @property
    def regions(self) -> list["RegionProfile"]:
        """Every region, each followed by the regions inside it."""
        return [RegionProfile(*pair) for pair in subprofiles.regions(self.record)]

    @property
    def processes(self) -> list[Process]:
        """The share of each process, if the program had several."""
        return list(self.record.processes)

    @property
    def graph(self) -> list[Node]:
        """The roots of the dataflow trees."""
        return graph.trees(self.record.applies)

    @property
    def rates(self) -> list[Rate]:
        """The arithmetic and memory rates of each Apply."""
        record = self.record
        return [rates.rate(apply, record.environment) for apply in record.applies]

    @property
    def temporaries(self) -> list[Temporary]:
        """The arrays that one expression both makes and uses up, largest first."""
        return temporaries.find(self.record.applies)

    @property
    def promotions(self) -> list[precision.Promotion]:
        """Where float64 first appears among float32 inputs, in the order of the run."""
        return precision.promotions(self.record.applies)

    @property
    def peak_host_at(self) -> Line | None:
        return self.record.peak_host_at

    @property
    def peak_device_at(self) -> Line | None:
        return self.record.peak_device_at

    @property
    def peak_holders(self) -> list[Holder]:
        """What was alive at the host's peak and at the device's, by line, largest first."""
        return list(self.record.peak_holders)

    @property
    def out_of_memory(self) -> OutOfMemory | None:
        """The last line that was refused memory, if any was."""
        return self.record.out_of_memory

    def __repr__(self) -> str:
        record = self.record
        figures = f"{len(record.applies)} Applies in {record.totals.wall_s:.3g} s"
        return f"<gpuprof.{type(self).__name__} {record.name!r}: {figures}>"

    _repr_pretty_ = Result._repr_pretty_  # IPython prefers a class's own repr to its base's


class LoopProfile(Profile):
    """All that ran inside one `for` or `while`. Its overhead is `totals.outside_s`."""

    def __init__(self, loop: Loop, record: ProfileRecord) -> None:
        super().__init__(record)
        self.file, self.line, self.end_line = loop.file, loop.line, loop.end_line
        self.source, self.function = loop.source, loop.function
        self.steps = loop.steps  # None if they could not be counted
        self.step_s = record.totals.wall_s / loop.steps if loop.steps else None


class RegionProfile(Profile):
    """All that ran inside one `gpuprof.region`, or one profile inside another."""

    def __init__(self, region: Region, record: ProfileRecord) -> None:
        super().__init__(record)
        self.path = region.path
