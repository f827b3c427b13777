"""The recursive and smoothing filters of `scipy.signal`, which is very slow to import."""

import ast
import importlib.metadata
from collections.abc import Iterator

from .. import forms
from ..helpers import Swap
from ..site import Site
from .filter_designs import REASON, WINDOW, WINDOWED_SINC, form

RULE = "signal filter"


def _has_scipy(least: tuple[int, int]) -> bool:
    found = next(iter(importlib.metadata.distributions(name="scipy")), None)
    return found is not None and tuple(map(int, found.version.split(".")[:2])) >= least


_FILTER_ROWS = '''\
@{numba}.njit(cache=True)
def filter_rows(coefficients, rows, states):
    """Run `lfilter` along each row, in place. The last of each row's states stays zero."""
    b, a = coefficients[0], coefficients[1]
    for r in range(len(rows)):
        row, state = rows[r], states[r]
        for n in range(len(row)):
            x = row[n]
            row[n] = y = state[0] + b[0] * x
            for k in range(len(b) - 1):
                state[k] = state[k + 1] + x * b[k + 1] - y * a[k + 1]'''
_FILTER_IN_SECTIONS = '''\
@{numba}.njit(cache=True)
def filter_in_sections(sos, rows, states):
    """Run `sosfilt` along each row, in place."""
    for r in range(len(rows)):
        row, state = rows[r], states[r]
        for n in range(len(row)):
            y = row[n]
            for k in range(len(sos)):
                x, y = y, sos[k, 0] * y + state[2 * k]
                state[2 * k] = sos[k, 1] * x - sos[k, 4] * y + state[2 * k + 1]
                state[2 * k + 1] = sos[k, 2] * x - sos[k, 5] * y
            row[n] = y'''
_COEFFICIENTS = '''\
def filter_coefficients(b, a):
    """Return a filter's numerator and denominator as two rows, scaled so that a[0] is 1."""
    both = NP.zeros((2, max(len(b), len(a))))
    both[0, : len(b)], both[1, : len(a)] = b, a
    return both / a[0]'''
_STEADY_BY_SOLVING = '''\
def steady_state(b, a):
    """Return `lfilter_zi`: the state in which an input of ones leaves a filter."""
    matrix = NP.eye(len(a) - 1) - NP.eye(len(a) - 1, k=1)
    matrix[:, 0] += a[1:]
    return NP.linalg.solve(matrix, b[1:] - a[1:] * b[0])'''
_STEADY_BY_SUMS = '''\
def steady_state(b, a):
    """Return `lfilter_zi`: the state in which an input of ones leaves a filter."""
    if a.sum() == 0:
        raise ValueError("The filter is not stable, since it has a pole at z = 1.")
    return (b - b.sum() / a.sum() * a)[::-1].cumsum()[-2::-1]'''
# A narrow filter amplifies the rounding of this state, so the steps are the installed SciPy's.
_STEADY_STATE = _STEADY_BY_SUMS if _has_scipy((1, 18)) else _STEADY_BY_SOLVING
_FORWARDS = '''\
def filtered_forwards(run, coefficients, x, axis, steady):
    """Filter a copy of x along an axis, starting from `steady` times each line's first value."""
    result = NP.array(x.swapaxes(axis, -1), NP.result_type(x, float), order="C")
    rows = result.reshape(-1, result.shape[-1])
    run(coefficients, rows, rows[:, :1] * steady)
    return result.swapaxes(axis, -1)'''
_BOTH_WAYS = '''\
def filtered_both_ways(run, coefficients, x, axis, steady, edge):
    """Filter forwards and then backwards, with each end reflected about its last point."""
    x = x.swapaxes(axis, -1)
    before = 2 * x[..., :1] - x[..., edge:0:-1]
    after = 2 * x[..., -1:] - x[..., -2 : -edge - 2 : -1]
    x = NP.concatenate([before, x, after], axis=-1)
    for _ in range(2):
        x = {filtered_forwards}(run, coefficients, x, -1, steady)[..., ::-1]
    return x[..., edge:-edge].swapaxes(axis, -1)'''
