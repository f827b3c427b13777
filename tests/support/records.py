"""Hand-built records, for testing what reads them."""

import itertools

from gpuprof import Apply, Comparison, Environment, Profile, Totals
from gpuprof.model import ComparisonRecord, Loop, Outside, Part, ProfileRecord

_ids = itertools.count(1)


def apply(op, time_s, op_class="Elemwise", device="cpu", line=1, **fields):
    fields = {"file": "/home/model.py", "source": f"{op}(x)", "calls": 1, "bytes": 0} | fields
    return Apply(
        id=next(_ids), op=op, op_class=op_class, device=device, line=line, time_s=time_s, **fields
    )


def transfer(op, time_s, nbytes, cause, line=1):
    return apply(op, time_s, "Transfer", "transfer", line, bytes=nbytes, cause=cause)


def outside(time_s, line, kind="python", **fields):
    fields = {"file": "/home/model.py", "source": f"code_{line}()", "function": "main"} | fields
    return Outside(time_s=time_s, line=line, kind=kind, **fields)


def parts(*applies):
    return [Part(id=a.id, calls=a.calls, time_s=a.time_s, bytes=a.bytes) for a in applies]


def loop(line, steps, outside_s, parts):
    place = {"file": "/home/model.py", "line": line, "source": "for row in rows:"}
    return Loop(steps=steps, outside_s=outside_s, parts=parts, **place)


def words(text):
    return " ".join(text.split())


def section(text, title):
    """The one block of a report that starts with `title`."""
    (found,) = (block for block in text.split("\n\n") if block.startswith(title))
    return found


def record(*applies, emulated=False, **parts):
    parts["ops_s"] = sum(each.time_s for each in applies if each.device != "transfer")
    parts["transfers_s"] = sum(each.time_s for each in applies if each.device == "transfer")
    wall_s = sum(time_s for name, time_s in parts.items() if name != "imports_s")
    environment = Environment(cpu="Some CPU", blas_threads=2, numpy="2.4.6", emulated=emulated)
    if any(each.device != "cpu" for each in applies):
        environment.gpu, environment.offload, environment.timer_floor_s = "Some GPU", "eager", 5e-6
    return ProfileRecord(
        name="model.py",
        environment=environment,
        totals=Totals(wall_s=wall_s, **parts),
        applies=sorted(applies, key=lambda each: -each.time_s),
    )


def profile(*applies, **parts):
    return Profile(record(*applies, **parts))


def comparison(cpu, gpu, **fields):
    return Comparison(ComparisonRecord(cpu=cpu, gpu=gpu, **fields))
