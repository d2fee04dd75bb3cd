"""The real etcd, API server, controllers and scheduler. Subclasses say where their processes run."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import msgspec

from lab import commands
from lab.cluster import addresses, credentials
from lab.commands import SYSTEM_PATH, Arg, LabError, Result, direct_env
from lab.waiting import wait_for

COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


@dataclass(frozen=True)
class Endpoints:
    address: str
    api_port: int = 6443
    etcd_port: int = 2379
    etcd_peer_port: int = 2380


class ControlPlane(ABC):
    def __init__(self, kube_version: str, path: Sequence[Path], state: Path, logs: Path, endpoints: Endpoints) -> None:
        self.kube_version = kube_version
        self.state = state
        self.logs = logs
        self.kubeconfig = state / "admin.conf"
        self.server = f"https://{endpoints.address}:{endpoints.api_port}"
        self.env = direct_env() | {
            "PATH": os.pathsep.join([*map(str, path), SYSTEM_PATH]),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(state / "kubectl-cache"),
        }
        self.endpoints = endpoints

    @property
    def has_mutating_policies(self) -> bool:
        return int(self.kube_version.split(".")[1]) >= 34

    def run(self, *command: Arg, stdin: str | None = None, check: bool = True, timeout: float | None = None) -> Result:
        """Runs a command that can reach the cluster. With `check`, a failure raises LabError with its stderr."""
        return commands.run(*self.command(*command), stdin=stdin, check=check, env=self.env, timeout=timeout)

    def command(self, *command: Arg) -> list[str]:
        """The command line that `run` runs, for callers who start it themselves, with `env`."""
        return [str(word) for word in command]

    def kubectl(self, *args: Arg, stdin: str | None = None, check: bool = True) -> Result:
        return self.run("kubectl", *args, stdin=stdin, check=check)

    def etcd(self, call: str, request: object) -> Any:
        """One call of etcd's key-value API, such as `put`, behind the API server's back."""
        with closing(HTTPConnection("127.0.0.1", self.endpoints.etcd_port, timeout=30)) as connection:
            connection.request("POST", f"/v3/kv/{call}", msgspec.json.encode(request))
            response = connection.getresponse()
            if response.status != 200:
                raise LabError(f"etcd refused {call}: {response.read(500)!r}")
            return msgspec.json.decode(response.read())

    def start(self, name: str, extra_args: Sequence[Arg] = ()) -> None:
        """Starts a component, in place of a running one. For the API server, waits until it is ready.

        A scheduler that is given `--config` takes its kubeconfig from there: set `clientConnection.kubeconfig`.
        """
        self.stop(name)
        self._launch(name, [name, *self._flags(name), *map(str, extra_args)])
        if name == "kube-apiserver":
            self._wait_until(name, "get", "--raw", "/readyz")

    def stop(self, name: str) -> None:
        """Kills a component, and returns once it is gone. A graceful API server would linger for a minute."""
        if name not in COMPONENTS:
            raise LabError(f"there is no component {name!r}; choose from {', '.join(COMPONENTS)}")
        self._kill(name)

    def boot(self) -> None:
        credentials.write(self.state, self.server)
        for name in COMPONENTS:
            self.start(name)

    def wait_until_pods_are_accepted(self) -> None:
        self._wait_until("kube-controller-manager", "get", "serviceaccount", "default")

    @abstractmethod
    def _launch(self, name: str, command: list[str]) -> None: ...

    @abstractmethod
    def _kill(self, name: str) -> None: ...

    @abstractmethod
    def is_running(self, name: str) -> bool: ...

    def _wait_until(self, name: str, *kubectl_args: str) -> None:
        log = self.logs / f"{name}.log"

        def answers() -> bool:
            if not self.is_running(name):
                raise LabError(f"{name} has ended:\n{log.read_text(errors='replace')[-2000:]}")
            return self.kubectl(*kubectl_args, check=False).returncode == 0

        wait_for(f"{name} (see {log})", answers, timeout=120, interval=0.25)

    def _flags(self, name: str) -> list[str]:
        state, endpoints = self.state, self.endpoints
        etcd, peer = (f"http://127.0.0.1:{port}" for port in (endpoints.etcd_port, endpoints.etcd_peer_port))
        # Without leader election, these two outlive an absent API server and restart at once.
        client = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        return {
            "etcd": [
                f"--data-dir={state}/volatile/etcd",
                f"--listen-client-urls={etcd}",
                f"--advertise-client-urls={etcd}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--unsafe-no-fsync",
            ],
            "kube-apiserver": [
                f"--etcd-servers={etcd}",
                f"--bind-address={endpoints.address}",
                f"--advertise-address={endpoints.address}",
                f"--secure-port={endpoints.api_port}",
                f"--service-cluster-ip-range={addresses.SERVICES}",
                # A Service's endpoint may not be a loopback address.
                f"--endpoint-reconciler-type={'none' if endpoints.address == '127.0.0.1' else 'lease'}",
                f"--tls-cert-file={state}/api.crt",
                f"--tls-private-key-file={state}/api.key",
                f"--client-ca-file={state}/ca.crt",
                f"--service-account-key-file={state}/service-accounts.crt",
                f"--service-account-signing-key-file={state}/service-accounts.key",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--authorization-mode=Node,RBAC",
                "--enable-admission-plugins=NodeRestriction",
                "--allow-privileged",
                "--enable-aggregator-routing",
                f"--kubelet-client-certificate={state}/admin.crt",
                f"--kubelet-client-key={state}/admin.key",
                "--kubelet-preferred-address-types=InternalIP",
                *(_MUTATING_POLICIES if self.has_mutating_policies else ()),
            ],
            "kube-controller-manager": [
                *client,
                f"--root-ca-file={state}/ca.crt",
                f"--service-account-private-key-file={state}/service-accounts.key",
                f"--flex-volume-plugin-dir={state}/volume-plugins",  # It would create the default, under /usr.
            ],
            "kube-scheduler": client,
        }[name]
