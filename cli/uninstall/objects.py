"""Lists and deletes objects of kinds that the cluster may no longer have, so that every step can be run again."""

from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object, T, object_key
from manifests import component_names, render


def listed(api: Api, kind: Kind[T]) -> list[T]:
    try:
        return api.list(kind)
    except ApiError as error:
        if error.code != 404:
            raise
        return []


def delete_all(api: Api, kind: Kind[Object]) -> None:
    for each in listed(api, kind):
        api.delete(kind, each.metadata.key)


def shipped() -> list[tuple[Kind[Object], str]]:
    """The kind and key of each object of any installation, in the order in which they are created."""
    bundled = render.assemble(["routing-policy"])
    stable = [
        each | {"apiVersion": render.STABLE_POLICIES} for each in bundled if each["apiVersion"] == render.BETA_POLICIES
    ]
    manifests = (*bundled, *stable, *render.assemble(component_names()))
    return list(dict.fromkeys(map(_identity, manifests)))


def _identity(manifest: render.Manifest) -> tuple[Kind[Object], str]:
    name, metadata = manifest["kind"].lower(), manifest["metadata"]
    plural = f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"
    key = object_key(metadata.get("namespace", ""), metadata["name"])
    return Kind(manifest["apiVersion"], manifest["kind"], plural, Object), key
