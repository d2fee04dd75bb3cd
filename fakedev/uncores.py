"""One die's uncore, as intel_uncore_frequency shows it."""

from collections.abc import Iterator

from fakedev.layout import Entry, Spec, attributes


class Uncore(Spec, frozen=True):
    package: int = 0
    die: int = 0
    min_mhz: int = 800
    max_mhz: int = 2400

    @property
    def default_name(self) -> str:
        return f"uncore{self.package}-{self.die}"

    @property
    def sysfs(self) -> str:
        return f"/sys/devices/system/cpu/intel_uncore_frequency/package_{self.package:02}_die_{self.die:02}"

    def layout(self, broken: bool) -> Iterator[Entry]:
        low, high = self.min_mhz * 1000, self.max_mhz * 1000
        yield from attributes(self.sysfs, initial_min_freq_khz=low, initial_max_freq_khz=high)
        if not broken:
            yield from attributes(self.sysfs, min_freq_khz=low, max_freq_khz=high)


SPEC = Uncore
