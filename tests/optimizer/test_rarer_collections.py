import pytest
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import rarer_collections

PROGRAM = """
    rows = [[n] for n in range(300_000)]
    # The program must not name the collector, or it would count as having made its own choice.
    print(len(rows), __import__("g" + "c").get_stats()[0]["collections"])
"""


def test_the_collector_runs_less_often(tmp_path):
    program = WatchedProgram(tmp_path, PROGRAM)
    (proposal,) = program.proposals(rarer_collections)
    old, new = (
        printed_by(x).split() for x in (program.folder / "main.py", program.patched([proposal]))
    )
    assert new[0] == old[0]
    assert int(new[1]) < int(old[1]) / 5


@pytest.mark.slow
def test_a_program_that_can_see_cycles_being_freed_is_left_alone(tmp_path):
    program = WatchedProgram(tmp_path, PROGRAM + "    class A:\n        def __del__(self): pass\n")
    assert program.proposals(rarer_collections) == []
