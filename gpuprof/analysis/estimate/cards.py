"""A few common GPUs. The rates are published peaks, which real ops do not reach."""

from ...model.estimate import Card, Figure

DEFAULT_CARD = "a100"

_T4 = "https://sysrqmts.com/en/gpus/nvidia/tesla/t4"
_A100 = "https://glennklockwood.com/garden/processors/A100"
_H100 = "https://glennklockwood.com/garden/processors/h100"
_RTX_4090 = "https://waredb.com/processor/nvidia-geforce-rtx-4090"

# The times to launch a kernel and to start a copy depend on the host more than on the card.
_LAUNCH = Figure(
    10e-6,
    "rounded down from 11 us for one ufunc on another machine, "
    "https://github.com/cupy/cupy/pull/3298",
    is_assumed=True,
)
_COPY = Figure(
    6.6e-6,
    "a 4-byte upload on another machine, https://forums.developer.nvidia.com/t/"
    "how-to-understand-cpu-memory-transfer-data-to-gpu-memory-speed-problem/56270",
    is_assumed=True,
)


def _card(
    name: str,
    source: str,
    *,
    float32: float,
    float64: float,
    bandwidth: float,
    gibibytes: int,
    link: Figure,
) -> Card:
    return Card(
        name=name,
        launch_s=_LAUNCH,
        copy_s=_COPY,
        float32_flops_per_s=Figure(float32, source),
        float64_flops_per_s=Figure(float64, source),
        memory_bytes_per_s=Figure(bandwidth, source),
        link_bytes_per_s=link,
        memory_bytes=Figure(gibibytes * 2.0**30, source),
    )


# float32 is without TF32, which CuPy leaves off. float64 is with tensor cores, where it has any.
CARDS = {
    "t4": _card(
        "NVIDIA T4",
        _T4,
        float32=8.141e12,
        float64=254.4e9,
        bandwidth=320e9,
        gibibytes=16,
        link=Figure(16e9, "PCIe 3.0 x16, taken as half of the A100's link", is_assumed=True),
    ),
    "rtx4090": _card(
        "NVIDIA GeForce RTX 4090",
        _RTX_4090,
        float32=82.58e12,
        float64=1.29e12,
        bandwidth=1008e9,
        gibibytes=24,
        link=Figure(32e9, "PCIe 4.0 x16, taken to equal the A100's link", is_assumed=True),
    ),
    "a100": _card(
        "NVIDIA A100 SXM4 40 GB",
        _A100,
        float32=19.5e12,
        float64=19.5e12,
        bandwidth=1555e9,
        gibibytes=40,
        link=Figure(32e9, _A100),
    ),
    "h100": _card(
        "NVIDIA H100 SXM5",
        _H100,
        float32=66.9e12,
        float64=66.9e12,
        bandwidth=3350e9,
        gibibytes=80,
        link=Figure(64e9, f"half of the 128 GB/s, read as both ways together, at {_H100}", True),
    ),
}
