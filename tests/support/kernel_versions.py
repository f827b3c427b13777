"""A program before and after the kernel rule has patched it."""

import itertools

from gpuprof.optimizer.rules import array_kernels
from support.array_functions import loaded
from support.optimizing import WatchedProgram, function_of

_NUMBERS = itertools.count()


class Versions:
    """A program, its proposals, and the program as a module before and after a patch."""

    def __init__(self, folder, text, **modules):
        self.watched = WatchedProgram(folder, text, **modules)
        self.proposals = self.watched.proposals(array_kernels)
        self.old = loaded(self.watched.folder / "main.py", f"unpatched{next(_NUMBERS)}")

    def patched(self, proposals):
        path = self.watched.patched(proposals)
        name = f"patched{next(_NUMBERS)}"
        return loaded(path.rename(path.with_stem(name)), name)

    def inside(self, function):
        return [each for each in self.proposals if function_of(each) == function]


def compiled_kernels(module):
    kernels = {name: each for name, each in vars(module).items() if "_kernel" in name}
    return {name for name, each in kernels.items() if getattr(each, "_by_kinds", None)}


def kernel_text(proposal):
    return "\n".join(each for each in proposal.definitions if "_kernel" in each)
