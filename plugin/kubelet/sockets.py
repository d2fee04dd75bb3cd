"""Whether one of the kubelet's sockets can be reached."""

import socket
from pathlib import Path


def accepts(path: Path) -> bool:
    """False if nothing listens there. Raises OSError if that cannot be told, PermissionError above all."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except (FileNotFoundError, ConnectionRefusedError):
            return False
    return True


def denial(path: Path) -> str:
    """Empty unless this process may not connect."""
    try:
        accepts(path)
    except PermissionError:
        return f"permission to connect to {path} is denied: run the agent as root, and under SELinux as spc_t"
    except OSError:
        pass
    return ""
