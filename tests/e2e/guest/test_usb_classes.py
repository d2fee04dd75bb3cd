"""Each kind of USB device that QEMU emulates, under the pool that `devwarden check` prints for it."""

import shlex
from pathlib import Path

import pytest
import yaml

from core.names import NAMESPACE
from lab.testing.workloads import deployment, pool
from lab.waiting import wait_for, wait_for_value

ON_THE_GUEST = {"nodeSelector": {"kubernetes.io/hostname": "node-v"}}
PROGRAM = f"python3 -Sc {shlex.quote(Path(__file__).with_name('usb_program.py').read_text())}"
MODELS = {"adapter": "0403:6001", "flash": "46f4:0001", "keyboard": "0627:0001", "speaker": "46f4:0002"}


@pytest.fixture
def plugged(guest):
    guest.plug_serial("adapter", "SN1", 1)
    guest.plug_disk("flash", "SN2", 2)
    guest.plug("keyboard", "usb-kbd", 3)
    guest.plug_speaker("speaker", 4)
    try:
        script = "ls /dev/ttyUSB0 /dev/sda /dev/hidraw0 /dev/snd/controlC0"
        wait_for("the drivers", lambda: guest.run("sh", "-c", script, check=False).returncode == 0)
        yield
    finally:
        for attached in guest.qmp("qom-list", {"path": "/machine/peripheral"}):
            if attached["name"] in MODELS:
                guest.unplug(attached["name"])


def printed_pools(site):
    """By the names in MODELS."""
    [agent] = site.parts("plugin", "node-v")
    command = ("exec", agent["metadata"]["name"], "--", "devwarden", "check", "--root=/host")
    printed = site.cluster.kubectl("-n", NAMESPACE, *command).stdout
    print(printed)
    pools = {
        f"{selector['vendor']}:{selector['product']}": each
        for each in filter(None, yaml.safe_load_all(printed))
        for selector in each["spec"]["groups"][0].get("usb", ())
    }
    return {name: pools[model] for name, model in MODELS.items()}


@pytest.mark.extended
def test_printed_pools_work_unedited_and_a_pod_that_detaches_its_drivers_is_left_alone(site, guest, plugged, name):
    pools = printed_pools(site)
    resources = {name: f"devwarden.io/{each['metadata']['name']}" for name, each in pools.items()}

    def device(name):
        return next(iter(site.devices("node-v", resources[name]).values()), {})

    def paths(name, side="host"):
        return [path.get(side, path["host"]) for path in device(name).get("paths", ())]

    def run(app, *names, script=""):
        manifest = deployment(app, {resources[name]: 1 for name in names}, script, **ON_THE_GUEST)
        manifest["spec"]["template"]["spec"]["containers"][0]["image"] = site.image
        manifest["spec"]["template"]["spec"]["securityContext"] = {"runAsUser": 0}
        site.create(manifest)

    site.create(*pools.values())
    wait_for_value("their health", lambda: {device(name).get("health") for name in MODELS}, {"Healthy"})
    run("serial", "adapter")
    run("hid", "keyboard", script=f"{PROGRAM} take_keyboard &")
    run("media", "flash", "speaker")
    [serial], [hid], [media] = (site.running(app) for app in ("serial", "hid", "media"))

    assert site.execute(serial, f"stty -F {paths('adapter', 'container')[0]} speed") == "9600\n"
    disk = paths("flash", "container")[paths("flash").index("/dev/sda")]
    assert site.execute(media, f"{PROGRAM} use_disk_and_speaker {disk}") == "USB-Audio 512\n"
    wait_for_value("the keyboard's program", lambda: site.logs(hid), "claimed 0627:0001\n")
    site.execute(media, f"{PROGRAM} reset_and_unconfigure_speaker")
    for taken in ("keyboard", "speaker"):
        wait_for_value(f"the {taken}'s files", lambda n=taken: [path[:12] for path in paths(n)], ["/dev/bus/usb"])

    # The disk is on the USB 3 bus, and is found by the name that its socket has on the USB 2 bus.
    site.create(pool(name, {"usb": [{"port": "1-2"}]}))
    [in_port] = wait_for("the socket's pool", lambda: site.devices("node-v", f"devwarden.io/{name}")).values()
    assert (in_port["id"], in_port["attributes"]["port"]) == ("usb-port-1-2", "2-2")

    # A real loss that begins later shows that the others' grace periods have run out.
    guest.unplug("adapter")
    wait_for("the eviction", lambda: not site.get("Pod", serial["metadata"]["name"]))
    for app, pod, taken in (("hid", hid, "keyboard"), ("media", media, "speaker")):
        [now], [holder] = site.pods(app), device(taken)["holders"]
        assert (now["metadata"]["uid"], now["status"]["containerStatuses"][0]["restartCount"]) == (
            pod["metadata"]["uid"],
            0,
        )
        assert (device(taken)["health"], holder.get("atRisk"), holder.get("lost")) == ("Healthy", None, None)
