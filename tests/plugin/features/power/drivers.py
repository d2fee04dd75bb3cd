"""Writes to a generated tree, and refuses what the drivers of Linux 6.1 refuse. Plain files would take anything."""

import errno
import os
from pathlib import Path

from plugin.host.sysfs_writes import write_attribute

GOVERNOR, EPP = "scaling_governor", "energy_performance_preference"
LIMITS = "scaling_min_freq", "scaling_max_freq"
PREFERENCES = "default", "performance", "balance_performance", "balance_power", "power"


def as_the_kernel(path, value):
    file = Path(path)
    if code := refusal(file, value):
        raise OSError(code, os.strerror(code))
    if (file.name, value) == (GOVERNOR, "performance") and file.with_name(EPP).exists():
        write_attribute(file.with_name(EPP), "performance")
    write_attribute(path, value)


def refusal(file, value):
    def sibling(name):
        return value if name == file.name else file.with_name(name).read_text().strip()

    if file.name == GOVERNOR:
        return errno.EINVAL * (value not in sibling("scaling_available_governors").split())
    if file.name == EPP:
        if value not in PREFERENCES and not (value.isdecimal() and int(value) < 256):
            return errno.EINVAL
        return errno.EBUSY * (value != "performance" and sibling(GOVERNOR) == "performance")
    if not value.isdecimal():
        return errno.EINVAL
    if file.name in LIMITS:  # Linux 6.1 clamps this, and older kernels refuse it.
        return errno.EINVAL * (int(sibling(LIMITS[0])) > int(sibling(LIMITS[1])))
    if file.name in ("min_freq_khz", "max_freq_khz"):
        return errno.EINVAL * (not 0 < int(value) // 100_000 <= 0x7F)
    return 0 if file.name == "disable" else errno.EACCES
