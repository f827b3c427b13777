"""Finished profiles and comparisons: read their figures, print them, save and load them."""

import abc
import os
from pathlib import Path
from typing import Any, Unpack

from ..analysis import (
    comparison,
    graph,
    outside,
    precision,
    rates,
    subprofiles,
    tables,
    temporaries,
)
from ..analysis.losses import Loss, break_even_of, of_comparison
from ..analysis.selection import Grouping
from ..errors import ProfileFileError
from ..model import (
    Apply,
    Check,
    ComparisonRecord,
    Environment,
    Line,
    Loop,
    ProfileRecord,
    Region,
    Totals,
    codec,
    files,
)
from ..model.estimate import BreakEven
from ..model.merge import merge
from ..model.processes import Process
from ..report import options
from ..report.options import Controls
from ..util import extras
from . import formats
from .advisable import Advisable
from .cell_names import with_cell_names

AnyPath = str | os.PathLike[str]


class _Result(Advisable, abc.ABC):
    @property
    @abc.abstractmethod
    def _record(self) -> ProfileRecord | ComparisonRecord: ...

    def summary(self, *, width: int | None = None, **controls: Unpack[Controls]) -> str:
        """Return the text report. Raises ValueError for a control that it cannot follow.

        Args:
            width: in columns. The default is the terminal's, up to 100.
            rows: the most that each table shows.
            sort: "time", "calls", "per-call", "bytes" or "line".
            match: keep the rows with this text in their op, class, file, function or source.
            by: group the Apply table by "line", "function" or "shape".
            show: sections to add, as a list or with commas: "outside", "loops", "regions",
                "graph", "memory", "rates", "calls", "environment", or "all".
        """
        return formats.as_text(with_cell_names(self._record), options.parse(**controls), width)

    def __str__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """Return the saved form, as plain data."""
        data: dict[str, Any] = codec.encode(self._record_to_save())
        return data

    def save(self, path: AnyPath, **controls: Unpack[Controls]) -> None:
        """Write the report as `.txt`, `.md` or `.html`, the Applies as `.csv`, or all as `.json`.

        The controls are those of `summary`, and never leave anything out of a `.json` file.
        """
        ending = formats.output_format(path)
        record = self._record_to_save() if ending == ".json" else with_cell_names(self._record)
        text = formats.renderer(ending)(record, options.parse(**controls))
        try:
            files.write(Path(path), text + "\n")
        except OSError as error:
            raise ProfileFileError(f"cannot write {os.fspath(path)}: {error.strerror}") from error

    def to_dataframe(self, table: str = "applies") -> Any:
        """Return a whole table as a pandas DataFrame, in seconds and bytes.

        Args:
            table: "applies", "classes", "ops", "lines", "functions", "shapes", "fallbacks",
                "outside", "loops", "regions", "graph", "rates", "temporaries", "promotions",
                "memory", "idle" or "advice".
        """
        from ..report import data_tables

        columns, rows = data_tables.table(self._record, table)
        return extras.require("pandas", "make a DataFrame").DataFrame(rows, columns=columns)

    def _repr_html_(self, **controls: Unpack[Controls]) -> str | None:
        """For Jupyter, which shows the text report if this gives None."""
        try:
            extras.require("jinja2", "show the report")
        except extras.MissingExtraError:
            return None
        from ..report import html

        return html.framed(with_cell_names(self._record), options.parse(**controls))

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """For IPython. Inside a list or a dictionary, the short form is enough."""
        printer.text(repr(self) if len(printer.stack) > 1 else self.summary())


