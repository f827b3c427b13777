"""Takes machine code out of Numba, and links it in a process that has not imported Numba.

This is all that knows Numba's private parts. Linking needs only llvmlite, and the three extension
modules that hold Numba's run-time library.
"""

import builtins
import ctypes
import functools
import importlib.machinery
import importlib.util
import itertools
import os
import pickle
import sys
import types
from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any, NamedTuple

from llvmlite import binding as llvm

# A mistake in linking would crash the user's program, so Numba runs whatever has not been tried.
_OLDEST_NUMBA, _NEWEST_NUMBA = (0, 59), (0, 68)
_SYSTEM = "x86_64-*-linux-gnu"
_library_numbers = itertools.count()
_in_use: list[object] = []  # Code stays loaded, since an array that it made may call it when freed.

# The code holds some constants as pickles, and Numba's function for reading them imports Numba.
# This one takes its place. A ctypes callback would not do, since it loses a KeyboardInterrupt.
_UNPICKLE = """
@cached_loads = external global i8
declare i8* @PyBytes_FromStringAndSize(i8*, i64)
declare i8* @PyObject_CallFunctionObjArgs(i8*, ...)
declare void @Py_DecRef(i8*)

define i8* @numba_unpickle(i8* %data, i32 %size, i8* %digest) {
    %length = sext i32 %size to i64
    %pickled = call i8* @PyBytes_FromStringAndSize(i8* %data, i64 %length)
    %value = call i8* (i8*, ...) @PyObject_CallFunctionObjArgs(
        i8* @cached_loads, i8* %pickled, i8* null)
    call void @Py_DecRef(i8* %pickled)
    ret i8* %value
}
"""
_cached_loads = functools.cache(pickle.loads)


class MachineCode(NamedTuple):
    object_files: tuple[bytes, ...]
    entry: str  # the symbol of the function that Python calls
    environment: str  # the symbol of that function's environment
    constants: dict[str, list[object]]  # the Python objects in each environment, by its symbol


def compiled(
    function: types.FunctionType, options: dict[str, Any], args: tuple[Any, ...]
) -> MachineCode | None:
    """Compile a function for some arguments. Return None if the code cannot be kept."""
    import numba

    is_tried = _OLDEST_NUMBA <= numba.version_info.short <= _NEWEST_NUMBA
    if not is_tried or not fnmatch(llvm.get_process_triple(), _SYSTEM) or numba.config.DISABLE_JIT:
        return None
    # Code that comes from Numba's cache no longer has its object file.
    dispatcher = numba.njit(**options | {"cache": False})(function)
    try:
        dispatcher.compile(tuple(map(numba.typeof, args)))
    except (numba.errors.NumbaError, TypeError):
        return None  # Recursion and `*args` fail only here. Numba will raise a real error again.
    (result,) = dispatcher.overloads.values()
    if result.library.has_dynamic_globals or result.reload_init:
        return None  # The code holds addresses in this process, or needs Numba to set it up.
    _, _, (image, _) = result.library.serialize_using_object_code()
    environments = result.environment, *result._find_referenced_environments()
    constants = {each.env_name: list(each.consts) for each in environments}
    entry = result.fndesc.llvm_cpython_wrapper_name
    machine = llvm.Target.from_default_triple().create_target_machine(reloc="pic")
    unpickle = machine.emit_object(llvm.parse_assembly(_UNPICKLE))
    return MachineCode((image, unpickle), entry, result.environment.env_name, constants)


def linked(code: MachineCode, function: types.FunctionType) -> Callable[..., Any] | None:
    """Return the code as a function, or None if it needs a symbol that only Numba provides."""
    builder = llvm.JITLibraryBuilder().add_current_process()
    for each in code.object_files:
        builder.add_object_img(each)
    for name, address in _run_time_library().items():
        builder.import_symbol(name, address)
    for name in code.entry, *code.constants:
        builder.export_symbol(name)
    try:
        library = builder.link(_linker(), f"library{next(_library_numbers)}")
    except RuntimeError:
        return None
    functions, environments = _extension("_dynfunc"), {}
    for name, constants in code.constants.items():
        environments[name] = functions.Environment(function.__globals__)
        environments[name].consts[:] = constants
        ctypes.c_void_p.from_address(library[name]).value = id(environments[name])
    _in_use.append((library, environments))
    module, environment = sys.modules[__name__], environments[code.environment]
    entry: Callable[..., Any] = functions.make_function(
        module, function.__name__, "", library[code.entry], environment, ()
    )
    return entry


@functools.cache
def platform() -> tuple[object, ...]:
    """Return what tells this processor, and this installation of Numba, from any other."""
    # Asking for Numba's version would take longer than all the rest of the loading.
    installed = os.stat(os.path.join(_numba_folder(), "_version.py"))
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return installed.st_mtime_ns, installed.st_size, llvm.llvm_version_info, processor


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


@functools.cache
def _run_time_library() -> dict[str, int]:
    """Return the addresses of the C functions that Numba's code calls, by their symbols."""
    memory = _extension("core.runtime._nrt_python")
    memory.memsys_use_cpython_allocator()
    helpers = _extension("_helperlib").c_helpers | _extension("_dynfunc").c_helpers
    symbols = {f"numba_{name}": address for name, address in helpers.items() if name != "unpickle"}
    for name, address in memory.c_helpers.items():
        symbols[name if name.startswith("_") else f"NRT_{name}"] = address
    # Numba's code takes each exception's symbol for the class itself, not for a pointer to it.
    errors = (
        x for x in vars(builtins).values() if type(x) is type and issubclass(x, BaseException)
    )
    symbols |= {f"PyExc_{each.__name__}": id(each) for each in errors}
    return symbols | {"cached_loads": id(_cached_loads)}


@functools.cache
def _extension(name: str) -> Any:
    """Load one of Numba's extension modules, without the package around it."""
    full_name = f"numba.{name}"
    if full_name in sys.modules:
        return sys.modules[full_name]
    folder = os.path.join(_numba_folder(), *name.split(".")[:-1])
    spec = importlib.machinery.PathFinder.find_spec(full_name, [folder])
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.pop(full_name, None)  # If Numba is imported later, it must do so in its usual way.
    return module


@functools.cache
def _numba_folder() -> str:
    spec = importlib.util.find_spec("numba")
    assert spec
    assert spec.origin
    return os.path.dirname(spec.origin)
