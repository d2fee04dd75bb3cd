"""The demo's first part: a pod finds its USB stick, and follows it to another node."""

import json

from core.names import DEVICES_ANNOTATION, REFUSAL_PREFIX, SCHEDULER
from core.yamlfile import dump
from fakedev.usb import UsbDevice
from lab.demo.environment import Environment
from lab.demo.transcript import Transcript
from lab.testing.client import is_running
from lab.testing.workloads import Manifest, pool

POOL, APP = "zigbee", "zigbee2mqtt"
RESOURCE, _ALIAS = "devwarden.io/zigbee", "squat.ai/zigbee"
_DEVICE = "usb-10c4-ea60-SN0042"
SCRIPT = (
    'echo "read $(head -c 16 /dev/zigbee | wc -c) bytes from /dev/zigbee, which is $DEVWARDEN_DEVWARDEN_IO_ZIGBEE_IDS"'
)


def stick(port: str, tty: str) -> UsbDevice:
    return UsbDevice(port, "10c4", "ea60", "SN0042", tty=tty)


def demonstrate(environment: Environment, transcript: Transcript) -> Manifest:
    """Returns the pod, which is then on the second node."""
    first, second = environment.nodes
    _offer(environment, transcript, first, stick("1-2", "ttyUSB0"))
    holder = _ask(environment, transcript, first)

    transcript.section(f"The stick moves from {first} to {second}, and its pod follows")
    transcript.tell("Nobody touches the cluster. Over there it is in another port, and is called ttyUSB3.")
    environment.unplug(first, stick("1-2", "ttyUSB0"))
    environment.plug(second, stick("2-1", "ttyUSB3"))
    return follows(environment, transcript, holder, second)


def follows(environment: Environment, transcript: Transcript, holder: Manifest, node: str) -> Manifest:
    transcript.show(
        transcript.check("the holder is evicted", lambda: "\n".join(environment.client.events(holder, "DeviceLost")))
    )
    pod = runs(environment, transcript, node)
    transcript.show(environment.client.devwarden("devices").stdout)
    return pod


def _offer(environment: Environment, transcript: Transcript, node: str, device: UsbDevice) -> None:
    client = environment.client
    transcript.section(f"A Zigbee stick appears on {node}")
    selector = {"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/zigbee"}
    manifest = pool(POOL, {"usb": [selector]}, aliases=[_ALIAS])
    client.create(manifest)
    transcript.show(dump([manifest]))
    environment.plug(node, device)
    transcript.check(f"the agent reports {_DEVICE}", lambda: _DEVICE in client.devices(node, RESOURCE))
    transcript.check("the pool has one free", lambda: client.get("DevicePool", POOL).get("status", {}).get("free") == 1)
    transcript.show(client.plane.kubectl("get", "devicepools").stdout)


def _ask(environment: Environment, transcript: Transcript, node: str) -> Manifest:
    client = environment.client
    transcript.section(f"A Deployment asks for it by its old name, {_ALIAS}")
    client.create(environment.deployment(APP, {_ALIAS: 1}, SCRIPT))

    def rewritten() -> list[Manifest]:
        return [pod for pod in client.pods(APP) if RESOURCE in pod["spec"]["containers"][0]["resources"]["limits"]]

    [pod] = transcript.check(f"the webhook rewrites the request to {RESOURCE}", rewritten)
    transcript.check(
        "and routes the pod to the scheduler with the extender", lambda: pod["spec"]["schedulerName"] == SCHEDULER
    )

    def ask_the_extender() -> Manifest | None:
        """`node` may be full by now, with this very pod."""
        reply = environment.filter({"Pod": pod, "NodeNames": list(environment.nodes)})
        return reply if set(reply.get("FailedAndUnresolvableNodes") or ()) == set(environment.nodes) - {node} else None

    reply = transcript.check(f"the extender rules out every node but {node}", ask_the_extender)
    for refused, reason in reply["FailedAndUnresolvableNodes"].items():
        transcript.show(f"{refused}: {reason.removeprefix(REFUSAL_PREFIX)}")
    return runs(environment, transcript, node)


def runs(environment: Environment, transcript: Transcript, node: str) -> Manifest:
    client = environment.client

    def running() -> list[Manifest]:
        return [pod for pod in client.pods(APP) if is_running(pod) and pod["spec"]["nodeName"] == node]

    def annotated() -> bool:
        annotation = running()[0]["metadata"].get("annotations", {}).get(DEVICES_ANNOTATION, "{}")
        return bool(json.loads(annotation) == {"main": {RESOURCE: [_DEVICE]}})

    [pod] = transcript.check(f"a pod runs on {node}", running)
    transcript.check(f"the agent has given {_DEVICE} to it", annotated)
    expected = f"read 16 bytes from /dev/zigbee, which is {_DEVICE}"
    transcript.check(f"the container says: {expected}", lambda: expected in environment.output(pod))
    return pod
