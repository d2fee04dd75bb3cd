"""DRA pools on the lab, and pods that bring their own claims. The lab's nodes are labelled as having CDI."""

import json
from contextlib import suppress

from core.dra.names import class_name
from core.kube.errors import ApiError
from core.kube.resource_api import API_VERSION, RESOURCE_SLICES
from core.names import DRA_DRIVER
from lab.testing import workloads
from lab.testing.client import Client
from lab.testing.workloads import Manifest
from lab.waiting import wait_for, wait_for_value


def slices(client: Client, node: str) -> list[Manifest]:
    fields = f"spec.nodeName={node},spec.driver={DRA_DRIVER}"
    return list(json.loads(client.api.request("GET", RESOURCE_SLICES.path(), query={"fieldSelector": fields}))["items"])


def published(client: Client, node: str, pool: str) -> list[Manifest]:
    """The attributes and capacities of each share that the node offers of a pool, in the scheduler's order."""
    devices = (device for each in slices(client, node) for device in each["spec"].get("devices") or ())
    typed = (device["attributes"] | device.get("capacity", {}) for device in devices)
    plain = ({name: next(iter(value.values())) for name, value in each.items()} for each in typed)
    return [each for each in plain if each["pool"] == pool]


def wait_for_shares(client: Client, node: str, pool: str, count: int) -> None:
    wait_for_value(f"the shares of {pool} in {node}'s slices", lambda: len(published(client, node, pool)), count)


def wait_for_rewriting(client: Client, resource: str) -> None:
    """Waits until the webhook turns a limit on this resource into a claim."""
    probe = workloads.pod("probe", {resource: 1})

    def is_rewritten() -> bool:
        with suppress(ApiError):  # It refuses a cluster's first DRA pods until it has read the DeviceClasses.
            return "resourceClaims" in client.create(probe, dry_run=True)["spec"]
        return False

    wait_for(f"the webhook to claim {resource}", is_rewritten)


def claim_template(name: str, pool: str, count: int = 1, selector: str = "") -> Manifest:
    selectors = [{"cel": {"expression": selector}}] if selector else []
    exactly = {"deviceClassName": class_name(pool), "count": count, "selectors": selectors}
    spec = {"spec": {"devices": {"requests": [{"name": "devices", "exactly": exactly}]}}}
    return {"apiVersion": API_VERSION, "kind": "ResourceClaimTemplate", "metadata": {"name": name}, "spec": spec}


def claiming(pod: Manifest, template: str) -> Manifest:
    """The pod, with a claim from this template for its first container."""
    pod["spec"]["resourceClaims"] = [{"name": "own", "resourceClaimTemplateName": template}]
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "own"}]
    return pod
