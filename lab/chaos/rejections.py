"""Sorts the pods that a kubelet rejected by their API, and by what the run was doing between binding and rejection."""

from collections import Counter

from lab.chaos.cast import OUTAGES, POOL_OF, REBOOT, SWITCH
from lab.chaos.history import History, Injection, Rejection

REBOOTED = "reboot"
# A binding's time is cut to the second, and news of a change takes a moment to reach the extender.
_LAG_SECONDS = 1.0
# Until an agent that was cut off, killed or left by its kubelet serves and reports again.
_RETURN_SECONDS = 10.0
# In the order of blame. Those that are true happen to one node.
_FAULTS = {
    "restart a kubelet": True,
    "kill an agent": True,
    "use up descriptors": True,
    SWITCH: False,
    "edit the pools": False,
    "deny reads": True,
    "block reads": True,
    **dict.fromkeys((*OUTAGES, "replace the restarted pods"), False),
}


def disturbs(injection: Injection, node: str) -> bool:
    """Whether a fault can keep a node's agent or kubelet from its work."""
    local = (_FAULTS | {REBOOT: True}).get(injection.fault)
    return local is not None and (injection.node == node or not local)


def api_of(history: History, uid: str) -> str:
    """A pod that no watch has shown was soon cleared away, which happens only over an extended resource."""
    return binding.api if (binding := history.bindings.get(uid)) else "DevicePlugin"


def cause_of(history: History, uid: str) -> str:
    """Only a reboot excuses a rejection, and only that of a pod which was bound before the kubelet was back."""
    rejection, binding = history.rejections[uid], history.bindings.get(uid)
    bound = binding.at if binding else rejection.at

    def met(fault: str, local: bool, lasting: float) -> bool:
        injections = (each for each in history.injections if each.fault == fault)
        here = (each for each in injections if each.node == rejection.node or not local)
        return any(each.start < rejection.at and bound < each.end + lasting for each in here)

    if met(REBOOT, True, _LAG_SECONDS):
        return REBOOTED
    if uid in history.grants and met("restart a kubelet", True, 0):
        return "admitted once, and rejected when its kubelet restarted"
    if binding and not binding.checked:
        return "created while the webhook was down"
    for stay in history.stays:
        is_its_own = binding and binding.resource == POOL_OF[stay.serial].resource and stay.place.node == rejection.node
        if is_its_own and stay.end and bound - _LAG_SECONDS < stay.end < rejection.at:
            return "a stick was pulled out"
    return next((fault for fault, local in _FAULTS.items() if met(fault, local, _RETURN_SECONDS)), "unexplained")


def counts(history: History) -> Counter[tuple[str, str]]:
    """By API and cause."""
    return Counter((api_of(history, uid), cause_of(history, uid)) for uid in list(history.rejections))


def avoidable(history: History) -> list[Rejection]:
    return [each for uid, each in list(history.rejections.items()) if cause_of(history, uid) != REBOOTED]


def pods_without_claims(history: History) -> int:
    """That were bound, with or without a device. The limit on rejections is a share of these."""
    return sum(api_of(history, uid) != "DRA" for uid in {*history.bindings, *history.rejections})
