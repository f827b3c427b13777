"""Imports run one way, as the table in docs/development.md says, and private names stay private."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest
from support import python

PACKAGE = Path(importlib.util.find_spec("gpuprof").origin).parent
SERVE_ALL = {"util", "errors", "version"}
MAY_IMPORT = {
    "errors": "",
    "version": "",
    "util": "errors",
    "model": "",
    "ops": "",
    "kernels": "",
    "quick_numba": "",
    "capture": "model ops",
    "device": "model kernels",
    "watch": "model ops capture device",
    "offload": "model ops capture device kernels",
    "replay": "model ops capture device watch offload",
    "fusion": "ops capture device kernels watch",
    "analysis": "model ops",
    "advice": "model ops analysis",
    "report": "model analysis",
    "results": "model capture analysis advice report",
    "profiling": "model capture device kernels watch offload replay fusion analysis report results",
    "runner": "model capture results profiling",
    "optimizer": "model capture analysis report results profiling runner",
    "cli": "analysis report results profiling runner optimizer",
    "integrations": "model capture device report results profiling runner cli",
    "api": "model analysis fusion results profiling runner optimizer",
    "dask": "model results profiling integrations",
    "__main__": "cli",
}
EXTENSIONS = {
    ".".join(stub.relative_to(PACKAGE.parent).with_suffix("").parts)
    for stub in PACKAGE.rglob("*.pyi")
}


def module_name(file):
    parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


FILES = {module_name(file): file for file in sorted(PACKAGE.rglob("*.py"))}
TREES = {module: ast.parse(file.read_text("utf-8")) for module, file in FILES.items()}


def imported_names(module):
    """Yield the full name of each thing of ours that it imports, also inside a function."""
    package = module if FILES[module].stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(TREES[module]):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{source}.{alias.name}" for alias in node.names]
        yield from (name for name in names if name.startswith("gpuprof."))


def imported_modules(module):
    names = imported_names(module)
    return {x if x in FILES or x in EXTENSIONS else x.rpartition(".")[0] for x in names}


def layer_of(name):
    return name.split(".")[1]


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_in_the_table(layer):
    allowed = {layer, *MAY_IMPORT[layer].split(), *(() if layer in SERVE_ALL else SERVE_ALL)}
    wrong = [
        f"{module} imports {name}"
        for module in FILES
        if f"{module}.".startswith(f"gpuprof.{layer}.")
        for name in imported_names(module)
        if layer_of(name) not in allowed
    ]
    assert wrong == []


def test_the_table_has_no_circle():
    assert circle_in({layer: below.split() for layer, below in MAY_IMPORT.items()}) is None


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_the_modules_of_a_layer_import_each_other_in_no_circle(layer):
    modules = [module for module in FILES if f"{module}.".startswith(f"gpuprof.{layer}.")]
    assert circle_in({module: imported_modules(module) for module in modules}) is None


def test_the_root_holds_only_the_public_face_and_the_layers():
    modules = {file.stem for file in PACKAGE.glob("*.py")}
    assert modules == {"__init__", "__main__", "api", "dask", "errors", "version"}
    assert {layer_of(module) for module in FILES if "." in module} == set(MAY_IMPORT)


def is_private(name):
    return name.startswith("_") and not name.endswith("_")


def private_names(tree):
    """Return the private names that a module defines, and the attributes that it only uses."""
    defined, used = set(), set()
    foreign = {  # Our own imports are all relative.
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level)
        for alias in node.names
    }
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                defined.add(name)
            case ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(attr=name) if ast.unparse(node).partition(".")[0] not in foreign:
                used.add(name)
    return set(filter(is_private, defined)), set(filter(is_private, used - defined))


def test_no_module_uses_the_private_names_of_another():
    names = {module: private_names(tree) for module, tree in TREES.items()}
    ours = set().union(*(defined for defined, _ in names.values()))
    attributes = [(module, name) for module, (_, used) in names.items() for name in used & ours]
    imports = [
        (module, name)
        for module in FILES
        for name in imported_names(module)
        if is_private(name.rpartition(".")[2]) and name not in EXTENSIONS
    ]
    assert attributes + imports == []


def test_importing_the_package_loads_nothing_else_of_it():
    code = """import sys, gpuprof
print([name for name in sys.modules if name.startswith("gpuprof.")])
from gpuprof import *
print(profile is gpuprof.profile, "load" in dir(gpuprof), hasattr(gpuprof, "nonsense"))"""
    assert python("-c", code).stdout == "[]\nTrue True False\n"
