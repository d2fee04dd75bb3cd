"""`create` against a real kernel: QEMU's igb for virtual functions, and the sample driver mtty for mediated devices."""

import json
import re

import pytest

from lab.guest import guest as node_v
from lab.guest import qemu, sample_drivers
from lab.testing.workloads import pod, pool
from lab.waiting import wait_for, wait_for_value

pytestmark = [pytest.mark.extended, pytest.mark.components("create")]

GROUPS = {
    "sriov": {"pci": [{"vendor": "8086", "device": "10c9"}]},
    "mdev": {"mdev": [{"type": "Dual port serial"}]},
}
CARD = "/sys/bus/pci/drivers/igb/0000:*"
LISTINGS = {
    "sriov": f"for link in {CARD}/virtfn*; do [ -L $link ] && basename $(readlink $link); done; true",
    "mdev": "ls /sys/bus/mdev/devices",
}
OPEN_A_GROUP = "exec 3<>/dev/vfio/$(ls /dev/vfio | head -1) && echo opened"
# A shell drops a variable whose name has a hyphen, so it is read from the process's own environment.
START_QEMU = """
device=$(tr '\\0' '\\n' </proc/1/environ | sed -n 's/^{variable}=//p')
echo $(id -u) $device
until set -- /dev/vfio/[0-9]* && [ -w $1 ]; do sleep 1; done
printf '{{"execute": "%s"}}\\n' qmp_capabilities query-pci quit |
  QEMU_MODULE_DIR=/node/qemu/lib/x86_64-linux-gnu/qemu /node/lib/ld-linux-x86-64.so.2 --library-path /node/lib \\
  /node/qemu/bin/qemu-system-x86_64 -L /node/qemu/share/qemu -L /node/qemu/share/seabios -nodefaults -display none \\
  -machine q35 -accel tcg,tb-size=16 -m 32 -S -qmp stdio -device vfio-pci,id=passed,{option}$device 2>&1
echo exit status $?
sleep 999
"""


@pytest.fixture(params=GROUPS)
def kind(request, site, guest):
    load_mtty(site, guest)
    yield request.param
    site.clear()
    wait_for_value("what is left on the guest", lambda: existing(guest, request.param), [])


def load_mtty(site, guest):
    with site.cluster.outside_network():
        module = sample_drivers.mtty(guest.run("uname", "-r").stdout.strip())
    guest.run("sh", "-c", f"[ -e /sys/module/mtty ] || insmod {module}")


def existing(guest, kind):
    return sorted(guest.run("sh", "-c", LISTINGS[kind]).stdout.split())


def offered(site, guest, resource, count):
    def healthy():
        devices = site.devices(guest.name, resource)
        return sorted(id for id in devices if devices[id]["health"] == "Healthy") if len(devices) == count else []

    return wait_for(f"{count} healthy devices", lambda: ids if len(ids := healthy()) == count else None)


def ask_for(site, name, kind, count):
    site.patch("DevicePool", name, {"spec": {"groups": [GROUPS[kind] | {"create": count}]}})


def wait_for_warning(site, name, text):
    wait_for(f"a warning of {text}", lambda: text in str(site.get("DevicePool", name)["status"].get("warnings")))


def test_four_are_created_shrunk_once_free_made_again_after_a_reboot_and_removed(site, guest, name, resource, kind):
    site.create(pool(name, GROUPS[kind] | {"create": 4}, prepare=True))
    four = offered(site, guest, resource, 4)
    assert existing(guest, kind) == four
    if kind == "sriov":
        assert set(four) <= set(guest.run("ls", "/sys/bus/pci/drivers/vfio-pci").stdout.split())

    node_v.reboot(site.cluster)
    assert existing(guest, "mdev") == []
    load_mtty(site, guest)
    wait_for_value("the devices after the reboot", lambda: existing(guest, kind), four)
    site.wait_for_pool(name, free=4)

    site.create(pod("holder", {resource: 4}, OPEN_A_GROUP, securityContext={"runAsUser": 0}))
    [holder] = site.running("holder")
    assert wait_for("the holder's line", lambda: site.logs(holder)) == "opened\n"
    ask_for(site, name, kind, 2)
    wait_for_warning(site, name, "it waits for the pod default/holder")
    assert existing(guest, kind) == four
    site.delete("Pod", "holder")
    two = offered(site, guest, resource, 2)
    assert (existing(guest, kind), set(two) < set(four)) == (two, True)

    site.delete("DevicePool", name)
    wait_for_value("the devices", lambda: existing(guest, kind), [])
    wait_for_value("the records", lambda: site.get("NodeDevices", guest.name)["status"].get("created"), None)
    assert guest.run("sh", "-c", f"cat {CARD}/sriov_numvfs {CARD}/sriov_drivers_autoprobe").stdout == "0\n1\n"


