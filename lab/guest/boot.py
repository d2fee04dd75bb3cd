"""Makes what the guest boots from: Debian's kernel, an initial RAM disk, a start-up script and a disk of images."""

import hashlib
import shlex
import shutil
from pathlib import Path

from lab import namespaces
from lab.cluster import addresses, node_config
from lab.cluster.cluster import Cluster
from lab.commands import run
from lab.downloads import debian, programs
from lab.downloads.cache import cached

_MODULES = (
    "virtio_pci virtio_net virtio_blk 9p 9pnet_virtio crc32c_generic ext4 overlay bridge veth "
    "xhci_pci ftdi_sio usbhid hid_generic evdev usb_storage sd_mod sg snd_usb_audio "
    "vfio_pci vfio_iommu_type1 e1000e igb igbvf mdev bochs"
)
# The kernel passes `start=` from its command line to init as a variable.
_INIT = f"""\
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for module in {_MODULES}; do modprobe $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t ext4 -o noatime /dev/vda /host/var/lib
for folder in dev proc sys; do mount --move /$folder /host/$folder; done
exec switch_root /host /bin/sh "$start"
"""
# Answers each line "TOKEN BASE64-COMMAND" with "TOKEN STATUS BASE64-STDOUT BASE64-STDERR".
_COMMAND_SERVER = """\
exec <>/dev/ttyS1 >&0
stty raw -echo clocal 115200
while read -r token command; do
  sh -c "$(echo "$command" | base64 -d)" </dev/null >/run/stdout 2>/run/stderr
  echo "$token $? $(base64 -w0 /run/stdout) $(base64 -w0 /run/stderr)"
done
"""


def kernel() -> Path:
    """A folder with `vmlinuz` and `initrd`."""
    recipe = hashlib.sha256(_INIT.encode()).hexdigest()[:8]
    return cached(f"guest-kernel-{recipe}", "unpacking Debian's kernel into the cache", _make_kernel)


def script(cluster: Cluster, name: str) -> Path:
    return cluster.state / name / "start.sh"


def write_script(cluster: Cluster, name: str) -> None:
    """The guest's pid 1. Its root is this machine's, read-only, so it runs the same programs as the other nodes."""
    node_config.write(name, cluster.prefix)
    node_config.write_kubelet(name, {})
    lines = [
        # Every lookup in PATH is slow over 9p, so it is short.
        f"export PATH={shlex.quote(f'{cluster.prefix}/bin:{programs.containerd()}')}:/usr/bin:/usr/sbin:/bin:/sbin",
        "mount -t tmpfs -o mode=755 tmpfs /run; mount -t tmpfs tmpfs /var/log",
        "export XDG_RUNTIME_DIR=/run TMPDIR=/run",  # To exec in a container, runc writes a file there.
        "mount -t cgroup2 cgroup2 /sys/fs/cgroup",
        "mkdir -p /dev/pts /dev/shm; mount -t devpts -o ptmxmode=666 devpts /dev/pts; ln -s /proc/self/fd /dev/fd",
        "mount --make-rshared /",
        f"{shlex.join(node_config.containerd_command(name))} >/var/log/containerd.log 2>&1 &",
        *node_config.network_commands(name),
        f"ip route add {addresses.SERVICES} via {addresses.SERVICE_GATEWAY}",
        f"({_COMMAND_SERVER}) &",
        f"while :; do {shlex.join(node_config.kubelet_command(name))} >>/var/log/kubelet.log 2>&1; sleep 1; done",
    ]
    script(cluster, name).write_text("\n".join(lines) + "\n")


def disk(cluster: Cluster, name: str) -> Path:
    """Exists only in the cluster's mount namespace."""
    return cluster.state / "volatile" / f"{name}.disk"


def make_disk(cluster: Cluster, name: str) -> None:
    """The guest's /var/lib, with the cluster's images already unpacked: under emulation that would take minutes."""
    target = shlex.quote(str(disk(cluster, name)))
    imports = [
        f'ctr -n k8s.io images import {shlex.quote(str(image.archive))} & jobs="$jobs $!"' for image in cluster.images()
    ]
    commands = [
        "mount -t tmpfs tmpfs /run; mount -t tmpfs -o mode=755 tmpfs /var/lib",
        f"{shlex.join(node_config.containerd_command(name))} >/run/containerd.log 2>&1 & daemon=$!",
        "until [ -S /run/containerd/containerd.sock ]; do kill -0 $daemon; sleep 0.1; done",
        *imports,
        "for job in $jobs; do wait $job; done",
        "kill $daemon; wait $daemon",
        f"mke2fs -q -F -t ext4 -O ^has_journal -E lazy_itable_init=0 -d /var/lib {target} 4G",
    ]
    run(*cluster.inside(*namespaces.SANDBOX, "sh", "-ec", "\n".join(commands)), env=cluster.env)


def _make_kernel(folder: Path) -> None:
    package, root = folder / "package", folder / "root"
    debian.unpack("linux-image-amd64", package)
    if not (package / "lib").exists():  # Newer releases keep the modules under /usr.
        (package / "lib").symlink_to("usr/lib")
    modules = next((package / "lib/modules").iterdir())
    run("depmod", "--basedir", package, modules.name)
    needed = run("modprobe", "-d", package, "-S", modules.name, "--show-depends", "--all", *_MODULES.split()).stdout
    files = {Path(line.split()[1]) for line in needed.splitlines() if line.startswith("insmod")}
    for file in [*files, *modules.glob("modules.builtin*"), modules / "modules.order"]:
        copy = root / file.relative_to(package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    run("depmod", "--basedir", root, modules.name)
    for name in ("bin", "dev", "proc", "sys", "host"):
        (root / name).mkdir()
    shutil.copy(programs.busybox(), root / "bin")
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", 'find . | "$0" cpio -o -H newc >../initrd', programs.busybox(), cwd=root)
    next(package.glob("boot/vmlinuz-*")).rename(folder / "vmlinuz")
    shutil.rmtree(package)
    shutil.rmtree(root)
