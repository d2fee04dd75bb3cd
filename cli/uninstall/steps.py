"""The steps, each of which can be run again. Of the pods that have a node, they end only those with our claims."""

import time
from collections.abc import Callable, Sized
from typing import TypeVar

from certs import bundle, secret
from cli.output import print_line, print_table, warn
from cli.uninstall import claims
from cli.uninstall.holdings import changes, held
from cli.uninstall.objects import delete_all, listed, shipped
from controller.leader_election import LEASES
from controller.recreation import is_replaced, recreate
from core.apis.devicepool import DEVICE_POOLS
from core.apis.nodedevices import NODE_DEVICES
from core.apis.power import POWER_CONFIGS, POWER_PROFILES
from core.catalog.pools import Catalog
from core.errors import UserError
from core.kube.client import Api
from core.kube.meta import Kind, Object
from core.kube.namespaces import NAMESPACES
from core.kube.nodes import NODES
from core.kube.pods import PODS, Pod
from core.names import AGENT_SELECTOR, NAMESPACE, PARTS_SELECTOR, SCHEDULER
from core.scheduling.eligibility import stale_report_reason
from core.text.phrases import counted, some

Left = TypeVar("Left", bound=Sized)

_DAEMON_SETS = Kind("apps/v1", "DaemonSet", "daemonsets", Object)
_POLL_SECONDS = 0.5
# An owner replaces a pod at once.
_REPLACEMENT_SECONDS = 1