_SAVITZKY_GOLAY = '''\
def fitted_locally(x, window_length, polyorder, deriv=0, delta=1.0, axis=-1):
    """Return `savgol_filter`: at each point, a polynomial's fit to the window around it."""
    half, x = window_length // 2, x.swapaxes(axis, -1)
    times, polynomial = NP.linspace(-1, 1, window_length), NP.polynomial.polynomial
    fit = NP.linalg.pinv(polynomial.polyvander(times, polyorder))
    fit = polynomial.polyder(fit, deriv, 1 / (half * delta))
    powers, result = polynomial.polyvander(times, polyorder - deriv), NP.empty(x.shape)
    result[..., half:-half] = NP.apply_along_axis(NP.correlate, -1, x, fit[0])
    result[..., :half] = x[..., :window_length] @ fit.T @ powers[:half].T
    result[..., -half:] = x[..., -window_length:] @ fit.T @ powers[-half:].T
    return NP.ascontiguousarray(result.swapaxes(axis, -1))'''
_RESAMPLED = '''\
def up_filter_down(taps, x, up, down):
    """Return `upfirdn`, with one convolution for each phase of the filter."""
    result = NP.zeros((len(x) - 1) * up + len(taps), x.dtype)
    for phase in range(min(up, len(taps))):
        part = NP.convolve(taps[phase::up], x)
        result[phase::up][: len(part)] = part
    return result[::down]'''

