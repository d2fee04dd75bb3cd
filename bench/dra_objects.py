"""A GPU node's objects when its pool is served through DRA."""

import msgspec

from bench import objects
from core.apis.devicepool import PoolSpec
from core.dra import names
from core.dra.attributes import attributes_of, slice_device
from core.kube.resource_api import API_VERSION, ResourceSliceSpec, SlicePool
from core.names import DRA_DRIVER
from lab.testing import workloads
from lab.testing.workloads import Manifest

_POOL, _REQUEST = objects.POOL["metadata"]["name"], "devices"


def device_class() -> Manifest:
    return _object(
        "DeviceClass", names.class_name(_POOL), {"selectors": [{"cel": {"expression": names.class_selector(_POOL)}}]}
    )


def resource_slice(node: str) -> Manifest:
    attributes = attributes_of(msgspec.convert(objects.POOL["spec"], PoolSpec))
    cards = objects.reported([])["resources"][0]["devices"]
    devices = tuple(
        slice_device(names.device_name(card["id"]), attributes, card["attributes"] | {"pool": _POOL, "id": card["id"]})
        for card in cards
    )
    spec = ResourceSliceSpec(DRA_DRIVER, SlicePool(names.slice_pool(node, objects.RESOURCE), 1, 1), node, devices)
    return _object("ResourceSlice", names.slice_name(node, objects.RESOURCE, 0), msgspec.to_builtins(spec))


def claim(name: str) -> Manifest:
    request = {"name": _REQUEST, "exactly": {"deviceClassName": names.class_name(_POOL)}}
    return _object("ResourceClaim", name, {"devices": {"requests": [request]}})


def allocated(holder: Manifest, card: int) -> Manifest:
    """The status of that pod's claim."""
    pool = names.slice_pool(holder["spec"]["nodeName"], objects.RESOURCE)
    result = {
        "request": _REQUEST,
        "driver": DRA_DRIVER,
        "pool": pool,
        "device": names.device_name(objects.card_id(card)),
    }
    consumer = {"resource": "pods", "name": holder["metadata"]["name"], "uid": holder["metadata"]["uid"]}
    return {"allocation": {"devices": {"results": [result]}}, "reservedFor": [consumer]}


def claiming_pod(name: str, scheduler: str) -> Manifest:
    """It uses the claim with its own name."""
    pod = workloads.pod(name, {}, schedulerName=scheduler, resourceClaims=[{"name": _POOL, "resourceClaimName": name}])
    pod["spec"]["containers"][0]["resources"] = {"claims": [{"name": _POOL}]}
    return pod


def _object(kind: str, name: str, spec: Manifest) -> Manifest:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
