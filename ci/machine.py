"""The first step of ci/gpu: describes the machine, and fails unless it can run a kernel.

Without this check, the tests would quietly use the emulator on a machine whose GPU is broken.
"""

import importlib.metadata
import shutil
import subprocess
import sys

import cupy

PACKAGES = "numpy", "scipy", "cupy", "numba", "llvmlite", "cuda", "nvidia", "torch", "pytest"


def main() -> None:
    if shutil.which("nvidia-smi"):
        subprocess.run(["nvidia-smi"])
    versions = {f"{each.name} {each.version}" for each in importlib.metadata.distributions()}
    print(f"Python {sys.version}")
    print(*sorted(each for each in versions if each.startswith(PACKAGES)), sep=", ")
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    if ("hostcuda" in name) != ("--emulated" in sys.argv):
        sys.exit(f"the device is {name}, but --rehearse is for the emulator and only for it")
    if (cupy.arange(3) + 1).tolist() != [1, 2, 3]:
        sys.exit(f"{name} gives wrong answers")
    print(name)


if __name__ == "__main__":
    main()
