"""What `doctor` says about the user's own Numba kernels."""

import numpy as np
import pytest
from support.real_compilers import run_with_real_numba

pytestmark = pytest.mark.emulator

TRIAL = """
    import os, sys
    import gpuprof.kernels.launching  # This mends numba-cuda for the rest of this process.
    from gpuprof.device.discovery import find_gpu
    from gpuprof.profiling import numba_trial

    os.environ["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *sys.argv[1:]])
    print(*numba_trial.run(find_gpu()), sep="\\n")
"""


def test_our_own_workaround_does_not_hide_a_bad_pair():
    status, detail = run_with_real_numba(TRIAL)
    assert f"numpy {np.__version__}" in detail
    if hasattr(np, "row_stack"):
        assert status == "ok", detail
    else:
        assert status == "failed" and 'pip install "numpy<2.5"' in detail


def test_a_crash_is_a_failure_with_advice(script):
    folder = script("import os; os.abort()", "broken/numba.py").parent
    status, detail = run_with_real_numba(TRIAL, folder)
    assert status == "failed" and "exit code -6" in detail and ".[cuda13]" in detail