class Profile(_Result):
    """The figures of one run. Times are seconds, and tables list the costliest row first."""

    def __init__(self, record: ProfileRecord) -> None:
        self._finished = record

    @property
    def _record(self) -> ProfileRecord:
        return self._finished

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def totals(self) -> Totals:
        return self._record.totals

    @property
    def environment(self) -> Environment:
        return self._record.environment

    @property
    def classes(self) -> list[tables.Group]:
        return tables.by_class(self._record.applies)

    @property
    def ops(self) -> list[tables.Group]:
        return tables.by_op(self._record.applies)

    @property
    def applies(self) -> list[Apply]:
        return list(self._record.applies)

    def grouped(self, by: Grouping) -> list[tables.Group]:
        """Return the Applies summed by "line", "function" or "shape"."""
        options.require_one_of("by", by, options.GROUPINGS)
        return tables.grouped(self._record.applies, by)

    @property
    def outside(self) -> outside.OutsideTime:
        """The time outside ops: by kind, by line and by function."""
        return outside.explain(self._record)

    @property
    def loops(self) -> list["LoopProfile"]:
        return [LoopProfile(*pair) for pair in subprofiles.loops(self._record)]

    @property
    def regions(self) -> list["RegionProfile"]:
        """Each is followed by those inside it."""
        return [RegionProfile(*pair) for pair in subprofiles.regions(self._record)]

    @property
    def processes(self) -> list[Process]:
        """Each one's share, if there were several."""
        return list(self._record.processes)

    @property
    def graph(self) -> list[graph.Node]:
        """The roots of the dataflow trees."""
        return graph.trees(self._record.applies)

    @property
    def rates(self) -> list[rates.Rate]:
        """One for each Apply."""
        record = self._record
        return [rates.rate(apply, record.environment) for apply in record.applies]

    @property
    def temporaries(self) -> list[temporaries.Temporary]:
        """Largest first."""
        return temporaries.find(self._record.applies)

    @property
    def promotions(self) -> list[precision.Promotion]:
        """Where float64 first appears among float32 inputs, in the order of the run."""
        return precision.promotions(self._record.applies)

    @property
    def peak_host_at(self) -> Line | None:
        return self._record.peak_host_at

    @property
    def peak_device_at(self) -> Line | None:
        return self._record.peak_device_at

    def __repr__(self) -> str:
        record = self._record
        figures = f"{len(record.applies)} Applies in {record.totals.wall_s:.3g} s"
        return f"<gpuprof.{type(self).__name__} {record.name!r}: {figures}>"

    _repr_pretty_ = _Result._repr_pretty_  # IPython prefers a class's own repr to its base's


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


class Comparison(_Result):
    """A CPU run beside a GPU run. Without the latter, `gpu` is None and `no_gpu_reason` is set."""

    def __init__(self, record: ComparisonRecord) -> None:
        self._finished = record
        self.cpu = Profile(record.cpu)
        self.gpu = Profile(record.gpu) if record.gpu else None
        self.check: Check | None = record.check
        self.no_gpu_reason = record.no_gpu_reason
        self.estimate = record.estimate

    @property
    def _record(self) -> ComparisonRecord:
        return self._finished

    @property
    def verdict(self) -> comparison.Verdict | None:
        """Both runs' counted times, and the winner if there is a clear one."""
        gpu = self._record.gpu
        return comparison.verdict(self._record, gpu) if gpu else None

    @property
    def losses(self) -> list[Loss]:
        """The ops that took longer in the GPU run, and what bounds each. Largest first."""
        return of_comparison(self._record)

    @property
    def break_even(self) -> BreakEven | None:
        """If the GPU run clearly lost, an estimate of the size at which it would not."""
        return break_even_of(self._record)

    def __repr__(self) -> str:
        return f"<gpuprof.Comparison {self.cpu.name!r}: {self.verdict or 'no GPU run'}>"

    _repr_pretty_ = _Result._repr_pretty_


def load(path: AnyPath, *more: AnyPath) -> Profile | Comparison:
    """Open a saved profile or comparison. Several profiles are merged into one."""
    records = [(each, _read(each)) for each in (path, *more)]
    first = records[0][1]
    if not more:
        result = Profile(first) if isinstance(first, ProfileRecord) else Comparison(first)
        result._is_from_a_file = True
        return result
    profiles = []
    for each, record in records:
        if not isinstance(record, ProfileRecord):
            raise ProfileFileError(f"cannot merge {os.fspath(each)}: it is a comparison")
        profiles.append(record)
    return Profile(merge(profiles))


def _read(path: AnyPath) -> ProfileRecord | ComparisonRecord:
    try:
        return files.read(Path(path))
    except OSError as error:
        raise ProfileFileError(f"cannot read {os.fspath(path)}: {error.strerror}") from error
    except codec.FormatError as error:
        raise ProfileFileError(f"cannot read {os.fspath(path)}: {error}") from None
