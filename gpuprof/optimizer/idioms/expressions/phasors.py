"""`np.exp(1j * np.angle(z))`, which is only `z` scaled to a length of one."""

import ast
from collections.abc import Iterator

from ..helpers import Helper, Swap
from ..site import LEAST_SIZE, Site

RULE = "unit phasor"
REASON = "Scaling to a length of one needs no angle, sine or cosine."


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    call, result = site.read(node, "exp", "x"), site.array(node, ["complex128"])
    product = call and site.read(call["x"], "multiply", "a b")
    if not product or not result or result.size < LEAST_SIZE:
        return
    for unit, angle in (product["a"], product["b"]), (product["b"], product["a"]):
        if (text := ast.unparse(unit)) not in ("1j", "-1j"):
            continue
        difference = site.read(angle, "subtract", "a b")
        parts = list(difference.arguments.values()) if difference else [angle]
        operands = [x["z"] for each in parts if (x := site.read(each, "angle", "z"))]
        if len(operands) == len(parts) and all(site.array(x, ["complex128"]) for x in operands):
            helper = Helper(site, node)
            first, *rest = (helper.array(each) for each in operands)
            turned = f"{first} * {rest[0]}.conj()" if rest else first
            body = (
                f"length_ = NP.abs(turned_ := {turned})\n"
                "if length_.min(initial=1) > 1e-290 and length_.max(initial=1) < 1e290:\n"
                f"    return turned_{'' if text == '1j' else '.conj()'} * (1 / length_)"
            )
            yield from helper.swap("unit_phasors", REASON, body)
