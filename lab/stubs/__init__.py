"""The kubelet's side of its APIs, for grpcio, so that the agent is tested against another library than its own.

`make generate` writes the stubs from the .proto files in plugin/proto.
"""

from pathlib import Path

import grpc

_OPTIONS = [
    ("grpc.default_authority", "localhost"),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 16 << 20),
]


def dial(path: Path) -> grpc.Channel:
    """A channel for one attempt. A kept or pooled one would back off for minutes after the server restarts."""
    return grpc.insecure_channel(f"unix:{path}", _OPTIONS)
