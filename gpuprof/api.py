"""The public names."""

from .analysis.comparison import Verdict
from .analysis.diff.changes import Change
from .analysis.graph import Node
from .analysis.outside import OutsidePlace, OutsideTime
from .analysis.precision import Promotion
from .analysis.rates import Rate
from .analysis.tables import Group
from .analysis.temporaries import Temporary
from .errors import (
    DataLostError,
    FallbackError,
    GpuprofError,
    NoGpuError,
    ProfileFileError,
    UnsupportedError,
)
from .fusion.decorator import FuseWarning, fuse
from .model import Apply, Check, Environment, Line, Operand, Totals
from .model.advice import Advice
from .model.estimate import Card, Estimate
from .profiling.compare import compare
from .profiling.doctor import Finding, doctor
from .profiling.estimate import calibrate, estimate
from .profiling.profiler import Profiler, profile
from .profiling.regions import region
from .results.diff import Diff, diff
from .results.profiles import Comparison, LoopProfile, Profile, RegionProfile, load
from .runner.fresh_runs import ScriptFailed, compare_script, run
from .version import __version__

__all__ = [
    "Advice",
    "Apply",
    "Card",
    "Change",
    "Check",
    "Comparison",
    "DataLostError",
    "Diff",
    "Environment",
    "Estimate",
    "FallbackError",
    "Finding",
    "FuseWarning",
    "GpuprofError",
    "Group",
    "Line",
    "LoopProfile",
    "NoGpuError",
    "Node",
    "Operand",
    "OutsidePlace",
    "OutsideTime",
    "Profile",
    "ProfileFileError",
    "Profiler",
    "Promotion",
    "Rate",
    "RegionProfile",
    "ScriptFailed",
    "Temporary",
    "Totals",
    "UnsupportedError",
    "Verdict",
    "__version__",
    "calibrate",
    "compare",
    "compare_script",
    "diff",
    "doctor",
    "estimate",
    "fuse",
    "load",
    "profile",
    "region",
    "run",
]
