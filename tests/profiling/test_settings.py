"""Every way in takes the same settings, and all the types of the results can be imported."""

import dataclasses
import inspect
import typing

import pytest

import gpuprof
import gpuprof.dask
from gpuprof.profiling.profiler import ProfileKeywords
from gpuprof.profiling.settings import Settings

DEFAULTS = dataclasses.asdict(Settings())


@pytest.mark.parametrize(
    ("function", "left_out"),
    [
        (gpuprof.Profiler, set()),
        (gpuprof.run, set()),
        (gpuprof.compare_script, {"device", "sync", "nvtx"}),
        (gpuprof.dask.profile, {"trace"}),
    ],
)
def test_a_public_signature_names_the_settings_with_their_defaults(function, left_out):
    parameters = inspect.signature(function).parameters
    defaults = {name: parameters[name].default for name in DEFAULTS if name in parameters}
    assert defaults == {name: each for name, each in DEFAULTS.items() if name not in left_out}


def test_editors_are_told_each_keyword_of_profile():
    assert list(ProfileKeywords.__annotations__) == list(
        inspect.signature(gpuprof.Profiler).parameters
    )


def test_the_keywords_reach_the_measurement():
    given = {"device": "gpu", "nvtx": True, "strict": True, "eager": True, "trace": True}
    profiler = gpuprof.Profiler(include="json", **given)
    assert profiler.measurement.settings == Settings(include=("json",), **given)


@pytest.mark.parametrize("include", ["no_such_package", ["no_such_package"]])
def test_run_takes_one_name_to_include_or_several(script, include):
    with pytest.raises(gpuprof.GpuprofError, match="cannot include no_such_package:"):
        gpuprof.run(script(""), include=include)


def classes_in(hint):
    yield from [hint] if isinstance(hint, type) else ()
    for argument in typing.get_args(hint):
        yield from classes_in(argument)


def test_the_types_in_public_classes_are_public():
    public = {getattr(gpuprof, name) for name in gpuprof.__all__}
    hints = []
    for cls in filter(inspect.isclass, public):
        hints += typing.get_type_hints(cls).values()
        for name, member in inspect.getmembers(cls, lambda each: isinstance(each, property)):
            if name != "record":  # It is for the rest of gpuprof.
                hints.append(typing.get_type_hints(member.fget).get("return"))
    ours = {x for hint in hints for x in classes_in(hint) if x.__module__.startswith("gpuprof")}
    assert gpuprof.Figure in ours
    assert ours - public == set()
