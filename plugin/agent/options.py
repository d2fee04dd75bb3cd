"""What the agent is started with."""

from dataclasses import dataclass
from pathlib import Path

from core.catalog.pools import Pool


@dataclass(frozen=True)
class Options:
    plugin_directory: Path
    pod_resources_socket: Path
    pools: tuple[Pool, ...] = ()
    """From a config file or flags."""
    root: str = "/"
    host_root: str = "/"
    state_dir: Path | None = None
    allowed: frozenset[str] = frozenset()
    host_state_dir: Path | None = None
    assume_cdi: bool = False
    cdi_directory: Path = Path("/var/run/cdi")
