"""What the driver needs of the agent's connection to the cluster."""

from typing import Protocol

from core.kube.client import Api
from core.kube.nodes import Node
from core.kube.pods import Pod


class Cluster(Protocol):
    api: Api
    node_name: str

    @property
    def node(self) -> Node | None: ...

    def pods(self) -> dict[str, Pod] | None:
        """This node's, by `namespace/name`. None until the API server has answered."""
