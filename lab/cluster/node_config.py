"""What a node runs with, whether it is a set of namespaces or the guest. Kubelet timings are all stock."""

import json
from collections.abc import Mapping
from pathlib import Path

import yaml

from core.dra.names import CDI_LABEL
from lab.cluster import addresses
from lab.images.archives import BUSYBOX
from lab.paths import STATE


def write(name: str, prefix: Path) -> None:
    """Writes the node's configuration files into its folder. `prefix` is where Kubernetes is installed."""
    folder = STATE / name
    (folder / "cni").mkdir(parents=True, exist_ok=True)
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "isDefaultGateway": True,
        "hairpinMode": True,
        # Leases go with /run at a reboot, as the pods that held them do.
        "ipam": {"type": "host-local", "subnet": addresses.POD_SUBNETS[name], "dataDir": "/run/cni-leases"},
    }
    (folder / "cni/lab.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [bridge]}))
    write_containerd(name, prefix)
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "mode": "nftables",
        # Replies must come back through this node, also those from its own bridge or to other machines.
        "nftables": {"masqueradeAll": True},
        "clientConnection": {"kubeconfig": str(STATE / "admin.conf")},
        "clusterCIDR": addresses.PODS,
        # Zero leaves these sysctls alone; the first is machine-wide.
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
        "oomScoreAdj": 0,
    }
    (folder / "kube-proxy.yaml").write_text(yaml.safe_dump(proxy))


def write_containerd(name: str, prefix: Path, *, cdi: bool = True, nri: bool = True) -> None:
    folder = STATE / name
    (folder / "containerd.toml").write_text(f"""\
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/run/opt"
[plugins."io.containerd.nri.v1.nri"]
  disable = {json.dumps(not nri)}
  # It would otherwise start the plugins that this machine has in /opt.
  plugin_path = "/run/nri-plugins"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{BUSYBOX}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  enable_cdi = {json.dumps(cdi)}
  # Not /etc/cdi, which the nodes share with this machine.
  cdi_spec_dirs = ["/var/run/cdi"]
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "{prefix}/lib/cni"
  conf_dir = "{folder}/cni"
""")


def write_kubelet(name: str, overrides: Mapping[str, object]) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(STATE / "ca.crt")}},
        # Left to make its own, a kubelet generates RSA keys, which takes 15 s under emulation.
        "tlsCertFile": f"{STATE / name}.crt",
        "tlsPrivateKeyFile": f"{STATE / name}.key",
        "cgroupDriver": "cgroupfs",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "failSwapOn": False,
        # Without CAP_SYS_RESOURCE, the OOM score cannot be lowered nor the file limit raised.
        "oomScoreAdj": 0,
        "maxOpenFiles": 20000,
        "resolvConf": "",
        "evictionHard": {"memory.available": "1Mi"},
        # A collected image could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "volumePluginDir": "/run/volume-plugins",
        "makeIPTablesUtilChains": False,
        **overrides,
    }
    (STATE / name / "kubelet.yaml").write_text(yaml.safe_dump(config))


def containerd_command(name: str) -> list[str]:
    return ["containerd", f"--config={STATE / name}/containerd.toml"]


def kubelet_command(name: str) -> list[str]:
    files = [f"--config={STATE / name}/kubelet.yaml", f"--kubeconfig={STATE / name}.conf"]
    # The administrator's word that the runtime has CDI, for an agent that may not ask it.
    return ["kubelet", *files, f"--node-labels={CDI_LABEL}=true", f"--node-ip={addresses.NODES[name]}", "-v=2"]


def network_commands(name: str) -> list[str]:
    """Shell commands that put a node with an eth0 on the cluster's network."""
    others = [other for other in addresses.NODES if other != name]
    return [
        f"echo {name} >/proc/sys/kernel/hostname",
        "echo 1 >/proc/sys/net/ipv4/ip_forward",
        "ip link set lo up",
        f"ip address add {addresses.NODES[name]}/24 dev eth0",
        "ip link set eth0 up",
        f"ip route add default via {addresses.CONTROL_PLANE}",
        *(f"ip route add {addresses.POD_SUBNETS[other]} via {addresses.NODES[other]}" for other in others),
    ]
