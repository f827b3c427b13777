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
        if not axes or (k > n and mode != "full") or (axis not in axes and k not in (1, n)):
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
_ARE_ALIKE = (
    "{in1}.ndim == {in2}.ndim > 0 and {in1}.size and {in2}.size\n"
    'and {in1}.dtype.char in "dDl" and {in2}.dtype.char in "dDl"\n'
    "and NP.isfinite({in1}).all() and NP.isfinite({in2}).all()"
)
# With two long operands that are not both whole numbers, SciPy chooses FFTs itself.
_ARE_LONG = '\nand NP.result_type({in1}, {in2}) != "l" and {in1}.size > 2000 and {in2}.size > 500'
_CHOOSING = "mode:full|same='full' method:auto|fft='auto'"
# Each has its ops, its options, its kernel, and a further test.
_CALLS = (
    ("fftconvolve oaconvolve", "mode:full|same|valid='full' axes=None", "{in2}", ""),
    ("convolve", _CHOOSING, "{in2}", _ARE_LONG),
    ("correlate", _CHOOSING, "NP.flip({in2}).conj()", _ARE_LONG),
)


def _forms(transforms: str) -> Iterator[Form]:
    for ops, options, kernel, test in _CALLS:
        arguments = f"{{in1}}, {kernel}, {transforms}, {{mode}}"
        if "axes" in options:
            arguments += ", {axes}"
        yield Form(
            " ".join(f"scipy.signal.{each}" for each in ops.split()),
            f"in1:array in2:array {options}",
            unless_none(f"{{convolved_by_fft}}(\n    {arguments}\n)"),
            _ARE_ALIKE + test,
            name="{op}_by_fft" if test else "fft_convolved",
            smallest=2001 if test else 0,
            largest=math.inf,
            shared=(_SPECTRUM, _CONVOLVED, *([REMEMBERING, _KEPT] if "kept" in transforms else [])),
            is_exact=False,
        )


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    name, operands, _ = site.spellings.parts(node)
    if name.startswith("scipy.signal.") and len(operands) > 1:
        kernel = site.value(operands[1])
        if name.endswith(("fftconvolve", "oaconvolve")) or (kernel and kernel.size > 500):
            kept = ("kept_" if is_repeated(site, each) else "" for each in operands[:2])
            transforms = ", ".join(f"{{{each}spectrum_of}}" for each in kept)
            yield from forms.swaps(site, node, _forms(transforms), REASON)
