"""The Applies as trees, by dataflow: below each one stand those that made its inputs."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..model import FROM_DEVICE, TO_DEVICE, Apply
from .selection import split


@dataclass(eq=False)
class Node:
    """One Apply in a dataflow tree.

    Each Apply appears once, below the consumer that leads on to the most work. So `cumulative_s`,
    its own time and that of all below it, counts nothing twice, and a dead end such as a printed
    maximum does not take the program's main path away from its result.
    """

    apply: Apply
    cumulative_s: float
    # Trees can be deeper than the recursion limit, so these stay out of repr and comparisons.
    inputs: list["Node"] = field(default_factory=list, repr=False)  # costliest first
    shared: tuple[int, ...] = ()  # ids of the producers that stand below another Apply
    carried: tuple[int, ...] = ()  # ids of the producers that ran in a loop's previous step

    def walk(self) -> Iterator[tuple[int, "Node"]]:
        """Yield this node and all below it, from top to bottom, each with its depth."""
        stack = [(0, self)]
        while stack:
            depth, node = stack.pop()
            yield depth, node
            stack += [(depth + 1, each) for each in reversed(node.inputs)]


def trees(applies: Sequence[Apply]) -> list[Node]:
    """Return the roots, costliest first. Their cumulative times add up to the Applies' time."""
    producers = _producers(applies)
    by_id = {apply.id: apply for apply in applies}
    order = list(_in_running_order(producers))
    rank = {id_: index for index, id_ in enumerate(order)}
    parents: dict[int, int] = {}
    onward_s: dict[int, float] = {}  # along the costliest path from an Apply to an end
    for id_ in reversed(order):
        onward_s[id_] = by_id[id_].time_s + (onward_s[parents[id_]] if id_ in parents else 0.0)
        for each in producers[id_]:
            is_best = each not in parents or onward_s[id_] >= onward_s[parents[each]]
            if rank[each] < rank[id_] and is_best:
                parents[each] = id_
    roots: dict[int, Node] = {}
    for id_ in order:
        earlier = [each for each in producers[id_] if rank[each] < rank[id_]]
        inputs = _costliest_first([roots.pop(each) for each in earlier if parents[each] == id_])
        roots[id_] = Node(
            by_id[id_],
            cumulative_s=by_id[id_].time_s + sum(node.cumulative_s for node in inputs),
            inputs=inputs,
            shared=tuple(each for each in earlier if parents[each] != id_),
            carried=tuple(each for each in producers[id_] if rank[each] >= rank[id_]),
        )
    return _costliest_first(list(roots.values()))


def _costliest_first(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: -node.cumulative_s)


def _producers(applies: Sequence[Apply]) -> dict[int, list[int]]:
    """The recorded dataflow, with each copy that offload made tied to the op that it served."""
    known = {apply.id for apply in applies}
    producers = {
        apply.id: [id_ for id_ in dict.fromkeys(apply.producers) if id_ in known]
        for apply in applies
    }
    consumed = {id_ for ids in producers.values() for id_ in ids}
    for place in split(applies, lambda apply: apply.position):
        ops = {apply.device: apply for apply in reversed(place) if apply.device != "transfer"}
        here = {apply.id for apply in place}
        for copy in place:
            is_linked = copy.id in consumed or here.intersection(copy.producers)
            if copy.device != "transfer" or is_linked or not ops:
                continue
            op = ops.get("gpu" if copy.op == TO_DEVICE else "cpu", next(iter(ops.values())))
            if copy.op == FROM_DEVICE and op.device == "gpu" and op.id not in consumed:
                producers[copy.id].append(op.id)  # It downloads the op's own result.
            else:
                producers[op.id].append(copy.id)
    return producers


def _in_running_order(producers: dict[int, list[int]]) -> Iterator[int]:
    """Producers come before their consumers. A cycle is entered at the Apply that ran first."""
    consumers: dict[int, list[int]] = {id_: [] for id_ in producers}
    for id_, ids in producers.items():
        for producer in ids:
            consumers[producer].append(id_)
    missing = {id_: len(set(ids) - {id_}) for id_, ids in producers.items()}
    ready = sorted(id_ for id_, count in missing.items() if not count)
    earliest = iter(sorted(producers))
    while missing:
        id_ = heapq.heappop(ready) if ready else next(filter(missing.__contains__, earliest))
        del missing[id_]
        yield id_
        for consumer in consumers[id_]:
            if consumer in missing:
                missing[consumer] -= 1
                if not missing[consumer]:
                    heapq.heappush(ready, consumer)
