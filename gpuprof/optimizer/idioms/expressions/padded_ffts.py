"""Complex FFTs on grids whose rows are a power of two apart, and so compete for the same cache."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "FFT with padded rows"
REASON = "With a gap after each row, a column no longer falls on a few lines of the cache."

_LEAST_SIZE, _LEAST_POWER = 60_000, 64
_FORMS = tuple(
    Form(
        f"fft.{each}{ending}",
        "x:array",
        "rows_ = NP.empty((*{x}.shape[:-1], {x}.shape[-1] + 4), complex)[..., :-4]\n"
        f"NP.fft.{each}({{x}}, out=rows_)\n"
        f"for axis_ in range(-2, {end}, -1):\n"
        f"    NP.fft.{each}(rows_, axis=axis_, out=rows_)\n"
        "return rows_.copy()",
        "{x}.dtype == complex and {x}.ndim > 1 and {x}.size and {x}.flags.c_contiguous\n"
        'and NP.__version__ >= "2"',
        name="{op}_with_gaps",
        smallest=_LEAST_SIZE,
        largest=math.inf,
    )
    for each in ("fft", "ifft")
    for ending, end in (("2", "-3"), ("n", "-{x}.ndim - 1"))
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    x = (
        site.array(node.args[0], ["complex128"])
        if isinstance(node, ast.Call) and node.args
        else None
    )
    if x and x.ndim > 1 and x.shape[-1] % _LEAST_POWER == 0:
        yield from forms.swaps(site, node, _FORMS, REASON)
