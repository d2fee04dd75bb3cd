"""Reads a running generic-device-plugin from the cluster. It writes nothing, and reads no Secret."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from cli.migrate.generic.workloads import PROJECT, plugin_containers
from core.kube.client import Api
from core.kube.errors import ApiError
from core.yamlfile import Value, value_of


def installed(api: Api) -> list[Value]:
    """Its DaemonSets and Deployments, their ConfigMaps, and the Nodes, whose capacity shows the domain."""
    documents = _workloads(api, "DaemonSet")
    with suppress(ApiError):  # It is rarely one, and the right to list DaemonSets is enough.
        documents += _workloads(api, "Deployment")
    if not documents:
        return []
    used = {
        (workload.at("metadata", "namespace").text, name)
        for workload in documents
        for name in _config_map_names(workload.at("spec"))
    }
    for namespace, name in sorted(used):
        try:
            documents.append(
                _document("ConfigMap", api.request("GET", f"/api/v1/namespaces/{namespace}/configmaps/{name}"))
            )
        except ApiError as error:
            if error.code != 404:
                raise
    # Without the Nodes, the domain is asked for if it is needed.
    with suppress(ApiError):
        for raw in _items(api, "/api/v1/nodes"):
            capacity = msgspec.json.decode(raw).get("status", {}).get("capacity")
            documents.append(value_of({"kind": "Node", "status": {"capacity": capacity}}, "a Node"))
    return documents


def _workloads(api: Api, kind: str) -> list[Value]:
    found = (_document(kind, raw) for raw in _items(api, f"/apis/apps/v1/{kind.lower()}s") if PROJECT.encode() in raw)
    return list(filter(plugin_containers, found))


def _items(api: Api, path: str) -> Iterator[bytes]:
    return (bytes(item) for page in api.pages(path, {}) for item in page.items or ())


def _document(kind: str, raw: bytes) -> Value:
    """The items of a list come without their kind."""
    data = msgspec.json.decode(raw)
    return value_of({**data, "kind": kind}, f"{kind} {data['metadata']['namespace']}/{data['metadata']['name']}")


def _config_map_names(value: Value) -> Iterator[str]:
    for key in ("configMap", "configMapRef", "configMapKeyRef"):
        if name := value.at(key, "name").text:
            yield name
    for child in (*value.items, *value.entries.values()):
        yield from _config_map_names(child)
