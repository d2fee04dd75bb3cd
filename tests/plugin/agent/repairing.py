"""A node on which a test plays the kubelet and the runtime, around the agent's own allocator, verdict and links."""

import os
from dataclasses import replace

import msgspec

from core.kube.nodes import Node
from core.kube.pods import Pod
from core.text.timestamps import timestamp
from fakedev import Tree
from plugin.agent.allocator import Allocator
from plugin.agent.repairs import Repairs
from plugin.evaluation.evaluate import evaluate
from plugin.evaluation.memory import Memory
from plugin.host.hardware import Host
from plugin.model.desired_state import ClusterView
from plugin.model.holdings import Holding
from tests import builders
from tests.plugin.evaluation.world import RESOURCE
from tests.plugin.snapshots import scan

STICKS = {"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/stick"}]}
EPOCH = 1_700_000_000


class RepairingNode:
    def __init__(self, folder):
        self.tree, self.state = Tree.create(folder / "host"), folder / "state"
        self.now, self.runtime, self.may_stop = 1000.0, "containerd://2.1.4", False
        self.pods, self.holdings, self.answers, self.in_touch = {}, {}, {}, True
        self.kubelet_is_up = True
        self.configure(STICKS)
        self.start_agent(Memory())

    def configure(self, *groups, **spec):
        self.pools = [builders.pool(groups=list(groups), **spec)]

    def start_agent(self, memory):
        self.allocator = Allocator(memory, self._new_host, lambda: None)
        folders = {"state_dir": self.state, "host_state_dir": self.state}
        self.repairs = Repairs(self.allocator, self._new_host, lambda: None, **folders, host_root="/", may_stop=False)

    def look(self, after=0):
        self.now += after
        node = msgspec.convert({"status": {"nodeInfo": {"containerRuntimeVersion": self.runtime}}}, Node)
        pods = {f"default/{name}": msgspec.convert(pod, Pod) for name, pod in self.pods.items()}
        certain = self.in_touch and self.kubelet_is_up
        snapshot = scan(self.tree.root, self.pools, self.now, holdings=list(self.holdings.values()), certain=certain)
        cluster = ClusterView(node=node, pods=pods, fresh=self.in_touch)
        snapshot = replace(snapshot, time=self._time, cluster=cluster, may_stop=self.may_stop)
        self.verdict = evaluate(self.allocator.begin_evaluation(), snapshot)
        self.allocator.finish_evaluation(snapshot, self.verdict)
        self.repairs.update_links(snapshot)
        return self

    def admit(self, name, share, api="DevicePlugin", metadata=(), **spec):
        self.look()
        if api == "DRA":
            self.allocator.grant(RESOURCE, [share], api)
        else:
            self.answers[name] = self.repairs.allocate(RESOURCE, [share])
        claim = f"claim-{name}" if api == "DRA" else ""
        self.holdings[name] = Holding(RESOURCE, share, "default", name, "main", f"uid-{name}", claim=claim)
        self.pods[name] = {
            "metadata": {"namespace": "default", "name": name, "uid": f"uid-{name}", **dict(metadata)},
            "spec": {"containers": [{"name": "main"}], **spec},
            "status": {"containerStatuses": [{"name": "main", "restartCount": -1}]},
        }
        return self.start(name).look(after=5)

    def join(self, name, holder):
        """Binds a pod that shares the holder's claim. Its container has yet to be created."""
        self.holdings[name] = msgspec.structs.replace(self.holdings[holder], name=name, uid=f"uid-{name}")
        self.pods[name] = {
            "metadata": {"namespace": "default", "name": name, "uid": f"uid-{name}"},
            "spec": {"containers": [{"name": "main"}]},
            "status": {"startTime": self._time, "containerStatuses": [{"name": "main", "restartCount": -1}]},
        }
        return self.look()

    def leave(self, name):
        del self.pods[name], self.holdings[name]
        return self.look()

    def start(self, name):
        [status] = self.pods[name]["status"]["containerStatuses"]
        status["restartCount"] += 1
        status["containerID"] = f"containerd://{name}-{status['restartCount']}"
        status["lastState"], status["state"] = status.get("state", {}), {"running": {"startedAt": self._time}}
        return self.look()

    def exit(self, name):
        [status] = self.pods[name]["status"]["containerStatuses"]
        status["state"] = {"terminated": {"exitCode": 1, "finishedAt": self._time, **status["state"]["running"]}}
        return self.look()

    def files(self, name):
        """By path in the container, the host's file that a container gets if it is created now. Empty if it fails."""
        if name not in self.answers:
            handout = self.allocator.handout(RESOURCE, self.holdings[name].share)
            return {file.container: file.host for file in handout.files} if handout else {}
        paths = {file.container: file.host for file in self.answers[name].files}
        links = {key: path for key, path in paths.items() if path.startswith(str(self.state))}
        return (
            paths | {key: os.readlink(path) for key, path in links.items()}
            if all(map(os.path.islink, links.values()))
            else {}
        )

    def obstacle(self, name):
        return self.repairs.gate.obstacle(RESOURCE, [self.holdings[name].share])

    def holder(self, name):
        devices = self.verdict.reports[RESOURCE].devices
        return next(holder for device in devices for holder in device.holders if holder.name == name)

    @property
    def _time(self):
        return timestamp(EPOCH + self.now)

    def _new_host(self):
        return Host(self.tree.root)
