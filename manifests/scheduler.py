"""The configuration that makes a cluster's own kube-scheduler call the extender."""

from base64 import b64encode

import yaml

from core.kube.meta import Kind, Object, Struct
from core.names import MANAGED_RESOURCE, NAMESPACE
from manifests.render import Manifest, assemble, find


class _ServiceSpec(Struct, frozen=True, rename={"cluster_ip": "clusterIP"}):
    cluster_ip: str = ""


class _Service(Object, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()


SERVICES = Kind("v1", "Service", "services", _Service)


def own_scheduler_config(cluster_ip: str, ca_bundle: bytes) -> Manifest:
    """The bundled scheduler's entry, over TLS and for device pods only."""
    bundled = yaml.safe_load(find(assemble(), "ConfigMap", "devwarden-scheduler")["data"]["config.yaml"])
    extender = bundled["extenders"][0] | {
        # By address, because a scheduler on the host's network has no cluster DNS.
        "urlPrefix": f"https://[{cluster_ip}]" if ":" in cluster_ip else f"https://{cluster_ip}",
        "enableHTTPS": True,
        "tlsConfig": {"serverName": f"devwarden-extender.{NAMESPACE}.svc", "caData": b64encode(ca_bundle).decode()},
        # The cluster's scheduler must not depend on a Service that may have been removed.
        "ignorable": True,
        "managedResources": [{"name": MANAGED_RESOURCE}],
    }
    shared = {field: bundled[field] for field in ("apiVersion", "kind", "percentageOfNodesToScore")}
    return shared | {"extenders": [extender]}
