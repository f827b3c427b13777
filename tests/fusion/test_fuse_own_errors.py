"""A bug of ours in fusing is reported as one, and never as a reason not to fuse."""

import numpy as np
import pytest
from support.real_compilers import require_numba_kernels

from gpuprof.fusion.decorator import fuse

PLACES = [
    "gpuprof.fusion.symbols.Tape.finish",
    "gpuprof.fusion.planner.Planner.plan",
    "gpuprof.kernels.fusion.cpu.prepare",
    pytest.param("gpuprof.kernels.fusion.gpu.FusedKernel.load", marks=pytest.mark.gpu),
    pytest.param("gpuprof.kernels.fusion.gpu.FusedKernel.__call__", marks=pytest.mark.gpu),
]


@pytest.fixture(params=PLACES)
def operand(request, monkeypatch):
    """An array whose fusing meets a bug."""

    def bug(*arguments):
        raise AttributeError("a bug")

    monkeypatch.setattr("gpuprof.util.own_errors._reported", set())
    monkeypatch.setattr(request.param, bug)
    if ".gpu." not in request.param:
        return np.ones(3)
    require_numba_kernels()
    return request.getfixturevalue("cp").ones(3)


def test_tests_get_the_error(operand):
    with pytest.raises(AttributeError, match="a bug"):
        fuse(lambda x: x + x)(operand)


def test_users_get_their_result_and_one_warning(operand, monkeypatch):
    shown, fused = [], fuse(lambda x: x + x)
    monkeypatch.delenv("GPUPROF_DEBUG")
    monkeypatch.setattr("warnings.showwarning", lambda text, *_, **__: shown.append(str(text)))
    assert [fused(operand).tolist() for _ in range(2)] == [[2, 2, 2]] * 2
    (warning,) = shown
    assert "gpuprof has a bug (AttributeError: a bug)" in warning
