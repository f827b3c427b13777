"""Operations that CPU kernels need and Python cannot express. Addresses are plain integers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic
_WORD = ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(dtype.instance_type)(types.int64, dtype), emit


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def on_stack(typing: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(builder, _WORD, size=words.literal_value)
        memory.align = 64
        return builder.ptrtoint(memory, _WORD)

    return types.int64(words), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_in_any_order(typing: Any, total: Any, term: Any) -> Any:
    """Let only this addition be reordered. Numba's fastmath would rearrange the terms too."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc"])

    return types.float64(types.float64, types.float64), emit


@intrinsic  # type: ignore[untyped-decorator]
def multiply(typing: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic  # type: ignore[untyped-decorator]
def quotient(typing: Any, left: Any, right: Any) -> Any:
    """Divide two positive integers, without the checks that `//` makes."""
    signature = types.int64(types.int64, types.int64)
    return signature, lambda context, builder, signature, args: builder.udiv(*args)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, address: Any) -> Any:
    """Ask for a cache line. It is only a hint, so the address need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        options = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to read; keep it; as data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], cgutils.voidptr_t), *options])
        return context.get_dummy_value()

    return types.none(types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def call_loop(typing: Any, loop: Any, data: Any, count: Any, addresses: Any, strides: Any) -> Any:
    """Call the inner loop of one of NumPy's ufuncs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loop, data, count, addresses, strides = args
        tables = [
            builder.bitcast(cgutils.alloca_once_value(builder, each), cgutils.voidptr_t)
            for each in (addresses, count, strides)
        ]
        kind = ir.FunctionType(ir.VoidType(), [*[cgutils.voidptr_t] * 3, _WORD])
        builder.call(builder.inttoptr(loop, kind.as_pointer()), [*tables, data])
        return context.get_dummy_value()

    words = types.UniTuple(types.int64, len(addresses))
    return types.none(types.int64, types.int64, types.int64, words, words), emit
