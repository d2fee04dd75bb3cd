"""`check` on a node of the cluster. The config is read here, and narrowed by the node's labels as its agent would."""

import dataclasses

import msgspec
from msgspec.structs import replace

from cli.check.offers import Offer
from cli.check.report import Report
from cli.check.survey import Candidate, manifest
from cli.node_pod import INPUT_FILE, NodePod
from core.apis.devicepool import DevicePool
from core.catalog.pools import Catalog, Pool, for_node
from core.dra.names import digested
from core.errors import UserError
from core.kube.meta import LabelSelector, ObjectMeta
from core.kube.nodes import Node
from plugin.config import Settings
from plugin.config.generic import pool_name

_HOSTNAME = "kubernetes.io/hostname"
_LONGEST_NAME = 63


def of_node(settings: Settings, pod: NodePod) -> Report:
    node = pod.node.metadata
    if not settings.configured:
        report = _ask(pod)
        candidates = [_tied_to(pod.node, each) for each in report.candidates]
        return dataclasses.replace(report, candidates=candidates, warnings=[*settings.warnings, *report.warnings])
    pools = Catalog.of(settings.pools).pools.values()
    applying = for_node((pool for pool in pools if pool.spec.applies_to(node.labels)), node.labels)
    report = _ask(pod, applying) if applying else Report([], [], [])
    offers = {offer.resource: offer for offer in report.pools}
    elsewhere = [f"{node.name} does not match its `nodeSelector`"]
    offered = [offers.get(pool.resource) or Offer(pool.name, pool.resource, 0, [], elsewhere, []) for pool in pools]
    return Report(offered, [], [*settings.warnings, *report.warnings])


def _ask(pod: NodePod, pools: tuple[Pool, ...] = ()) -> Report:
    items = [
        manifest(DevicePool(ObjectMeta(name=pool.name), replace(pool.spec, node_selector=LabelSelector())))
        for pool in pools
    ]
    args = ["check", "--output=json", *pod.host_root_flags, *[f"--config={INPUT_FILE}"] * bool(pools)]
    printed = pod.run(args, msgspec.json.encode(items).decode())
    try:
        return msgspec.json.decode(printed, type=Report)
    except msgspec.DecodeError as error:
        raise UserError(
            f"the answer of {pod.image} cannot be read ({error}): give --image one of devwarden's"
        ) from error


def _tied_to(node: Node, candidate: Candidate) -> Candidate:
    """A pool that selects by place holds on this node alone, and is named so that another node's cannot replace it."""
    if not (candidate.local and (hostname := node.metadata.labels.get(_HOSTNAME))):
        return candidate
    name = f"{candidate.pool['metadata']['name']}-{pool_name(hostname, {})}"
    if len(name) > _LONGEST_NAME:
        # Host names tend to differ only at their ends.
        name = digested(f"{name} {hostname}", _LONGEST_NAME)
    spec = {"nodeSelector": {"matchLabels": {_HOSTNAME: hostname}}, **candidate.pool["spec"]}
    return dataclasses.replace(candidate, pool=candidate.pool | {"metadata": {"name": name}, "spec": spec}, local=False)
