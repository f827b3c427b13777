"""One profile of the tasks that a Dask cluster runs."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from .errors import GpuprofError
from .model import ProfileRecord
from .profiling.settings import Device, Settings
from .results.profiles import Profile

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["ClusterProfile", "profile"]


class ClusterProfile(Profile):
    """The workers' figures, which arrive when the block ends."""

    def __init__(self) -> None:
        self._gathered: ProfileRecord | None = None

    @property
    def record(self) -> ProfileRecord:
        if self._gathered is None:
            raise GpuprofError("a cluster's profile can be read only after its `with` block")
        return self._gathered

    def __repr__(self) -> str:
        return super().__repr__() if self._gathered else "<gpuprof.ClusterProfile: not gathered>"


@contextlib.contextmanager
def profile(
    client: "Client",
    *,
    device: Device = "cpu",
    include: Sequence[str] = (),
    name: str = "Dask tasks",
    sync: bool = True,
    nvtx: bool = False,
    strict: bool = False,
    eager: bool = False,
) -> Iterator[ClusterProfile]:
    """Profile the tasks that begin and end on `client`'s workers during the block.

        with gpuprof.dask.profile(client) as p:
            result.compute()
        print(p)

    The options are those of `gpuprof.profile`, and apply on the workers, which need gpuprof
    installed. This process records nothing, and makes no CUDA call.
    """
    try:
        from .integrations import dask_plugin
    except ModuleNotFoundError as error:
        raise GpuprofError(
            f'profiling a cluster needs {error.name}: pip install ".[dask]" in gpuprof\'s checkout'
        ) from error
    if not hasattr(client, "register_plugin") or client.asynchronous:
        raise TypeError(f"client must be a synchronous distributed.Client, not {client!r}")
    plugin = dask_plugin.Plugin(f"gpuprof-{uuid.uuid4().hex}", Settings.among(locals()))
    result = ClusterProfile()
    try:
        client.register_plugin(plugin, name=plugin.name)
        try:
            yield result
        finally:
            result._gathered = dask_plugin.gather(client, plugin.name, name)
    finally:
        with contextlib.suppress(Exception):  # where it failed to start, or the cluster has gone
            client.unregister_worker_plugin(plugin.name)
