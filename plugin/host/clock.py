"""The clock that times every wait. The wall clock of a board without a battery jumps by years after boot."""

import time


def uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
