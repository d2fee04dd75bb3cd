"""Hosts with GPUs and accelerators, laid out as their drivers do it. None is a recording of real hardware."""

import os
import posixpath
from pathlib import Path


class Machine:
    def __init__(self, root):
        self.root = Path(root)

    def write(self, folder, **files):
        (place := self.root / folder[1:]).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (place / name).write_text(f"{text}\n")
        return folder

    def link(self, path, target):
        self.write(posixpath.dirname(path))
        (self.root / path[1:]).symlink_to(os.path.relpath(target, posixpath.dirname(path)))

    def bind(self, folder, bus, driver):
        self.link(f"/sys/bus/{bus}/devices/{posixpath.basename(folder)}", folder)
        if driver:
            self.link(f"{folder}/driver", self.write(f"/sys/bus/{bus}/drivers/{driver}"))
        return folder

    def pci(self, address, ids, class_id, driver, group=None, **files):
        files |= {"vendor": f"0x{ids[:4]}", "device": f"0x{ids[5:]}", "class": f"0x{class_id}"}
        folder = self.write(f"/sys/devices/pci0000:00/{address}", **files)
        if group is not None:
            self.link(f"/sys/kernel/iommu_groups/{group}/devices/{address}", folder)
            self.link(f"{folder}/iommu_group", f"/sys/kernel/iommu_groups/{group}")
        return self.bind(folder, "pci", driver)

    def platform(self, name, driver=""):
        return self.bind(self.write(f"/sys/devices/platform/{name}"), "platform", driver)

    def node(self, parent, subsystem, path, **files):
        """The device file /dev/<path>. Without a parent it is a virtual device's."""
        name = posixpath.basename(path)
        folder = f"{parent or '/sys/devices/virtual'}/{subsystem}/{name}"
        self.write(folder, dev="240:0", uevent=f"MAJOR=240\nMINOR=0\nDEVNAME={path}", **files)
        self.link(f"/sys/class/{subsystem}/{name}", folder)
        self.link(f"{folder}/subsystem", f"/sys/class/{subsystem}")
        if parent:
            self.link(f"{folder}/device", parent)
        self.write(posixpath.dirname(f"/dev/{path}"), **{name: ""})

    def drm(self, parent, *names):
        for name in names:
            self.node(parent, "drm", f"dri/{name}")
        return parent

    def instinct_server(self, *modes, topology=True):
        """MI300X cards in these partition modes, after the management controller's display."""
        self.drm(self.pci("0000:02:00.0", "1a03:2000", "030000", "ast"), "card0")
        self.node("", "kfd", "kfd")
        self.write("/sys/class/kfd/kfd/topology/nodes/0", properties="cpu_cores_count 48\ndrm_render_minor 0")
        for index, mode in enumerate(modes):
            bus, first = 0x11 + index, 8 * index
            sizes = {"current_compute_partition": mode, "mem_info_vram_total": 206141652992}
            card = self.pci(f"0000:{bus:02x}:00.0", "1002:74a1", "120000", "amdgpu", **sizes)
            for part in range(8):
                parent = self.platform(f"amdgpu_xcp_{7 * index + part - 1}") if part else card
                self.drm(parent, f"card{1 + first + part}", f"renderD{128 + first + part}")
                if topology and part < {"SPX": 1, "DPX": 2, "CPX": 8}[mode]:
                    properties = f"location_id {bus << 8 | part}\ndomain 0\ndrm_render_minor {128 + first + part}"
                    self.write(f"/sys/class/kfd/kfd/topology/nodes/{1 + first + part}", properties=properties)

    def rockchip_board(self, *, mali):
        """With Rockchip's own kernel."""
        self.drm(self.platform("display-subsystem", "rockchip-drm"), "card0", "renderD128")
        self.drm(self.platform("fdab0000.npu", "RKNPU"), "card1", "renderD129")
        self.node(self.platform("mpp-srv", "mpp_service"), "mpp_class", "mpp_service")
        self.node("", "misc", "rga")
        self.node("", "dma_heap", "dma_heap/system")
        if mali:
            self.node(self.platform("fb000000.gpu", "mali"), "misc", "mali0")

    def raspberry_pi_4(self):
        self.drm(self.platform("fec00000.v3d", "v3d"), "card0", "renderD128")
        self.drm(self.platform("gpu", "vc4-drm"), "card1")
        self.node(self.platform("fe801000.csi", "unicam"), "video4linux", "video0", name="unicam-image")
        codec = self.platform("bcm2835-codec", "bcm2835-codec")
        for number, role in ((10, "decode"), (11, "encode")):
            self.node(codec, "video4linux", f"video{number}", name=f"bcm2835-codec-{role}")

    def nvidia_desktop(self):
        self.drm(self.pci("0000:00:02.0", "8086:4692", "030000", "i915"), "card0", "renderD128")
        self.drm(self.pci("0000:01:00.0", "10de:2684", "030000", "nvidia", group=7), "card1", "renderD129")
        self.write("/dev", nvidiactl="", nvidia0="")

    def intel_generator(self):
        """As Intel's gpu_fakedev writes it: plain folders, and no driver."""
        for number in range(2):
            device = self.write(f"/sys/class/drm/card{number}/device", vendor="0x8086")
            for name in (f"card{number}", f"renderD{128 + number}"):
                self.write(f"{device}/drm/{name}")
                self.write("/dev/dri", **{name: ""})

    def vm_host(self):
        """A card on vfio-pci and a mediated device, on a kernel with IOMMUFD."""
        card = self.pci("0000:21:00.0", "10de:25b6", "030200", "vfio-pci", group=20)
        self.node(card, "vfio-dev", "vfio/devices/vfio0")
        parent = self.pci("0000:22:00.0", "8086:3e92", "030000", "i915")
        kind = self.write(f"{parent}/mdev_supported_types/i915-GVTg_V5_4", available_instances=0)
        vgpu = self.write(f"{parent}/a297db4a-f4c2-11e6-90f6-d3b88d6c9525")
        self.link(f"{vgpu}/mdev_type", kind)
        self.link(f"{vgpu}/iommu_group", self.write("/sys/kernel/iommu_groups/21"))
        self.bind(vgpu, "mdev", "")
        for path in ("vfio/20", "vfio/21"):
            self.node("", "vfio", path)
        for path in ("vfio/vfio", "iommu"):
            self.node("", "misc", path)