def test_a_device_that_a_program_on_the_host_has_open_is_kept_also_by_a_new_agent(site, guest, name, resource, kind):
    site.create(pool(name, GROUPS[kind] | {"create": 1}, prepare=True))
    [id] = offered(site, guest, resource, 1)
    group = site.devices(guest.name, resource)[id]["attributes"]["iommuGroup"]
    program = guest.run("sh", "-c", f"sleep 999 <>/dev/vfio/{group} >/dev/null 2>&1 & echo $!").stdout.strip()
    try:
        ask_for(site, name, kind, 0)
        wait_for_warning(site, name, f"a program on the node has /dev/vfio/{group} open")
        site.replace("plugin", guest.name)
        assert existing(guest, kind) == [id]
    finally:
        guest.run("kill", program)
    wait_for_value("the devices", lambda: existing(guest, kind), [])


def test_qemu_accepts_the_device_as_the_launchers_user(site, guest, name, resource, kind):
    """The test plays virt-handler, which gives a launcher its VFIO files and lets it lock its VM's memory."""
    site.create(pool(name, GROUPS[kind] | {"create": 1}, prepare=True))
    [id] = offered(site, guest, resource, 1)
    prefix, option = {"sriov": ("", "host="), "mdev": ("MDEV_", "sysfsdev=/sys/bus/mdev/devices/")}[kind]
    variable = f"{prefix}PCI_RESOURCE_DEVWARDEN_IO_{name.upper()}"
    site.create(launcher_pod(site, resource, variable, option))
    [launcher] = site.running("launcher")
    container = launcher["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    pid = guest.run("cat", f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{container}/init.pid").stdout
    guest.run("prlimit", f"--pid={pid}", "--memlock=unlimited")
    guest.run("sh", "-c", f"cd /proc/{pid}/root/dev/vfio; chmod 666 vfio; chown 107:107 [0-9]*")

    log = wait_for("QEMU's answer", lambda: text if "exit status" in (text := site.logs(launcher)) else "")
    assert log.startswith(f"107 {id}\n"), log
    assert log.endswith("exit status 0\n"), log
    [[bus]] = [each["return"] for each in map(json.loads, re.findall(r"(?m)^\{.*", log)) if each.get("return")]
    [device] = [each["id"] for each in bus["devices"] if each["qdev_id"] == "passed"]
    assert (device["vendor"], device["device"]) == {"sriov": (0x8086, 0x10CA), "mdev": (0x4348, 0x3253)}[kind]


def launcher_pod(site, resource, variable, option):
    """QEMU and its libraries are the node's, since the lab has no image with them."""
    script = START_QEMU.format(variable=variable, option=option)
    made = pod("launcher", {resource: 1}, securityContext={"runAsUser": 107, "runAsGroup": 107})
    folders = {"lib": "/usr/lib/x86_64-linux-gnu", "qemu": str(qemu.prefix())}
    made["spec"]["volumes"] = [{"name": key, "hostPath": {"path": host}} for key, host in folders.items()]
    made["spec"]["containers"][0] |= {
        "image": site.image,
        "command": ["sh", "-c", script],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": key, "mountPath": f"/node/{key}", "readOnly": True} for key in folders],
    }
    return made
