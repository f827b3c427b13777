"""`fftconvolve`, with transforms no longer than its mode needs, and kept where operands repeat."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form, unless_none
from ..helpers import Swap
from ..remembering import REMEMBERING, is_repeated
from ..site import Site

RULE = "convolution by FFT"
REASON = "This transforms no more than the result needs, and does without SciPy."

_SPECTRUM = '''\
def spectrum_of(x, lengths, axes, is_real):
    """Return the FFT of an array that is padded with zeros."""
    return (NP.fft.rfftn if is_real else NP.fft.fftn)(x, lengths, axes)'''
_CONVOLVED = '''\
def convolved_by_fft(x, kernel, transform_x, transform_kernel, mode="full", axes=None):
    """Return `fftconvolve`, or None for unusual arguments."""
    axes = range(x.ndim) if axes is None else axes if type(axes) in (tuple, list) else [axes]
    axes = [a % x.ndim if type(a) is int and -x.ndim <= a < x.ndim else None for a in axes]
    if None in axes or len(set(axes)) < len(axes):
        return None
    axes, lengths, wanted = [a for a in range(x.ndim) if a in axes and kernel.shape[a] > 1], [], []
    for axis, (n, k) in enumerate(zip(x.shape, kernel.shape)):
        if not axes or k > n or (axis not in axes and k not in (1, n)):
            return None
        k = k if axis in axes else 1
        start = {{"full": 0, "same": (k - 1) // 2, "valid": k - 1}}[mode]
        count = {{"full": n + k - 1, "same": n, "valid": n - k + 1}}[mode]
        wanted.append(slice(start, start + count))
        if axis in axes:  # The sums that wrap around are among those that are cut off.
            least = n + k - 1 - start
            lengths.append(min(m << ((least - 1) // m).bit_length() for m in (1, 3, 5, 9, 15, 25)))
    plan = lengths, axes, x.dtype != complex != kernel.dtype
    product = transform_x(x, *plan) * transform_kernel(kernel, *plan)
    inverse = NP.fft.irfftn if plan[2] else NP.fft.ifftn
    return inverse(product, lengths, axes)[tuple(wanted)].copy()'''
_KEPT = '''\
@{remembering}
def kept_spectrum_of(x, lengths, axes, is_real):
    """Return the FFT of an operand that comes again and again."""
    return {spectrum_of}(x, lengths, axes, is_real)'''


def _form(transforms: str) -> Form:
    call = f"{{convolved_by_fft}}(\n    {{in1}}, {{in2}}, {transforms}, {{mode}}, {{axes}}\n)"
    return Form(
        "scipy.signal.fftconvolve scipy.signal.oaconvolve",
        "in1:array in2:array mode:full|same|valid='full' axes=None",
        unless_none(call),
        "{in1}.ndim == {in2}.ndim > 0 and {in1}.size and {in2}.size\n"
        'and {in1}.dtype.char in "dDl" and {in2}.dtype.char in "dDl"\n'
        "and NP.isfinite({in1}).all() and NP.isfinite({in2}).all()",
        name="fft_convolved",
        largest=math.inf,
        shared=(_SPECTRUM, _CONVOLVED, *([REMEMBERING, _KEPT] if "kept" in transforms else [])),
        is_exact=False,
    )


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    name, operands, _ = site.spellings.parts(node)
    if name.startswith("scipy.signal.") and len(operands) > 1:
        names = ("kept_" if is_repeated(site, each) else "" for each in operands[:2])
        form = _form(", ".join(f"{{{each}spectrum_of}}" for each in names))
        yield from forms.swaps(site, node, [form], REASON)
