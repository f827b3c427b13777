"""Tells the user's code from libraries."""

import functools
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable

from ..errors import GpuprofError
from . import _core

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.realpath(__file__))) + os.sep
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def code_kind(filename: str, included: Iterable[str]) -> int:
    """Classify a code object's file. `included` holds paths from `resolve`."""
    if filename in ("__init__", "<shim>"):  # the interpreter's own frames around a call
        return _core.OUR_CODE
    if filename.startswith("<"):
        if filename.startswith("<frozen importlib"):
            return _core.IMPORT_CODE
        return _core.LIBRARY_CODE if filename.startswith("<frozen") else _core.USER_CODE
    path, is_library = _real_path_and_is_library(filename)
    if path.startswith(_OUR_FOLDER):
        return _core.OUR_CODE
    if is_library and not any(_is_within(path, root) for root in included):
        return _core.LIBRARY_CODE
    return _core.USER_CODE


def resolve(name: str | os.PathLike[str]) -> list[str]:
    """Return the paths of a package, module, folder or file, without importing it."""
    if isinstance(name, str) and all(part.isidentifier() for part in name.split(".")):
        paths = module_paths(name)
        if paths:
            return paths
    if os.path.exists(name):
        return [os.path.realpath(name)]
    raise GpuprofError(f"cannot include {os.fspath(name)}: no such package, folder or file")


def package_of(module_name: str | None) -> list[str]:
    """Return the paths of the top-level package of a module that is being profiled."""
    package = (module_name or "").partition(".")[0]
    # NumPy's own steps are never the user's ops, and nor is an ExitStack that enters a profile.
    if package in ("", "numpy", "__main__", "contextlib", "functools"):
        return []
    return module_paths(package)


def module_paths(name: str) -> list[str]:
    """Return where a module or package lies, without importing anything."""
    package, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(package)  # given a dotted name, it would import
    except ValueError:  # it is loaded, and has no spec
        return []
    if spec is None:
        return []
    roots = spec.submodule_search_locations or [spec.origin or ""]
    paths = [os.path.join(root, *inner) + ending for root in roots for ending in ("", ".py")]
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def _is_within(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip(os.sep) + os.sep)


@functools.lru_cache(maxsize=4096)
def _real_path_and_is_library(filename: str) -> tuple[str, bool]:
    try:
        path = os.path.realpath(filename)
    except (ValueError, OSError):  # code may bear any name, and the working folder may be gone
        path = filename
    in_packages = not _PACKAGE_FOLDERS.isdisjoint(f"{filename}{os.sep}{path}".split(os.sep))
    return path, in_packages or any(_is_within(path, root) for root in _library_roots())


@functools.cache
def _library_roots() -> list[str]:
    roots = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    roots.append(site.USER_SITE or roots[0])
    if numpy := sys.modules.get("numpy"):  # it may be a development install
        roots += numpy.__path__
    return [os.path.realpath(root) for root in roots]
