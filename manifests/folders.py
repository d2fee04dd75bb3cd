"""The folders that the agent mounts from its node, and where distributions keep them."""

from dataclasses import dataclass
from posixpath import join, normpath

HOST_STATE_FLAG = "--host-state-dir"
"""Tells the agent where the node has its `state` volume."""


@dataclass(frozen=True)
class Folders:
    """The chart's `hostPaths`, and the `--*-dir` options of `devwarden manifests`."""

    kubelet: str = "/var/lib/kubelet"
    device_plugins: str = "/var/lib/kubelet/device-plugins"
    runtime: str = "/run/containerd"
    state: str = "/var/lib/devwarden"

    def by_volume(self) -> dict[str, str]:
        return {
            "pod-resources": normpath(join(self.kubelet, "pod-resources")),
            "plugins-registry": normpath(join(self.kubelet, "plugins_registry")),
            "device-plugins": self.device_plugins,
            "runtime": self.runtime,
            "state": self.state,
        }


K3S = Folders(runtime="/run/k3s/containerd")
K0S = Folders(kubelet="/var/lib/k0s/kubelet", runtime="/run/k0s")
MICROK8S = Folders(kubelet="/var/snap/microk8s/common/var/lib/kubelet", runtime="/var/snap/microk8s/common/run")
CRI_O = Folders(runtime="/run/crio")
