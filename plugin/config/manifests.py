"""Reads DevicePool manifests, and refuses what the cluster would refuse."""

from collections.abc import Iterable

from core.apis.devicepool import DEVICE_POOLS, DevicePool, PoolSpec
from core.apis.validation import DOMAIN, problems
from core.kube.meta import ObjectMeta
from core.names import API_VERSION
from core.text.escaping import printable
from core.yamlfile import Decoder, Value, refuse

_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")


def pools_of(manifests: Iterable[Value], warnings: list[str]) -> list[DevicePool]:
    decoder = Decoder(warnings=warnings)
    pools: dict[str, DevicePool] = {}
    for manifest in manifests:
        kind = manifest.at("kind")
        if kind.text.lower() != DEVICE_POOLS.name.lower():
            if manifest.at("apiVersion").text == API_VERSION and manifest.at("spec", "groups").items:
                raise kind.mistake(f"'{printable(kind.text, 60)}' is not a kind of pool: write `kind: DevicePool`")
            decoder.warn(kind, _why_skipped(manifest))
            continue
        pool = _pool(manifest, decoder)
        if pool.metadata.name in pools:
            raise manifest.at("metadata", "name").mistake(f"two pools are named {pool.metadata.name}: rename one")
        pools[pool.metadata.name] = pool
    return list(pools.values())


def _pool(manifest: Value, decoder: Decoder) -> DevicePool:
    decoder.check_keys(manifest, _KEYS, "a DevicePool")
    if manifest.at("apiVersion").text.lower() != API_VERSION:
        raise manifest.at("apiVersion").mistake(f"a DevicePool needs `apiVersion: {API_VERSION}`")
    name = decoder.decode(manifest.at("metadata", "name"), str, "`name`")
    if not name:
        raise manifest.at("metadata", "name").mistake("the pool has no name: add `metadata: {name: ...}`")
    if not DOMAIN.fullmatch(name):
        rule = "write a `metadata.name` of lower-case letters, digits, '-' and '.'; `spec.resource` may have others"
        raise manifest.at("metadata", "name").mistake(f"'{printable(name, 60)}' is not a pool's name: {rule}")
    pool = DevicePool(ObjectMeta(name=name), decoder.decode(manifest.at("spec"), PoolSpec, "`spec`"))
    refuse(problems(pool), manifest)
    return pool


def _why_skipped(manifest: Value) -> str:
    kind = manifest.at("kind").text
    skipped = f"skipped {printable(kind, 60)} {printable(manifest.at('metadata', 'name').text, 60)}".rstrip()
    if kind in ("DaemonSet", "ConfigMap", "HelmRelease", "HelmChart", "Application"):
        return f"{skipped}: if it is generic-device-plugin's, `devwarden migrate` turns it into DevicePools"
    return f"{skipped}: it is not a DevicePool"
