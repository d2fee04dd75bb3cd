"""A node: a real kubelet, containerd and kube-proxy in namespaces and cgroups of their own.

It has its own /dev, /run, /var/lib and /var/log, and sees the rest of this machine's files. /sys is read-only.
"""

import json
import shlex
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lab import commands, namespaces
from lab.cluster import addresses, cgroups, node_config
from lab.cluster.control_plane import ControlPlane
from lab.commands import Arg, LabError, Result
from lab.downloads import programs
from lab.images.archives import Image
from lab.waiting import wait_for

# The kubelet sets these machine-wide values unless it finds them already set, so it is shown copies.
_MASKED_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_CTR = ("ctr", "--namespace=k8s.io")


class Node:
    def __init__(self, name: str, plane: ControlPlane, inside: Callable[..., list[str]]) -> None:
        """`inside` makes a command line whose processes and mounts end with the cluster."""
        self.name = name
        self.address = addresses.NODES[name]
        self._plane, self._inside = plane, inside
        self._folder = plane.state / name

    def run(self, *command: Arg, stdin: str | None = None, check: bool = True, timeout: float | None = None) -> Result:
        return commands.run(*self.command(*command), stdin=stdin, check=check, env=self._plane.env, timeout=timeout)

    def command(self, *command: Arg) -> list[str]:
        """The command line that `run` runs."""
        kinds = ("--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup")
        entering = ["nsenter", f"--target={self._init()}", *kinds, "--", *map(str, command)]
        return _within(cgroups.for_daemons(self.name), entering)

    def path(self, path: Arg) -> Path:
        """The node's file as the caller sees it, until the next reboot. Absolute symlinks in it lead off the node."""
        return Path(f"/proc/{self._init()}/root", str(path).lstrip("/"))

    def restart_kubelet(self, config: Mapping[str, object] | None = None) -> None:
        """Restarts the kubelet and waits until it is healthy.

        `config` replaces earlier KubeletConfiguration overrides: None keeps them, and {} goes back to stock.
        """
        namespaces.end(self._folder / "kubelet.pid")
        if config is not None:
            before = (self._folder / "kubelet.yaml").read_text()
            node_config.write_kubelet(self.name, config)
            if (self._folder / "kubelet.yaml").read_text() != before:
                # A kubelet will not start on the checkpoint of another policy, or of other reserved CPUs.
                self.path("/var/lib/kubelet/cpu_manager_state").unlink(missing_ok=True)
        self._start_kubelet()

    def restart_containerd(self, *, cdi: bool = True, nri: bool = True) -> None:
        """Containers run on meanwhile. Without `cdi` and `nri`, it is as containerd 1.7 comes."""
        namespaces.end(self._folder / "containerd.pid")
        self.path("/run/containerd/containerd.sock").unlink(missing_ok=True)
        node_config.write_containerd(self.name, programs.kubernetes(self._plane.kube_version), cdi=cdi, nri=nri)
        self._start_containerd()

    def reboot(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Kills every process and starts again, keeping /var/lib, /var/log and /dev. The boot id is a new one.

        `meanwhile` is called when the node has its files again, and no kubelet yet.
        """
        namespaces.end(self._folder / "init.pid")
        cgroups.remove(self.name)
        self.power_on()
        meanwhile()
        self.join()

    def kill_container(self, pod_name_prefix: str, container: str | None = None) -> None:
        """Sends SIGKILL to the running containers of the matching pods, or only to the one named."""
        selector = 'labels."io.cri-containerd.kind"==container'
        selector += f',labels."io.kubernetes.pod.name"~="^{pod_name_prefix.replace(".", "[.]")}"'
        if container:
            selector += f',labels."io.kubernetes.container.name"=={json.dumps(container)}'
        matching = self.run(*_CTR, "containers", "list", "--quiet", selector).stdout.split()
        running = set(self.run(*_CTR, "tasks", "list", "--quiet").stdout.split()).intersection(matching)
        if not running:
            raise LabError(f"{self.name} runs no container {container or ''} of a pod {pod_name_prefix}*")
        for identifier in running:
            self.run(*_CTR, "tasks", "kill", "--signal=SIGKILL", identifier)

    def load(self, image: Image) -> None:
        if image.name not in self.run(*_CTR, "images", "list", "--quiet").stdout.split():
            self.run(*_CTR, "images", "import", image.archive)

    def power_on(self) -> None:
        """Makes the namespaces and starts containerd, none of which needs the API server."""
        unshare = [*namespaces.SANDBOX, "--net", "--uts", "--ipc", "--cgroup", *namespaces.IDLE_INIT]
        command = _within(cgroups.create(self.name), self._inside(*unshare))
        launcher = namespaces.spawn(command, self._log("init"), self._plane.env)
        init = namespaces.child_of(namespaces.child_of(launcher.pid))
        namespaces.child_of(init)  # Once it sleeps, its mounts are private and it is safe to enter.
        namespaces.remember(init, self._folder / "init.pid")
        cgroups.delegate(self.name)

        # After a reboot, the kernel may not have removed the old link yet.
        self._plane.run("ip", "link", "delete", self.name, check=False)
        peer = ["name", "eth0", "address", addresses.mac(self.address), "netns", str(init)]
        self._plane.run("ip", "link", "add", self.name, "type", "veth", "peer", *peer)
        self._plane.run("ip", "link", "set", self.name, "master", "br0", "up")
        script = "\n".join([*self._mount_commands(), *node_config.network_commands(self.name)])
        self.run("sh", "-e", stdin=script)

        self._start_containerd()

    def join(self) -> None:
        self._launch("kube-proxy", ["kube-proxy", f"--config={self._folder}/kube-proxy.yaml"])
        self._start_kubelet()

    def _start_containerd(self) -> None:
        self._launch("containerd", node_config.containerd_command(self.name))
        self._wait_until("containerd", "test", "-S", "/run/containerd/containerd.sock")

    def _start_kubelet(self) -> None:
        self._launch("kubelet", node_config.kubelet_command(self.name))
        # This socket is the last thing that a starting kubelet makes.
        self._wait_until("kubelet", "sh", "-c", "ss -Hxl | grep -q device-plugins/kubelet.sock")

    def _mount_commands(self) -> list[str]:
        disk = shlex.quote(str(self._plane.state / "volatile" / self.name))
        # As in LXC, the node has a boot id of its own, and its pods see the machine's.
        masked = {**_MASKED_SYSCTLS, "kernel/random/boot_id": uuid.uuid4()}
        masks = [
            f"echo {value} >/run/{Path(key).name}; mount --bind /run/{Path(key).name} /proc/sys/{key}"
            for key, value in masked.items()
        ]
        return [
            "mount -t tmpfs -o mode=755 tmpfs /run",
            *masks,
            "umount --recursive /sys/fs/cgroup; mount -t sysfs sysfs /sys; mount -o remount,bind,ro /sys",
            *cgroups.mount_commands(),
            f"mkdir -p {disk}; cd {disk}",
            "if [ ! -d dev ]; then",
            "  mkdir -p lib log dev/pts dev/shm",
            "  cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/",
            # The kubelet insists on opening /dev/kmsg.
            "  ln -s pts/ptmx dev/ptmx; ln -s /proc/self/fd dev/fd; ln -s null dev/kmsg",
            "fi",
            "mount --bind lib /var/lib; mount --bind log /var/log; mount --bind dev /dev",
            "mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts",
            "mount --make-rshared /",
        ]

    def _launch(self, daemon: str, command: Sequence[str]) -> None:
        launcher = namespaces.spawn(self.command(*command), self._log(daemon), self._plane.env)
        namespaces.remember(namespaces.child_of(launcher.pid), self._folder / f"{daemon}.pid")

    def _wait_until(self, daemon: str, *probe: str) -> None:
        def succeeds() -> bool:
            if not namespaces.recall(self._folder / f"{daemon}.pid"):
                raise LabError(f"{daemon} on {self.name} has ended:\n{self._log(daemon).read_text()[-2000:]}")
            return self.run(*probe, check=False).returncode == 0

        wait_for(f"{daemon} on {self.name} (see {self._log(daemon)})", succeeds)

    def _init(self) -> int:
        if pid := namespaces.recall(self._folder / "init.pid"):
            return pid
        raise LabError(f"{self.name} is not running")

    def _log(self, daemon: str) -> Path:
        return self._plane.logs / f"{self.name}.{daemon}.log"


def _within(groups: Sequence[Path], command: Sequence[str]) -> list[str]:
    joins = "".join(f"echo $$ >{shlex.quote(str(group / 'cgroup.procs'))}; " for group in groups)
    return ["sh", "-ec", joins + 'exec "$@"', "sh", *command]
