"""What the kernel's GPU drivers tell of a card's load. Each driver has only some of it."""

from collections.abc import Iterator
from contextlib import suppress

from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError

# By metric: its help, its files under the card's sysfs folder, of which the first counts, and the unit of those.
READINGS = {
    "devwarden_gpu_utilization_ratio": ("How busy the GPU is, from 0 to 1.", ["gpu_busy_percent"], 0.01),
    "devwarden_gpu_idle_seconds_total": (
        "Time that the GPU's first tile has spent idle.",
        ["drm/card*/gt/gt0/rc6_residency_ms", "tile0/gt0/gtidle/idle_residency_ms"],
        0.001,
    ),
    "devwarden_gpu_memory_used_bytes": ("The GPU's own memory that is in use.", ["mem_info_vram_used"], 1),
    "devwarden_gpu_memory_total_bytes": ("The GPU's own memory.", ["mem_info_vram_total"], 1),
    "devwarden_gpu_temperature_celsius": ("The GPU's first sensor.", ["hwmon/hwmon*/temp*_input"], 0.001),
}


def readings(tree: FileTree, sysfs: str) -> Iterator[tuple[str, float]]:
    """By metric. A card that sleeps is idle, and reading it would wake it."""
    with suppress(UnreadableError):
        if tree.read(f"{sysfs}/power/runtime_status") == "suspended":
            # With a driver that tells no load while awake, the card would seem idle at all times.
            if tree.stat(f"{sysfs}/gpu_busy_percent"):
                yield "devwarden_gpu_utilization_ratio", 0
            return
    for metric, (_, patterns, unit) in READINGS.items():
        with suppress(UnreadableError, ValueError):
            # By length, so that temp2 comes before temp10.
            if files := [file for pattern in patterns for file in sorted(tree.glob(f"{sysfs}/{pattern}"), key=len)]:
                yield metric, int(tree.read(files[0]) or "") * unit
