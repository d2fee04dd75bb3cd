"""Which of a pod's volumes tie its replacement to the node."""

from typing import Any

from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object, Struct, object_key
from core.kube.pods import Pod


class _ClaimSpec(Struct, frozen=True):
    volume_name: str = ""


class _Claim(Object, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()


class _Terms(Struct, frozen=True):
    node_selector_terms: tuple[dict[str, Any], ...] = ()


class _Affinity(Struct, frozen=True):
    required: _Terms = _Terms()


class _VolumeSpec(Struct, frozen=True):
    node_affinity: _Affinity = _Affinity()


class _Volume(Object, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()


_CLAIMS = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", _Claim)
_VOLUMES = Kind("v1", "PersistentVolume", "persistentvolumes", _Volume)


def local_claims(api: Api, pod: Pod) -> list[str]:
    """The claims whose volume can be reached from this node alone. It is only advice, so an error gives none."""
    names = [volume.persistent_volume_claim.claim_name for volume in pod.spec.volumes if volume.persistent_volume_claim]
    try:
        return [name for name in names if _is_local(api, object_key(pod.metadata.namespace, name))]
    except ApiError:
        return []


def _is_local(api: Api, claim_key: str) -> bool:
    claim = api.get(_CLAIMS, claim_key)
    volume = api.get(_VOLUMES, claim.spec.volume_name) if claim and claim.spec.volume_name else None
    terms = volume.spec.node_affinity.required.node_selector_terms if volume else ()
    return len(terms) == 1 and any(
        rule.get("operator") == "In" and len(rule.get("values") or ()) == 1 and _names_a_node(rule.get("key", ""))
        for rule in (*terms[0].get("matchExpressions", ()), *terms[0].get("matchFields", ()))
    )


def _names_a_node(key: str) -> bool:
    """`kubernetes.io/hostname`, or a storage driver's own such as `topology.topolvm.io/node`; not a zone."""
    return key.lower().endswith(("hostname", "node", "nodename", "nodeid", "metadata.name"))
