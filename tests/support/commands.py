"""Ways to run Python and the gpuprof command. Each returns a `subprocess.CompletedProcess`."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from unittest import mock

NO_GPU = {"HOSTCUDA_DEVICES": "0", "CUDA_VISIBLE_DEVICES": ""}


def python(*args, env=None, **options):
    options.setdefault("input", "")
    command = [sys.executable, *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, **options
    )


def cli(*args, **options):
    """Run the command in a new Python, which costs about half a second."""
    return python("-m", "gpuprof", *args, **options)


def cli_in_process(*args, cwd=".", env=None):
    """Run the command in this Python, which saves the cost of starting one.

    Use `cli` instead where the process is the point: its signals, standard input or imports. Use it
    too for `gpuprof run` of a real program, which takes over the whole process. NO_GPU in `env`
    hides the GPU only from the processes that the command starts, such as the runs of `compare`.
    """
    from gpuprof.cli import main

    words = [*map(str, args)]
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env or {}),
        _signal_handlers_restored(),
        _captured(1, contextlib.redirect_stdout) as stdout,
        _captured(2, contextlib.redirect_stderr) as stderr,
    ):
        try:
            exit_code = main(words)
        except SystemExit as ending:  # This is how --help and --version end.
            exit_code = ending.code or 0
        return subprocess.CompletedProcess(words, exit_code, stdout(), stderr())


@contextlib.contextmanager
def _signal_handlers_restored():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _captured(descriptor, redirect_stream):
    """Yield a function that returns what this process and its children wrote to the descriptor."""
    with tempfile.TemporaryFile("a+", encoding="utf-8") as file, redirect_stream(file):

        def read():
            file.seek(0)
            return file.read()

        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield read
        finally:
            os.dup2(original, descriptor)
            os.close(original)
