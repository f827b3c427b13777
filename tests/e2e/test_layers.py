"""Imports run one way, as the table in docs/development.md says."""

import ast
import importlib.util
from pathlib import Path

import pytest
from support import python

PACKAGE = Path(importlib.util.find_spec("gpuprof").origin).parent
LEAVES = {"util", "errors", "version"}
ON_THE_DEVICE = {"model", "ops", "capture", "device", "kernels"}
MAY_IMPORT = {
    "model": set(),
    "ops": set(),
    "util": set(),
    "kernels": {"ops", "fusion"},
    "capture": {"model", "ops"},
    "device": {"model", "kernels"},
    "watch": ON_THE_DEVICE,
    "offload": ON_THE_DEVICE,
    "analysis": {"model", "ops"},
    "advice": {"model", "ops", "analysis"},
    "report": {"model", "analysis"},
    "fusion": {"ops", "capture", "device", "watch", "kernels"},
    "results": {"model", "capture", "analysis", "advice", "report"},
    "profiling": ON_THE_DEVICE | {"watch", "offload", "analysis", "report", "results"},
    "runner": {"profiling", "results", "model", "capture", "device"},
    "cli": {"runner", "profiling", "results", "capture", "analysis", "report"},
    "integrations": {
        "cli",
        "runner",
        "profiling",
        "results",
        "model",
        "capture",
        "device",
        "report",
    },
}


def imported_parts(file, package):
    for node in ast.walk(ast.parse(file.read_text())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("gpuprof."))


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    folder = Path(importlib.util.find_spec(f"gpuprof.{layer}").origin).parent
    allowed = MAY_IMPORT[layer] | LEAVES | {layer}
    wrong = {
        (file.name, part)
        for file in folder.rglob("*.py")
        for part in imported_parts(
            file, ".".join(["gpuprof", layer, *file.relative_to(folder).parts[:-1]])
        )
        if part not in allowed
    }
    assert wrong == set()


@pytest.mark.parametrize("leaf", ["errors", "version"])
def test_a_module_that_serves_all_imports_nothing_of_ours(leaf):
    assert list(imported_parts(PACKAGE / f"{leaf}.py", "gpuprof")) == []


def test_the_root_holds_only_the_public_face_and_the_layers():
    modules = {file.stem for file in PACKAGE.glob("*.py")}
    assert modules == {"__init__", "__main__", "api", "dask", "errors", "version"}
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


def test_nothing_imports_the_shells():
    shells = {"cli", "integrations", "dask"}
    for file in PACKAGE.glob("*.py"):
        if file.stem not in {"__main__", "__init__", *shells}:
            assert shells.isdisjoint(imported_parts(file, "gpuprof")), file.name


def test_importing_the_package_loads_nothing_else_of_it():
    code = """import sys, gpuprof
print([name for name in sys.modules if name.startswith("gpuprof.")])
from gpuprof import *
print(profile is gpuprof.profile, "load" in dir(gpuprof), hasattr(gpuprof, "nonsense"))"""
    assert python("-c", code).stdout == "[]\nTrue True False\n"
