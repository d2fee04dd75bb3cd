"""A real kernel's devices, through claims."""

import pytest

from lab.testing import dra
from lab.testing.workloads import pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.e2e.guest.test_usb import adapter
from tests.e2e.guest.test_vfio import ASK_THE_KERNEL, binding

pytestmark = [pytest.mark.extended, pytest.mark.components("power", "vfio")]


def test_a_usb_adapter_and_a_vfio_function_reach_a_pod_through_claims(site, guest, name):
    radio, card = f"{name}-radio", f"{name}-card"
    guest.plug_serial("radio", "DRA1", port=1)
    try:
        site.create(
            pool(radio, adapter("DRA1"), api="DRA"),
            pool(card, {"pci": [{"driver": "e1000e"}]}, prepare=True, api="DRA"),
        )
        for each in (radio, card):
            dra.wait_for_shares(site, guest.name, each, 1)
            dra.wait_for_rewriting(site, f"devwarden.io/{each}")
        [stick], [function] = (dra.published(site, guest.name, each) for each in (radio, card))
        assert (stick["serial"], stick["manufacturer"]) == ("DRA1", "QEMU")
        assert (function["vendor"], function["resource.kubernetes.io/pcieRoot"]) == ("8086", "pci0000:00")

        holder = pod("holder", {f"devwarden.io/{each}": 1 for each in (radio, card)}, securityContext={"runAsUser": 0})
        script = (
            f"import os, termios; termios.tcgetattr(os.open('/dev/radio', os.O_RDWR | os.O_NONBLOCK)){ASK_THE_KERNEL}"
        )
        holder["spec"]["containers"][0] |= {"image": site.image, "command": ["python3", "-IS", "-c", script]}
        site.create(holder)
        [holder] = site.running("holder")
        assert len(holder["spec"]["resourceClaims"]) == 2
        assert wait_for("the kernel's answer", lambda: site.logs(holder)) == f"viable {function['address']}\n"

        site.delete("DevicePool", card)
        wait_for_value("the report", lambda: site.report(guest.name, f"devwarden.io/{card}"), {})
        assert binding(guest, function["address"]) == "vfio-pci vfio-pci"
        site.delete("Pod", "holder")
        wait_for_value("the binding", lambda: binding(guest, function["address"]), "e1000e (null)")
    finally:
        guest.unplug("radio")