HAS_AXIS = "-{x}.ndim <= {axis} < {x}.ndim and {x}.size and NP.isfinite({x}).all()"
_IS_FILTER = (
    '{x}.dtype.char in "?hilfdD" and NP.result_type({b}, {a}, {x}) in (float, complex)\n'
    "and {b}.ndim == {a}.ndim == 1 and {a}[0]\nand " + HAS_AXIS
)
_ARE_SECTIONS = (
    '{x}.dtype.char in "?hilfdD" and {sos}.shape[1] == 6 and {sos}.size\n'
    "and {sos}.flags.carray\n"
    "and NP.isfinite({sos}).all() and ({sos}[:, 3] == 1).all()\nand " + HAS_AXIS
)
# Every output is computed before most are dropped, which only a small `down` can afford.
_IS_RESAMPLED = (
    '{x}.dtype.char in "dD" and {x}.ndim == 1 and {x}.size and NP.isfinite({x}).all()\n'
    "and 0 < {up} < 100 and 0 < {down} < 17"
)
_FORMS = (
    form(
        "scipy.signal.lfilter",
        "b:reals a:single x:array axis:int=-1",
        "taps_, length_ = {b} / {a}[0], {x}.shape[{axis}]\n"
        "return NP.apply_along_axis(lambda y: NP.convolve(taps_, y)[:length_], {axis}, {x})",
        _IS_FILTER,
    ),
    form(
        "scipy.signal.lfilter",
        "b:reals a:reals x:array axis:int=-1",
        "both_ = {filter_coefficients}({b}, {a})\n"
        "result_ = {filtered_forwards}({filter_rows}, both_, {x}, {axis}, 0 * both_[0])\n"
        "return NP.ascontiguousarray(result_)",
        _IS_FILTER,
        shared=(_FILTER_ROWS, _COEFFICIENTS, _FORWARDS),
    ),
    form(
        "scipy.signal.lfilter",
        "b:reals a:reals x:vector * zi:vector",
        "both_ = {filter_coefficients}({b}, {a})\n"
        "result_, state_ = {x}.copy(), NP.append({zi}, 0.0)\n"
        "{filter_rows}(both_, result_[None], state_[None])\n"
        "return result_, state_[:-1]",
        "{b}.ndim == {a}.ndim == 1 and len({a}) > 1 and {a}[0] and {x}.size\n"
        "and len({zi}) + 1 == NP.max([len({a}), len({b})])",
        shared=(_FILTER_ROWS, _COEFFICIENTS),
    ),
    form(
        "scipy.signal.lfilter_zi",
        "b:vector a:vector",
        "return {steady_state}(*{filter_coefficients}({b}, {a}))",
        "len({b}) and len({a}) > 1 and {a}[0] and NP.isfinite({a}).all()",
        shared=(_COEFFICIENTS, _STEADY_STATE),
    ),
    form(
        "scipy.signal.upfirdn",
        "h:vector x:array up:int=1 down:int=1",
        "return {up_filter_down}({h}, {x}, {up}, {down}).copy()",
        _IS_RESAMPLED + " and {h}.size and NP.isfinite({h}).all()",
        shared=(_RESAMPLED,),
    ),
    form(
        "scipy.signal.resample_poly",
        "x:array up:int down:int",
        "rate_ = int(NP.maximum({up}, {down}))\n"
        'taps_ = {windowed_sinc}(20 * rate_ + 1, NP.array([1 / rate_]), ("kaiser", 5.0))\n'
        "result_ = {up_filter_down}({up} * taps_, {x}, {up}, 1)[10 * rate_ :]\n"
        "return result_[: len({x}) * {up} : {down}].copy()",
        _IS_RESAMPLED + " and {up} != {down} and NP.gcd({up}, {down}) == 1",
        shared=(WINDOW, WINDOWED_SINC, _RESAMPLED),
    ),
    form(
        "scipy.signal.filtfilt",
        "b:reals a:reals x:array axis:int=-1",
        "both_ = {filter_coefficients}({b}, {a})\n"
        "if 3 < (edge_ := 3 * both_.shape[1]) < {x}.shape[{axis}]:\n"
        "    steady_ = NP.append({steady_state}(*both_), 0)\n"
        "    return {filtered_both_ways}({filter_rows}, both_, {x}, {axis}, steady_, edge_)",
        _IS_FILTER + "\nand NP.result_type({b}, {a}) == float",
        shared=(_FILTER_ROWS, _COEFFICIENTS, _STEADY_STATE, _FORWARDS, _BOTH_WAYS),
    ),
    form(
        "scipy.signal.sosfilt",
        "sos:matrix x:array axis:int=-1",
        "at_rest_ = NP.zeros(2 * len({sos}))\n"
        "return {filtered_forwards}({filter_in_sections}, {sos}, {x}, {axis}, at_rest_)",
        _ARE_SECTIONS,
        shared=(_FILTER_IN_SECTIONS, _FORWARDS),
    ),
    form(
        "scipy.signal.sosfiltfilt",
        "sos:matrix x:array axis:int=-1",
        "edge_ = 3 * (2 * len({sos}) + 1 - ({sos}[:, [2, 5]] == 0).sum(axis=0).min())\n"
        "if edge_ < {x}.shape[{axis}]:\n"
        "    gains_ = NP.cumprod([1, *({sos}[:-1, :3].sum(axis=1) / {sos}[:-1, 3:].sum(axis=1))])\n"
        "    steady_ = [g * {steady_state}(s[:3], s[3:]) for g, s in zip(gains_, {sos})]\n"
        "    run_, steady_ = {filter_in_sections}, NP.ravel(steady_)\n"
        "    return {filtered_both_ways}(run_, {sos}, {x}, {axis}, steady_, edge_)",
        _ARE_SECTIONS,
        shared=(_FILTER_IN_SECTIONS, _STEADY_STATE, _FORWARDS, _BOTH_WAYS),
    ),
    *(
        form(
            f"scipy.signal.{op}",
            "x:vector kernel:vector mode:full|same|valid='full' method:auto|direct|fft='auto'",
            f"return NP.convolve({{x}}, {kernel}, {{mode}})",
            "0 < len({kernel}) <= len({x}) and len({kernel}) < 500\n"
            "and NP.isfinite({x}).all() and NP.isfinite({kernel}).all()",
        )
        for op, kernel in (("convolve", "{kernel}"), ("correlate", "{kernel}[::-1]"))
    ),
    form(
        "scipy.signal.savgol_filter",
        "x:doubles window_length:int polyorder:int deriv:int=0 delta:number=1.0 axis:int=-1",
        "return {fitted_locally}(\n    {x}, {others}\n)",
        # SciPy's own fit loses digits in a long window of high order.
        HAS_AXIS + "\nand 0 <= {deriv} <= {polyorder} < {window_length} <= {x}.shape[{axis}]\n"
        "and {window_length} % 2 and 1 < float({window_length}) ** {polyorder} < 1e7\n"
        "and {delta} > 0",
        shared=(_SAVITZKY_GOLAY,),
    ),
    form(
        "scipy.signal.detrend",
        "x:doubles axis:int=-1 type:linear='linear'",
        "lines_ = {x}.swapaxes({axis}, -1)\n"
        "times_ = NP.linspace(-1, 1, lines_.shape[-1])\n"
        "lines_ = lines_ - lines_.mean(axis=-1, keepdims=True)\n"
        "trend_ = NP.multiply.outer(lines_ @ times_ / (times_ @ times_), times_)\n"
        "return (lines_ - trend_).swapaxes({axis}, -1)",
        HAS_AXIS + " and {x}.shape[{axis}] > 2",
    ),
    form(
        "scipy.signal.detrend",
        "x:doubles axis:int=-1 type:constant",
        "return {x} - {x}.mean({axis}, keepdims=True)",
        HAS_AXIS,
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
