"""Files that are far too large, or too dense, get one line and not a MemoryError."""

import json
import subprocess
import sys

import pytest
from support.records import apply, profile

import gpuprof
from gpuprof import Operand
from gpuprof.model import files

START = '{"format": "gpuprof", "version": 1, "kind": "profile", "applies": ['
WITH_LITTLE_MEMORY = """
import resource, sys
from gpuprof.cli import main
with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + 60_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
sys.exit(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("item", "said"),
    [
        ("{},", "nearly empty objects"),
        ("[[]],", "nearly empty objects"),
        ('{"a": 1000.0},', "not enough memory"),
        ('"ab",', "not enough memory"),
    ],
)
def test_a_file_that_swells_in_memory(tmp_path, item, said):
    (path := tmp_path / "run.json").write_text(START + item * (9_000_000 // len(item)) + "0]}")
    command = [sys.executable, "-c", WITH_LITTLE_MEMORY, "report", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr and "run.json" in done.stderr


def test_an_oversized_card(tmp_path):
    with (path := tmp_path / "card.json").open("wb") as file:
        file.write(b"{")
        file.truncate(3 << 30)  # The file is sparse, so it takes no space.
    with pytest.raises(gpuprof.ProfileFileError, match="larger than the limit of 1 MiB"):
        gpuprof.estimate(profile(), path)
    with pytest.raises(gpuprof.ProfileFileError, match="not a file from gpuprof calibrate"):
        gpuprof.estimate(profile(), "/dev/zero")


def test_the_densest_true_profile_is_not_too_dense(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_HARMLESS_CONTAINERS", 0)
    scalars = dict.fromkeys(
        ["inputs", "outputs", "smallest", "largest"], (Operand("bool", (), ()),) * 8
    )
    rows = (apply("add", 0.1, line=line, source="[1]," * 50, **scalars) for line in range(50))
    data = profile(*rows).to_dict()
    (path := tmp_path / "run.json").write_text(json.dumps(data, separators=(",", ":")))
    assert len(gpuprof.load(path).applies) == 50
