"""Connections to the kubelet's sockets."""

import socket
from pathlib import Path

import grpc

# The kubelet's replies grow with the node's shares and pods.
MESSAGE_LIMIT = ("grpc.max_receive_message_length", 16 << 20)
_OPTIONS = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1), MESSAGE_LIMIT]


def dial(path: Path) -> grpc.Channel:
    """A channel for one attempt. A kept or pooled one would back off for minutes after the kubelet restarts."""
    return grpc.insecure_channel(f"unix:{path}", _OPTIONS)


def dial_async(path: Path) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(f"unix:{path}", _OPTIONS)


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
    """Empty unless this process may not connect, which gRPC reports as it does a server that is down."""
    try:
        accepts(path)
    except PermissionError:
        return f"permission to connect to {path} is denied: run the agent as root, and under SELinux as spc_t"
    except OSError:
        pass
    return ""
