"""The `gpuprof` command."""

from collections.abc import Sequence

from ..errors import GpuprofError
from .arguments import parse
from .commands import COMMANDS
from .output import tell


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit code. `run` raises the script's SystemExit instead."""
    try:
        options = parse(argv)
        return COMMANDS[options.command](options)
    except GpuprofError as error:
        tell(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
