import msgspec
import pytest

from cli.uninstall.holdings import changes, held
from core.apis.nodedevices import NodeDevices
from core.apis.power import PowerConfig
from core.catalog.pools import Catalog

CONFIG = msgspec.convert({"metadata": {"name": "default"}, "spec": {"powerProfiles": ["performance"]}}, PowerConfig)
PERFORMANCE = "power.devwarden.io/performance"


def report(**status):
    return msgspec.convert({"metadata": {"name": "node-a"}, "status": status}, NodeDevices)


def test_a_pod_is_listed_once_for_each_device():
    holders = [{"namespace": "default", "name": "app", "container": name} for name in ("one", "two")]
    devices = [{"id": "taken", "health": "Healthy", "holders": holders}, {"id": "free", "health": "Healthy"}]
    reports = [report(resources=[{"resource": "a.io/x", "devices": devices}])]
    assert held(reports) == [("node-a", "a.io/x", "taken", "default/app")]


@pytest.mark.parametrize(
    ("status", "change", "in_use"),
    [
        ({"prepared": {"0000:01:00.0": True}}, "the driver of 0000:01:00.0", True),
        ({"prepared": {"/dev/bus/usb/001/002": False}}, "the owner of /dev/bus/usb/001/002", False),
        ({"cpuProfiles": {"quiet": "1-2"}}, "the power profile quiet of CPUs 1-2", False),
        ({"power": {"otherCpus": "4"}}, "the C-states of CPUs 4", False),
        *(
            (
                {"cpuProfiles": {"performance": "3"}, "resources": [{"resource": PERFORMANCE, "used": used}]},
                "the power profile performance of CPUs 3",
                bool(used),
            )
            for used in (0, 1)
        ),
    ],
)
def test_a_change_is_either_relied_on_or_awaited(status, change, in_use):
    reports, catalog = [report(**status)], Catalog.of([], [CONFIG])
    assert changes(reports, catalog, in_use=in_use) == {"node-a": [change]}
    assert changes(reports, catalog, in_use=not in_use) == {}
