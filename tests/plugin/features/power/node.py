"""The power feature on a generated tree."""

from plugin.features.power import feature as power
from tests.plugin.features.cpu_node import ISOLATED, CpuNode, advised
from tests.power import profile

PERFORMANCE, GOLD = "power.devwarden.io/performance", "power.devwarden.io/gold"
FILES = ("scaling_governor", "energy_performance_preference", "scaling_min_freq", "scaling_max_freq")
STOCK, FAST = "powersave balance_power 800000 3600000", "powersave performance 3400000 3600000"
SLOW, IDLE = "powersave balance_power 800000 1000000", profile("idle", shared=True, min=800, max=1000)
HELD = (ISOLATED, 2), (PERFORMANCE, "performance")


class Node(CpuNode):
    def __init__(self, folder):
        super().__init__(folder)
        self.feature = power.create(self.context())

    def settle(self, *holdings, **options):
        snapshot = self.snapshot(*holdings, **options)
        advised(self.feature, snapshot)
        self.feature.reconcile(snapshot, None)
        return advised(self.feature, snapshot)

    def file(self, cpu, name):
        return self.cpus / f"cpufreq/policy{cpu}" / name

    def tuned(self):
        found = {cpu: " ".join(self.file(cpu, name).read_text().strip() for name in FILES) for cpu in range(4)}
        return {cpu: settings for cpu, settings in found.items() if settings != STOCK}
