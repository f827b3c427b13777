"""The ops whose GPU versions block the host inside a library, where no hook can see the wait."""

from .entry import Op

# These run in cuSOLVER. The names are without their module, which may be NumPy's or SciPy's.
_SOLVERS = frozenset(
    """cholesky cond det eig eigh eigvals eigvalsh expm inv lstsq lu lu_factor lu_solve matrix_rank
    pinv polyfit qr roots slogdet solve svd tensorinv tensorsolve""".split()  # noqa: SIM905
)
_SOLVER_MODULES = ("cusolver", "lapack")  # of cupyx


def waits_in_library(op: Op) -> bool:
    """The timer finds any other op of this kind by itself, after a few calls."""
    module, _, name = op.name.rpartition(".")
    return module in _SOLVER_MODULES or (op.op_class == "Linalg" and name in _SOLVERS)
