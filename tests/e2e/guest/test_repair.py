"""Repair in place with a real kernel's ttys, which hang up on a program when its adapter is pulled."""

from contextlib import closing

import pytest

from lab.testing.adapter import READER, SELECTOR, Adapter
from lab.testing.workloads import deployment, disruption_budget, pod, pool
from lab.waiting import wait_for
from tests.e2e.holders import told, uid
from tests.e2e.repairs import restarted

pytestmark = pytest.mark.extended


def assert_reads(site, holder, adapter):
    wait_for(f"{adapter.serial} to be opened", adapter.was_greeted)
    adapter.send(f"from {adapter.serial}")
    wait_for(f"a line from {adapter.serial}", lambda: f"from {adapter.serial}" in site.logs(holder))


@pytest.mark.parametrize("fault", ["replug", "swap"])
def test_a_bare_pod_and_a_deployment_under_a_budget_keep_their_uids_and_read_again(site, guest, name, fault):
    def adapter(serial, port):
        return closing(Adapter(site.cluster, guest, f"{fault}-{serial}", port))

    with adapter("spare", "1") as spare, adapter("bare", "2") as one, adapter("app", "3") as two:
        ttys = {}
        for each in (spare, one, two):
            each.plug()
            ttys[each] = each.wait_for_tty()
        for each, suffix in ((one, "bare"), (two, "app")):
            # Emulation may take longer than the default grace period over a replug.
            group = {"usb": [SELECTOR | {"serial": each.serial}]}
            site.create(pool(f"{name}-{suffix}", group, onLoss={"after": "2m", "barePods": True}))
            site.wait_for_pool(f"{name}-{suffix}", free=1)
        site.create(pod("bare", {f"devwarden.io/{name}-bare": 1}, READER))
        site.create(deployment("app", {f"devwarden.io/{name}-app": 1}, READER), disruption_budget("app", 1))
        holders = dict(zip((one, two), site.running("bare") + site.running("app"), strict=True))
        for each, holder in holders.items():
            assert_reads(site, holder, each)

        if fault == "replug":
            spare.pull()
            for each, number in ((one, ttys[spare]), (two, ttys[one])):
                each.pull()
                wait_for("the reader to exit", lambda each=each: has_exited(site, holders[each]))
                each.plug()
                assert each.wait_for_tty() == number
        else:
            one.pull()
            two.pull()
            wait_for("the readers to exit", lambda: all(has_exited(site, each) for each in holders.values()))
            for each, number in ((two, ttys[one]), (one, ttys[two])):
                each.plug()
                assert each.wait_for_tty() == number

        for each, holder in holders.items():
            assert_reads(site, restarted(site, holder), each)
            assert each.id in told(site, holder, "DeviceRepaired")
        assert set(map(uid, site.items("Pod"))) == set(map(uid, holders.values()))


def has_exited(site, holder):
    return "running" not in site.get("Pod", holder["metadata"]["name"])["status"]["containerStatuses"][0]["state"]
