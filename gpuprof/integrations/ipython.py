"""`%%gpuprof`, for IPython and Jupyter."""

import argparse
import ast
import dataclasses
import keyword
import os
from types import CodeType
from typing import Any, NamedTuple

from IPython.core.error import UsageError
from IPython.core.magic import output_can_be_silenced
from IPython.display import display
from IPython.utils.process import arg_split

from ..capture.places import Frame
from ..cli import arguments
from ..cli.advising import advised
from ..cli.output import Destination
from ..errors import GpuprofError
from ..profiling.measurement import Measurement
from ..profiling.settings import Settings
from ..report.options import Controls
from ..results.cell_names import cell_name, with_cell_names
from ..results.profiles import Profile

_CELL = "cell"  # stands where the command line has the script
_HELP = """Profile the array ops of a cell, which keeps its variables and its value.

    %%gpuprof [--into NAME] [the options of `gpuprof run`]

--into NAME     keep the profile in a variable
--device gpu    send NumPy's ops to the GPU; also --strict and --eager
-o FILE         write .html, .md, .csv, .txt, .json, .trace.json or .speedscope.json instead
--trace         also record a timeline
--advise        time rewrites of the hot code, and show those that win
--rows N, --sort KEY, --match TEXT, --by GROUP, --show NAMES, --include NAME, --no-sync, --nvtx
"""


class _Cell(NamedTuple):
    statements: CodeType
    value: CodeType | None  # its last statement, if that is an expression
    end: Frame


@dataclasses.dataclass
class _Report:
    """A profile, as the cell's options ask to see it."""

    profile: Profile
    controls: Controls

    def __repr__(self) -> str:
        return self.profile.summary(**self.controls)

    def _repr_html_(self) -> str:
        return self.profile._repr_html_(**self.controls)


def register(shell: Any) -> None:
    def gpuprof(line: str, cell: str) -> Any:
        __tracebackhide__ = True
        return _profile_cell(shell, line, cell)

    gpuprof.__doc__ = _HELP
    shell.register_magic_function(output_can_be_silenced(gpuprof), "cell")


def _profile_cell(shell: Any, line: str, text: str) -> Any:
    __tracebackhide__ = True
    try:
        words = arg_split(line, posix=os.name == "posix")
        if {"-h", "--help"} & set(words):
            return print(_HELP)
        options = _parse(words)
        destination = Destination(options.output, options.controls)
    except (GpuprofError, ValueError) as error:
        raise UsageError(f"%%gpuprof: {error}") from None
    cell = _compile(shell, line, text)
    try:
        measurement = Measurement(Settings.among(vars(options)), cell_name(cell.end.file) or "Cell")
        measurement.start()
    except GpuprofError as error:
        raise UsageError(f"%%gpuprof: {error}") from None
    try:
        exec(cell.statements, shell.user_global_ns, shell.user_ns)
        return cell.value and eval(cell.value, shell.user_global_ns, shell.user_ns)
    finally:
        measurement.stop(cell.end)
        profile = Profile(measurement.record())
        advised(profile, options)
        profile = Profile(with_cell_names(profile.record))
        if options.into:
            shell.user_ns[options.into] = profile
        _deliver(profile, destination, options.controls)


def _parse(words: list[str]) -> argparse.Namespace:
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    own.add_argument("--into")
    try:
        ours, rest = own.parse_known_args(words)
    except argparse.ArgumentError as error:
        raise GpuprofError(str(error)) from None
    if ours.into is not None and (not ours.into.isidentifier() or keyword.iskeyword(ours.into)):
        raise GpuprofError(f"--into takes a variable's name, not {ours.into!r}")
    try:
        options = arguments.parse(["run", *rest, "--", _CELL])
    except GpuprofError as error:
        raise GpuprofError(f"{str(error).partition(' (see ')[0]} (see %%gpuprof?)") from None
    if options.is_module or options.program != [_CELL]:
        raise GpuprofError("it takes only options: the code goes on the lines below")
    options.into = ours.into
    return options


def _compile(shell: Any, line: str, text: str) -> _Cell:
    """Compile the cell with the editor's line numbers, in which the magic is line 1."""
    __tracebackhide__ = True
    blank_lines = text[: len(text) - len(text.lstrip())].count("\n")
    source = f"# %%gpuprof {line}".rstrip() + "\n" * (1 + blank_lines) + shell.transform_cell(text)
    # Some versions of IPython have raised `execution_count` by now, so the history is counted.
    number = len(shell.history_manager.input_hist_raw) - 1
    # Jupyter names the file by a hash of the text. The number keeps two runs of one cell apart.
    file = shell.compile.cache(source, number, raw_code=f"{source}# {number}")
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=file))
    end = Frame(file, tree.body[-1].lineno if tree.body else 1, None, None, None, "<module>")
    value = None
    if tree.body and isinstance(tree.body[-1], ast.Expr):
        value = shell.compile(ast.Expression(tree.body.pop().value), file, "eval")
    return _Cell(shell.compile(tree, file, "exec"), value, end)


def _deliver(profile: Profile, destination: Destination, controls: Controls) -> None:
    if destination.is_file:
        try:
            return destination.deliver(profile)
        except GpuprofError as error:  # the cell has run: keep its value, and its report
            print(f"%%gpuprof: {error}")
    display(_Report(profile, controls))
    return None
