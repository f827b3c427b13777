"""The connected regions of a mask, and sums over them, without importing `scipy.ndimage`."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "image regions"
REASON = "A few lines do this too, without ndimage's checks and its import."

_LABELLED = '''\
@{numba}.njit(cache=True)
def label_regions(labels, offsets):
    """Number the regions of a flat image, whose pixels are -1, and 0 outside and at the border."""
    count, waiting = 0, NP.empty(len(labels), NP.int64)
    for start in range(len(labels)):
        if labels[start] < 0:
            count += 1
            labels[start], waiting[0], left = count, start, 1
            while left:
                left -= 1
                here = waiting[left]
                for offset in offsets:
                    if labels[here + offset] < 0:
                        labels[here + offset], waiting[left] = count, here + offset
                        left += 1
    return count'''
_LABEL = """\
labels_, inner_ = NP.zeros([n + 2 for n in {x}.shape], "int32"), (slice(1, -1),) * {x}.ndim
labels_[inner_] -= {x} != 0
steps_ = NP.array(labels_.strides) // 4
count_ = {label_regions}(labels_.ravel(), OFFSETS)
return labels_[inner_].copy(), count_"""
_IS_MASK = '{x}.dtype.char in "?bhil" and {x}.ndim and 0 < {x}.size < 2**30'
_SUMS = """\
wanted_ = NP.asarray({index})
if wanted_.dtype.kind == "i" and wanted_.ndim == 1 and len(wanted_):
    if 0 <= wanted_.min() <= wanted_.max() <= {labels}.max() <= {x}.size:
        flat_, values_ = {labels}.ravel(), {x}.ravel()
        sums_ = NP.bincount(flat_, values_)[wanted_]
        """
_form = functools.partial(Form, name="{op}_of_regions", largest=math.inf)
_FORMS = (
    _form(
        "scipy.ndimage.label",
        "x:array",
        _LABEL.replace("OFFSETS", "NP.append(steps_, -steps_)"),
        _IS_MASK,
        shared=(_LABELLED,),
    ),
    _form(
        "scipy.ndimage.label",
        "x:array structure:array",
        _LABEL.replace("OFFSETS", "(NP.argwhere({structure}) - 1) @ steps_"),
        _IS_MASK
        + '\nand {structure}.dtype.kind in "bif" and {structure}.shape == (3,) * {x}.ndim\n'
        "and ({structure} == NP.flip({structure})).all()",
        shared=(_LABELLED,),
    ),
    *(
        _form(
            " ".join(f"scipy.ndimage.{each}" for each in ops.split()),
            "x:array labels:array index",
            _SUMS + result,
            '{x}.dtype.char in "?Bilfd" and {labels}.dtype.char in "il"\n'
            "and {x}.shape == {labels}.shape and {x}.size and {labels}.min() >= 0\n"
            "and type({index}) in (list, range, NP.ndarray)",
        )
        for ops, result in (
            ("sum sum_labels", "return sums_"),
            ("mean", "return sums_ / NP.bincount(flat_)[wanted_]"),
        )
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
