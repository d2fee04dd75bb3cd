"""The extender's application, on caches that a test fills."""

from types import SimpleNamespace

import msgspec

from core.apis.devicepool import DEVICE_POOLS
from core.catalog.pools import Catalog
from core.kube.cache import Caches
from extender.index import Index, Report
from extender.main import application
from tests import builders
from tests.builders import container


class Extender:
    def __init__(self, *pools):
        pools = (builders.pool("zigbee"), builders.pool("tun", placement="Pack"), *pools)
        current, device_pools = Catalog({pool.resource: pool for pool in pools}), Caches().watch(DEVICE_POOLS)
        self.catalog = catalog = SimpleNamespace(current=current, device_pools=device_pools)
        self.index, self.fresh = Index(Caches()), True
        self.client = application(catalog, self.index, lambda: self.fresh).test_client()

    def add(self, name, *resources, allocatable=None, boot_id=builders.BOOT_ID):
        allocatable = allocatable or {each["resource"]: each["healthy"] for each in resources}
        self.index.nodes.put(name, builders.node(name, allocatable))
        self.index.agents.put(f"default/{name}", builders.pod(name, node=name))
        report = msgspec.json.encode(builders.report(name, *resources, boot_id=boot_id))
        self.index.reports.put(name, msgspec.json.decode(report, type=Report))

    def call(self, verb, limits, uid="", nominated="", scheduler="devwarden", **arguments):
        spec = {"containers": [container(limits)], "schedulerName": scheduler}
        pod = {"metadata": {"uid": uid}, "spec": spec, "status": {"nominatedNodeName": nominated}}
        return self.client.post(f"/{verb}", json={"Pod": pod, **arguments})

    def filter(self, limits, *names, **pod):
        return self.call("filter", limits, Nodes=None, NodeNames=names, **pod).json

    def scores(self, limits, *names):
        reply = self.call("prioritize", limits, Nodes=None, NodeNames=names).json
        named = {each["Host"]: each["Score"] for each in reply}
        assert named.keys() <= set(names)
        return [named.get(name, 0) for name in names]
