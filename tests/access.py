"""The ways in which a manifest can ask for a pool's devices."""

from core.kube.resource_api import API_VERSION
from lab.testing import workloads


def cron_job(name, limits):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": workloads.job(name, limits, "true")["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def claim(request, kind="ResourceClaim"):
    spec = {"devices": {"requests": [{"name": "one", **request}]}}
    spec = spec if kind == "ResourceClaim" else {"spec": spec}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "claim"}, "spec": spec}


def _in_init_container(limits, **fields):
    pod = workloads.pod("app", {})
    pod["spec"]["initContainers"] = [
        workloads.pod("app", limits)["spec"]["containers"][0] | {"name": "first", **fields}
    ]
    return pod


def _one(pool):
    return {f"devwarden.io/{pool}": 1}


def _of_class(pool):
    return {"deviceClassName": f"{pool}.devwarden.io"}


# Each takes a device plugin pool, its alias and a DRA pool, and gives the pool that it asks for and the manifest.
WAYS = {
    "pod": lambda pool, _, __: (pool, workloads.pod("app", _one(pool))),
    "alias": lambda pool, alias, _: (pool, workloads.pod("app", {alias: 1})),
    "init container": lambda pool, _, __: (pool, _in_init_container(_one(pool))),
    "sidecar": lambda pool, _, __: (pool, _in_init_container(_one(pool), restartPolicy="Always")),
    "nodeName": lambda pool, _, __: (pool, workloads.pod("app", _one(pool), nodeName="node-a")),
    "Deployment": lambda pool, _, __: (pool, workloads.deployment("app", _one(pool))),
    "Deployment with an alias": lambda pool, alias, _: (pool, workloads.deployment("app", {alias: 1})),
    "StatefulSet": lambda pool, _, __: (pool, workloads.stateful_set("app", _one(pool))),
    "Job": lambda pool, _, __: (pool, workloads.job("app", _one(pool), "true")),
    "CronJob": lambda pool, _, __: (pool, cron_job("app", _one(pool))),
    "pod of a DRA pool": lambda _, __, pool: (pool, workloads.pod("app", _one(pool))),
    "Deployment of a DRA pool": lambda _, __, pool: (pool, workloads.deployment("app", _one(pool))),
    "claim": lambda _, __, pool: (pool, claim({"exactly": _of_class(pool)})),
    "claim's alternative": lambda _, __, pool: (pool, claim({"firstAvailable": [{"name": "a", **_of_class(pool)}]})),
    "claim template": lambda _, __, pool: (pool, claim({"exactly": _of_class(pool)}, "ResourceClaimTemplate")),
}
