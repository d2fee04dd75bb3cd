"""`devwarden usage` against a real Prometheus that scrapes the agents."""

import json
import subprocess
import time
from contextlib import contextmanager

import pytest
import yaml

from core.names import NAMESPACE
from fakedev.gpu import Card
from lab.downloads import debian
from lab.testing.workloads import pod, pool
from lab.waiting import wait_for

pytestmark = pytest.mark.extended

SCRAPE_SECONDS = 2
URL = "http://127.0.0.1:9090"


@contextmanager
def prometheus(site, folder):
    """It finds the agents as a PodMonitor would, so a new pod is a new series."""
    with site.cluster.outside_network():
        program = debian.unpacked("prometheus") / "usr/bin/prometheus"
    targets = folder / "targets.json"

    def discover():
        found = [(each["status"]["podIP"], each["metadata"]["name"]) for each in site.parts("plugin")]
        targets.write_text(json.dumps([{"targets": [f"{ip}:8080"], "labels": {"pod": name}} for ip, name in found]))

    discover()
    job = {
        "job_name": "devwarden",
        "scrape_interval": f"{SCRAPE_SECONDS}s",
        "file_sd_configs": [{"files": [str(targets)]}],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    flags = (
        f"--config.file={folder}/config.yaml",
        f"--storage.tsdb.path={folder}/data",
        "--web.listen-address=127.0.0.1:9090",
    )
    with subprocess.Popen([program, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            yield discover
        finally:
            process.terminate()


def usage(site, name):
    result = site.devwarden(
        "usage", f"--prometheus={URL}", "--since=10m", "--by=pool", "--by=device", "-ojson", check=False
    )
    rows = json.loads(result.stdout or "{}").get("usage", [])
    return {row["device"]: row["deviceSeconds"] for row in rows if row["pool"] == name}


def lifetime(site, name):
    """From the kubelet's admission until the container ended, each in whole seconds."""
    status = site.get("Pod", name)["status"]
    times = status["startTime"], status["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
    start, end = (time.mktime(time.strptime(each, "%Y-%m-%dT%H:%M:%SZ")) for each in times)
    return end - start


def test_usage_is_right_across_a_failover_and_a_new_agent(site, name, resource, tmp_path):
    for index in range(2):
        site.tree("node-a").plug(Card(index))
    site.create(pool(name, {"gpu": [{}]}))
    site.wait_for_pool(name, free=2)
    lives = {"short": 12, "long": 50}
    with prometheus(site, tmp_path) as discover:
        site.create(
            *(
                pod(app, {resource: 1}, f"sleep {seconds}; exit", restartPolicy="Never")
                for app, seconds in lives.items()
            )
        )
        site.wait_for_pool(name, used=2)
        held = wait_for("both holders", lambda: found if len(found := holders(site, resource)) == 2 else None)
        leader = site.get("Lease", "devwarden-controller", NAMESPACE)["spec"]["holderIdentity"]
        site.replace("controller")
        wait_for("the short pod's end", lambda: "short" not in holders(site, resource))
        site.replace("plugin", "node-a")
        discover()
        wait_for("the long pod's end", lambda: site.get("Pod", "long")["status"]["phase"] == "Succeeded", 90)
        time.sleep(3 * SCRAPE_SECONDS)  # The scenario, not a wait: a counter that ran on would show.
        counted = usage(site, name)
    assert site.get("Lease", "devwarden-controller", NAMESPACE)["spec"]["holderIdentity"] != leader
    print({app: (lifetime(site, app), counted[held[app]]) for app in lives})
    for app in lives:
        assert counted[held[app]] == pytest.approx(lifetime(site, app), abs=2 * SCRAPE_SECONDS)
    [agent] = site.parts("plugin", "node-a")
    lines = [json.loads(line) for line in site.logs(agent).splitlines()]
    told = [
        (line["message"], line["namespace"], line["pod"], line["device"])
        for line in lines
        if line.get("pool") == name and "pod" in line
    ]
    assert told == [("released", "default", "long", held["long"])]


def holders(site, resource):
    return {
        each["name"]: id
        for id, device in site.devices("node-a", resource).items()
        for each in device.get("holders", ())
    }
