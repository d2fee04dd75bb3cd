"""Pods that hold generated sticks on node-a, and ways to tell what became of them."""

from fakedev.usb import UsbDevice
from lab.testing.client import is_running
from lab.testing.workloads import deployment, pool
from lab.waiting import wait_for, wait_for_value

STICKS = {"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/stick"}]}
READ = "head -c 3 /dev/stick | wc -c"
QUICK = {"after": "1s"}


def stick(serial="SN1", port="1-1", tty="ttyUSB0"):
    return UsbDevice(port, "10c4", "ea60", serial, tty=tty)


def uid(each):
    return each["metadata"]["uid"]


def told(site, holder, reason="DeviceLost"):
    return " | ".join(wait_for(f"a {reason} Event", lambda: site.events(holder, reason), timeout=30))


def environment(site, pod):
    # Not through a shell, which may drop a name that has a hyphen.
    lines = site.cluster.kubectl("exec", pod["metadata"]["name"], "--", "env").stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def holder_uids(site, node, resource):
    return {
        holder.get("uid") for device in site.devices(node, resource).values() for holder in device.get("holders", [])
    }


def start(site, name, *, group=STICKS, replicas=1, workload=None, **spec):
    """A pool, and its holders on node-a, where the test has plugged in what they need."""
    resource = f"devwarden.io/{name}"
    site.create(pool(name, group, **spec))
    wait_for("a free device", lambda: site.get("DevicePool", name).get("status", {}).get("free"))
    site.create(workload or deployment("app", {resource: 1}, replicas=replicas))
    holders = site.running("app", replicas)
    wait_for_value("the holders", lambda: holder_uids(site, "node-a", resource), set(map(uid, holders)))
    return holders


def assert_undisturbed(site, holders):
    for before in holders:
        now = site.get("Pod", before["metadata"]["name"])
        assert (uid(now), is_running(now)) == (uid(before), True)
        assert now["status"]["containerStatuses"][0]["restartCount"] == 0
        assert site.events(now, "DeviceLost") == []


class Canary:
    """Shows that an eviction would have happened by now: it loses a device on purpose, and waits to be evicted."""

    def __init__(self, site, name):
        self.site, self.name = site, f"{name}-canary"
        site.tree("node-a").plug(UsbDevice("2-1", "dead", "beef", "CANARY"))
        site.create(
            pool(
                self.name,
                {"usb": [{"vendor": "dead", "product": "beef"}]},
                onLoss=QUICK,
                health={"flap": {"changes": 0}},
            )
        )
        site.wait_for_pool(self.name, free=1)
        site.create(deployment("canary", {f"devwarden.io/{self.name}": 1}))
        site.running("canary")

    def evict(self):
        [holder] = self.site.running("canary")
        self.site.tree("node-a").unplug("2-1")
        assert "Evicted" in told(self.site, holder)
        return holder

    def evict_and_replace(self):
        holder = self.evict()
        self.site.tree("node-a").plug("2-1")
        self.site.running("canary", but=[holder])
