"""ResourceQuotas, which count a claim's devices by their DeviceClass and not by resource."""

from core.kube.meta import Kind, Object, Struct


class _Amounts(Struct, frozen=True):
    hard: dict[str, str] = {}
    used: dict[str, str] = {}


class Quota(Object, frozen=True):
    spec: _Amounts = _Amounts()
    status: _Amounts = _Amounts()


QUOTAS = Kind("v1", "ResourceQuota", "resourcequotas", Quota)


def class_quota(device_class: str) -> str:
    return f"{device_class}.deviceclass.resource.k8s.io/devices"
