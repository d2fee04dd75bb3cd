"""Whether the container runtime reads CDI files. One that does not starts a pod with no device, and no error."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from posixpath import normpath

from core.dra.names import CDI_LABEL
from core.kube.nodes import Node
from plugin.kubelet import runtime
from plugin.kubelet.runtime import RuntimeCallError

_FOLDERS = {"/var/run/cdi", "/run/cdi"}
_OR_LEAVE = "or set `api: DevicePlugin` in the pool"
_OFF = f"containerd has CDI turned off: set `enable_cdi = true` in its CRI settings and restart it, {_OR_LEAVE}"
_ELSEWHERE = "containerd does not look for CDI files in /var/run/cdi: add that folder to its `cdi_spec_dirs`"
_UNKNOWN = (
    "the container runtime is not known to have CDI turned on: install the `runtime-socket` component so that the "
    f"agent can ask it, or check its `enable_cdi` and label the node {CDI_LABEL}=true"
)


class CdiSupport:
    def __init__(self, runtime_folder: Path, assumed: bool) -> None:
        self._folder, self._assumed = runtime_folder, assumed
        self._status: Mapping[str, str] = {}

    def ask(self) -> None:
        """While the runtime cannot be reached, its last answer stands."""
        if socket := runtime.find_socket(self._folder):
            try:
                self._status = runtime.Runtime(socket).status()
            except RuntimeCallError:
                return

    def obstacle(self, node: Node) -> str:
        """Empty if CDI is known to be on. What the runtime says counts for more than the administrator's word."""
        name = node.status.node_info.container_runtime_version
        if re.match(r"containerd://v?1\.[0-6]\.", name):
            return f"{name} has no CDI: upgrade to containerd 1.7 or later, {_OR_LEAVE}"
        settings = _settings(self._status)
        if settings.get("enableCDI") is False:
            return _OFF
        if isinstance(folders := settings.get("cdiSpecDirs"), list):
            return "" if _FOLDERS.intersection(normpath(str(each)) for each in folders) else _ELSEWHERE
        vouched_for = self._assumed or node.metadata.labels.get(CDI_LABEL) == "true"
        # CRI-O has no way to turn it off.
        return "" if settings.get("enableCDI") or name.startswith("cri-o://") or vouched_for else _UNKNOWN


def _settings(status: Mapping[str, str]) -> Mapping[str, object]:
    try:
        settings = json.loads(status.get("config", "{}"))
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}
