"""The machine's cards: which of them a process sees, their PCI ids, and who may use each.

A *card* has one number for the whole machine. A *device* is a process's own index for one.
"""

import fcntl
import itertools
import os
from pathlib import Path
from typing import IO

UNAVAILABLE = 46  # cudaErrorDevicesUnavailable

_locks: dict[int, IO[str] | None] = {}  # by device, once this process has a context on it


def _visible_cards() -> list[int]:
    """As in CUDA, the list of CUDA_VISIBLE_DEVICES ends before its first invalid entry."""
    if "HOSTCUDA_DEVICES" not in os.environ:
        return [0]  # CUDA_VISIBLE_DEVICES may be hiding real cards, so that the emulator is used.
    cards = [str(card) for card in range(int(os.environ["HOSTCUDA_DEVICES"]))]
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(cards)).split(",")
    return [int(card) for card in itertools.takewhile(cards.__contains__, listed)]


CARDS = _visible_cards()
PCI_BUS_IDS = [f"0000:{card:02x}:00.0" for card in CARDS]


def open_context(device: int) -> int:
    """Return 0, or UNAVAILABLE if the card is in exclusive-process mode and another has it.

    A card is in that mode if the folder HOSTCUDA_EXCLUSIVE has a file named after its number.
    """
    if device in _locks:
        return 0
    lock, folder = None, os.environ.get("HOSTCUDA_EXCLUSIVE")
    if folder and (path := Path(folder, str(CARDS[device]))).exists():
        lock = path.open("w")
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            lock.close()
            return UNAVAILABLE
    _locks[device] = lock
    return 0
