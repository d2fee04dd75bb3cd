"""What each vendor's libraries need beside a GPU's own nodes, and which DRM devices are no GPU at all.

sysfs does not tell these things, so this is the one place that goes by drivers' names. A driver that is not named here
is taken at its word: it can render or compute if it has a render node.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from plugin.host import device_files
from plugin.host.drm import CLASS, Gpu
from plugin.host.hardware import Host
from plugin.model.devices import Device

NVIDIA_DRIVERS = ("nvidia", "nv_platform", "nvgpu", "gk20a", "tegra_udrm")

USE_NVIDIAS_PLUGIN = (
    "its libraries must be injected: install NVIDIA's device plugin or GPU Operator, and add a pool with"
    " `resource: nvidia.com/gpu` and `external: true`"
)
_KFD = "/dev/kfd"
_ROCKCHIP_DISPLAY = "rockchip-drm"
_ONLY_DISPLAYS = "can only drive a display"
# These have a render node all the same. `drm` is the driver of a Tegra's display.
_NO_GPU = {
    **dict.fromkeys((_ROCKCHIP_DISPLAY, "exynos-drm", "omapdrm", "drm", "evdi", "vkms"), _ONLY_DISPLAYS),
    **dict.fromkeys(("rknpu", "xocl", "zocl-drm"), "is an accelerator of another kind"),
    "vgem": "has no hardware behind it",
}
# A system on a chip has its video engines beside the GPU, and not in it.
_ROCKCHIP_CODECS = ("/dev/mpp_service", "/dev/mpp-service", "/dev/vpu_service", "/dev/vpu-service")
_BOARD_FILES = ("/dev/dma_heap/*", *_ROCKCHIP_CODECS, "/dev/rga", "/dev/iep")
_CODEC = re.compile(r"codec|coder|vpu|rpivid|cedrus|\brga\b|(dec|enc)\b", re.IGNORECASE)


def objection(gpu: Gpu, host: Host) -> str:
    """Why a pod that asks for any GPU could do no work with this one; empty if it could."""
    if gpu.driver in NVIDIA_DRIVERS:
        return f"is on NVIDIA's own driver, and {USE_NVIDIAS_PLUGIN}"
    # A virtual device may have no driver, and is then named after its module.
    if reason := _NO_GPU.get(gpu.driver.lower()) or _NO_GPU.get(gpu.name.partition(".")[0]):
        return reason
    if gpu.card and gpu.render_minor is None:
        return _ONLY_DISPLAYS
    # The first feature of a virtio GPU is 3D.
    features = host.glob(f"{gpu.sysfs}/virtio*/features") if gpu.driver.startswith("virtio") else ()
    return _ONLY_DISPLAYS if any((host.describe(path) or "").startswith("0") for path in features) else ""


def companions(gpu: Gpu, host: Host) -> list[str]:
    """The files that its stack opens too, which are not this GPU's alone. They need not exist."""
    if gpu.driver == "amdgpu":
        return [_KFD]
    if gpu.vendor or (objection(gpu, host) and gpu.driver != _ROCKCHIP_DISPLAY):
        return []
    paths = [*(path for pattern in _BOARD_FILES for path in host.glob(pattern)), *_codecs(host), *_allocators(host)]
    return [path for path in dict.fromkeys(paths) if path not in gpu.nodes]


def lacks(gpu: Gpu, host: Host) -> str:
    """What its stack needs, and the host does not have."""
    if gpu.driver == "amdgpu" and not host.resolve(_KFD):
        return f"ROCm will not work, because {_KFD} does not exist: it takes a kernel with CONFIG_HSA_AMD"
    return ""


def nvidia_warnings(driver: str, name: str) -> list[str]:
    return [f"{name} is on NVIDIA's own driver, and {USE_NVIDIAS_PLUGIN}"] if driver in NVIDIA_DRIVERS else []


def bare_nvidia_files(devices: Iterable[Device]) -> list[str]:
    """A warning if a pool hands over an NVIDIA GPU by its path."""
    paths = (file.host for device in devices for file in device.files if file.host.startswith("/dev/nvidia"))
    return nvidia_warnings("nvidia", path) if (path := next(paths, "")) else []


def has_nvidia_files(host: Host) -> bool:
    """A Jetson's GPU is neither on PCI nor in DRM."""
    return any(map(host.resolve, ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu")))


def other_ways(host: Host, said: str) -> Iterator[str]:
    """How to offer a GPU of this host that a `gpu` group cannot, unless that has been `said`."""
    if USE_NVIDIAS_PLUGIN not in said and has_nvidia_files(host):
        yield f"this host has an NVIDIA GPU, and {USE_NVIDIAS_PLUGIN}"
    if _allocators(host):
        yield f"to transcode on this board without a GPU, select `driver: {_ROCKCHIP_DISPLAY}`"
    if host.resolve("/dev/dxg"):
        yield "under WSL the GPU is /dev/dxg: select that with a `paths` group, with /usr/lib/wsl as a Mount"
    for path in filter(host.resolve, ("/dev/kgsl-3d0", "/dev/galcore", "/dev/mali0", "/dev/mali")):
        if not (path.startswith("/dev/mali") and host.glob("/sys/class/misc/mali*")):
            yield f"{path} is a GPU outside DRM: select it with a `paths` group"


def _allocators(host: Host) -> list[str]:
    """Rockchip's media library takes its buffers from the display's nodes."""
    if not any(map(host.resolve, _ROCKCHIP_CODECS)):
        return []
    nodes = (link for pattern in ("card*", "renderD*") for link in host.glob(f"{CLASS}/{pattern}") if "-" not in link)
    return [
        f"/dev/dri/{posixpath.basename(link)}"
        for link in nodes
        if host.link(f"{link}/device/driver") == _ROCKCHIP_DISPLAY
    ]


def _codecs(host: Host) -> Iterator[str]:
    """The board's video encoders and decoders, with their media controllers. A camera is never among them."""
    for link in host.glob("/sys/class/video4linux/video*"):
        folder = host.resolve(link) or ""
        on_chip = folder and not re.search(r"/(usb\d|pci[0-9a-f]+:|virtual/)", folder)
        if on_chip and _CODEC.search(host.describe(f"{folder}/name") or ""):
            engine = host.resolve(f"{folder}/device")
            files = [device_files.at(host, folder), *(device_files.below(host, engine) if engine else ())]
            yield from (file.path for file in files if file and (file.sysfs == folder or file.subsystem == "media"))
