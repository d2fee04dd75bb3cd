"""The faults. Any two may overlap. Each undoes itself before it returns, or else at the end of the next lull."""

from collections.abc import Callable
from functools import partial

from lab.chaos import device_faults, outages
from lab.chaos.cast import REBOOT, SWITCH
from lab.chaos.plan import Fault
from lab.chaos.target import Target

FAULTS: dict[str, Callable[[Target, Fault], None]] = {
    "kill an agent": partial(outages.kill, "plugin"),
    "kill the controllers": partial(outages.kill, "controller"),
    "kill the webhook": partial(outages.kill, "webhook"),
    "kill the extender": partial(outages.kill, "extender"),
    "kill the scheduler": partial(outages.kill, "kube-scheduler"),
    "pause the leader": outages.pause_leader,
    "restart a kubelet": outages.restart_kubelet,
    REBOOT: outages.reboot,
    "restart the API server": partial(outages.restart, "kube-apiserver"),
    "restart etcd": partial(outages.restart, "etcd"),
    "expire the watches": outages.expire_watches,
    "cut a node off": outages.cut_off,
    "fail a probe": device_faults.fail_probe,
    "fail under a budget": device_faults.fail_guarded_probe,
    "quarantine a stick": device_faults.quarantine,
    "drain a stick": device_faults.drain,
    "deny reads": device_faults.deny_reads,
    "block reads": device_faults.block_reads,
    "use up descriptors": device_faults.exhaust_descriptors,
    "edit the pools": device_faults.edit_pools,
    SWITCH: device_faults.switch_api,
}
