"""Why a pod that has lost its device is left where it is."""

from collections.abc import Iterator

from controller.reconcilers.eviction.virtual_machines import VmState
from core.catalog.pools import Pool
from core.kube.pods import Pod
from core.names import EVICT_ANNOTATION


def objections(
    pod: Pod, pool: Pool, *, dry_run: bool, unprepared: bool = False, vm: VmState | None = None
) -> Iterator[str]:
    """All of them, so that lifting one does not just reveal the next."""
    if pool.spec.loss_action == "Report":
        yield f"the pool {pool.name} has onLoss.action: Report"
    if pod.mirror:
        yield "it is a static pod, which the API cannot stop"
    elif pod.metadata.controller is None and not pool.spec.on_loss.bare_pods:
        yield "no controller would replace it (onLoss.barePods allows that)"
    if pod.virtual_machine and pool.spec.on_loss.virtual_machines == "Report":
        yield "it runs a VM (onLoss.virtualMachines: Evict allows that)"
    elif vm and vm.stays_down and not pool.spec.on_loss.bare_pods:
        yield f"nothing would start the VM again, since {vm.stays_down} (onLoss.barePods allows that)"
    # Anything but a plain yes is taken for a no, so that a typo evicts nothing.
    if pod.metadata.annotations.get(EVICT_ANNOTATION, "true").strip().lower() != "true":
        yield f"it opts out with {EVICT_ANNOTATION}"
    # A named claim stays allocated while any pod has it, so each replacement would come to wait here too.
    shared = [claim.resource_claim_name for claim in pod.spec.resource_claims if claim.resource_claim_name]
    if unprepared and shared and pool.resource not in pod.claimed:
        yield f"its replacement would share the claim {shared[0]} (scale to zero, or use a ResourceClaimTemplate)"
    if dry_run:
        yield "the controller runs with --dry-run"