class Removal:
    def __init__(self, api: Api, timeout: float, force: bool) -> None:
        self._api, self._timeout, self._force = api, timeout, force
        self._catalog = Catalog.of([], listed(api, POWER_CONFIGS), listed(api, POWER_PROFILES))

    def list_what_is_held(self) -> None:
        reports = listed(self._api, NODE_DEVICES)
        if holdings := held(reports):
            print_table(("NODE", "RESOURCE", "DEVICE", "HELD BY"), holdings)
        else:
            print_line("No pod holds a device." if reports else "No agent reports, so what pods hold is not known.")
        for node, kept in changes(reports, self._catalog, in_use=True).items():
            for change in kept:
                print_line(f"In use, so left until {node} reboots: {change}.")
        for pod in claims.holders(self._api):
            print_line(f"To be deleted, since it could not end without devwarden's DRA driver: {pod.metadata.key}.")

    def refuse_a_helm_release(self) -> None:
        agents = self._api.get(_DAEMON_SETS, f"{NAMESPACE}/devwarden-plugin")
        notes = agents.metadata.annotations if agents else {}
        if release := notes.get("meta.helm.sh/release-name"):
            namespace = notes.get("meta.helm.sh/release-namespace")
            raise UserError(f"Helm installed devwarden: run `helm uninstall {release} --namespace {namespace}`")

    def require_agents(self) -> None:
        """Before anything is changed: only a running agent can restore its node."""
        reports = {report.metadata.name: report for report in listed(self._api, NODE_DEVICES)}
        left = changes(reports.values(), self._catalog, in_use=False)
        agents = self._api.list(PODS, namespace=NAMESPACE, labels=AGENT_SELECTOR)
        stale = {
            name: left[name]
            for node in self._api.list(NODES)
            if (name := node.metadata.name) in left
            and stale_report_reason(
                node, reports[name].status.boot_id, [pod for pod in agents if pod.spec.node_name == name]
            )
        }
        if stale and not self._force:
            raise UserError(f"no agent is running to put back {_by_node(stale)}: bring it back, or add --force")

    def stop_admission(self) -> None:
        for kind in (bundle.MUTATING, bundle.VALIDATING):
            self._api.delete(kind, bundle.CONFIGURATION)
        for shipped_kind, key in shipped():
            if shipped_kind.name == "MutatingAdmissionPolicyBinding":
                self._api.delete(shipped_kind, key)
        print_line("Removed the webhooks.")

    def remove_pools(self) -> None:
        """The PowerConfig stays for now: without it the agents would also reset the CPUs of running pods."""
        delete_all(self._api, DEVICE_POOLS)
        if (power := self._catalog.power) and power.spec.node_settings:
            self._api.patch(POWER_CONFIGS, power.name, {"spec": {"nodeSettings": None}})
        for profile in power.profiles.values() if power else ():
            if profile.spec.shared:
                self._api.delete(POWER_PROFILES, profile.source)
        claims.remove_classes(self._api)
        print_line("Removed the pools. Waiting for the agents to restore the nodes.")

    def end_claim_holders(self) -> None:
        """A kubelet lets such a pod end only once the agent has unprepared its claim.

        They are not evicted: no replacement can run, so a disruption budget would never allow it.
        """
        ended: set[str] = set()

        def remaining() -> list[str]:
            pods = claims.holders(self._api)
            for metadata in (pod.metadata for pod in pods if not pod.metadata.deletion_timestamp):
                if self._api.delete(PODS, metadata.key, uid=metadata.uid):
                    ended.add(metadata.uid)
            return [pod.metadata.key for pod in pods]

        if left := self._wait_for_none(remaining):
            self._stop_unless_forced(f"the pods {some(left)} have not ended", "see to their nodes and agents")
        if ended:
            print_line(f"Deleted {counted(len(ended), 'pod')} of DRA pools.")

    def restore_nodes(self) -> None:
        if left := self._wait_for_none(lambda: changes(listed(self._api, NODE_DEVICES), self._catalog, in_use=False)):
            self._stop_unless_forced(f"the agents have not put back {_by_node(left)}", "read their logs")

    def stop_parts(self) -> None:
        for kind, key in shipped():
            if kind.name in ("DaemonSet", "Deployment"):
                self._api.delete(kind, key)

        def running() -> list[str]:
            # A pod on a node that is down stays until the node is back.
            ready = {node.metadata.name for node in self._api.list(NODES) if node.ready}
            pods = self._api.list(PODS, namespace=NAMESPACE, labels=PARTS_SELECTOR)
            return [pod.metadata.name for pod in pods if pod.spec.node_name in ready and not pod.finished]

        if pods := self._wait_for_none(running):
            warn(f"still stopping: {some(pods)}")
        print_line("Stopped devwarden's pods.")

    def release_waiting_pods(self) -> None:
        """A pod's scheduler cannot be changed, but its replacement gets the default one."""
        if count := sum(recreate(self._api, pod) for pod in self._waiting() if is_replaced(pod)):
            print_line(f"Had {counted(count, 'pod')} made anew, which waited for the bundled scheduler.")
            time.sleep(_REPLACEMENT_SECONDS)
        for pod in self._waiting():
            fix = "take schedulerName out of its owner's template" if is_replaced(pod) else "create it again"
            warn(f"the pod {pod.metadata.key} waits for the scheduler {SCHEDULER}, which is gone: {fix}")

    def remove_records(self) -> None:
        """What the parts and the administrator made, and so no manifest of ours names."""
        for kind in (POWER_PROFILES, POWER_CONFIGS, NODE_DEVICES):
            delete_all(self._api, kind)
        claims.remove_records(self._api)
        self._api.delete(secret.SECRETS, f"{NAMESPACE}/{secret.NAME}")
        for part in ("controller", "scheduler"):
            self._api.delete(LEASES, f"{NAMESPACE}/devwarden-{part}")

    def remove_the_rest(self) -> None:
        """The namespace takes what is in it along."""
        for kind, key in reversed(shipped()):
            if not key.startswith(f"{NAMESPACE}/"):
                self._api.delete(kind, key)
        if self._wait_for_none(lambda: self._api.list(NAMESPACES, fields=f"metadata.name={NAMESPACE}")):
            warn(f"the namespace is still being deleted: see `kubectl describe namespace {NAMESPACE}`")
        print_line("Removed the namespace, the roles and the CRDs.")

    def _stop_unless_forced(self, problem: str, fix: str) -> None:
        if not self._force:
            raise UserError(f"{problem}: {fix}, then run this again, or add --force")
        warn(problem)

    def _waiting(self) -> list[Pod]:
        pods = self._api.list(PODS, fields=f"spec.schedulerName={SCHEDULER},spec.nodeName=")
        return [pod for pod in pods if not (pod.finished or pod.metadata.deletion_timestamp)]

    def _wait_for_none(self, probe: Callable[[], Left]) -> Left:
        """Returns what is left when time runs out."""
        deadline = time.monotonic() + self._timeout
        while len(left := probe()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return left


def _by_node(left: dict[str, list[str]]) -> str:
    return some(f"{change} on {node}" for node, each in left.items() for change in each)
