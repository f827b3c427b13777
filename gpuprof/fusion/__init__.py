"""Turns an elementwise expression, with an optional closing reduction, into one kernel.

    function ─tracing─> Expression ─inference─> KernelProgram ─planner─> Plan ─kernels─> kernel
                        (the ops)               (+ dtypes)               (+ shapes and strides)

`Expression.in_numpy` is the reference that a kernel must match.
"""
