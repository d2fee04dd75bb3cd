"""An upgrade from release 0.1's own image and manifests, which are built from its commit."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from lab.images.archives import Image
from lab.release import extract_release
from lab.testing.workloads import deployment, pool
from lab.waiting import wait_for_value
from tests.e2e.holders import QUICK, READ, STICKS, Canary, assert_undisturbed, holder_uids, stick, told, uid

pytestmark = pytest.mark.extended

BUILD = (
    "import json; from lab import image; built = image.for_lab(); print(json.dumps([built.name, str(built.archive)]))"
)


def install_the_release(site, folder):
    def python(*args):
        return subprocess.run([sys.executable, *args], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    extract_release(folder)
    with site.cluster.outside_network():  # The build downloads that release's dependencies.
        name, archive = json.loads(python("-c", BUILD))
    for node in site.cluster.nodes.values():
        node.load(Image(name, Path(archive)))
    options = f"--image={name}", f"--kube-version={site.cluster.kube_version}", "--with=fake-root"
    site.forget_installation()
    site.cluster.kubectl("apply", "--filename=-", stdin=python("-m", "cli", "manifests", *options))
    site.wait_until_up()
    return name


def agent_image(site):
    return site.parts("plugin", "node-a")[0]["spec"]["containers"][0]["image"]


def test_an_upgrade_restarts_no_pod_and_remembers_what_each_was_given(site, name, resource, tmp_path):
    assert install_the_release(site, tmp_path) == agent_image(site) != site.image
    site.tree("node-a").plug(stick("SN1"))
    site.tree("node-a").plug(stick("SN2", "1-2", "ttyUSB1"))
    site.create(pool(name, STICKS, onLoss=QUICK))
    wait_for_value("allocatable", lambda: site.get("Node", "node-a")["status"]["allocatable"].get(resource), "2")
    # That release schedules nothing to a node with a boot id of its own.
    site.create(deployment("app", {resource: 1}, replicas=2, nodeName="node-a"))
    holders = site.running("app", 2)
    wait_for_value("the holders", lambda: holder_uids(site, "node-a", resource), set(map(uid, holders)))
    [second] = site.devices("node-a", resource)["usb-10c4-ea60-SN2"]["holders"]
    renumbered, kept = sorted(holders, key=lambda each: uid(each) != second["uid"])

    # Only the release's state file tells that this holder has another tty than the stick now has.
    with site.without("plugin"):
        site.tree("node-a").plug(stick("SN2", "1-2", "ttyUSB2"))
        site.install()
    assert agent_image(site) == site.image
    assert "another device number" in told(site, renumbered)
    assert "the pod was given no link to it" in told(site, renumbered)
    Canary(site, name).evict_and_replace()
    assert_undisturbed(site, [kept])
    assert site.execute(kept, READ) == "3\n"
