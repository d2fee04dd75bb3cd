"""The demo's third part: the same Deployment on a DRA pool, and a pod that chooses its GPU."""

from core.kube.resource_api import API_VERSION
from core.names import SELECTOR_ANNOTATION, ids_variable
from fakedev.gpu import Card
from lab.demo.devices import APP, POOL, RESOURCE, SCRIPT, follows, runs, stick
from lab.demo.environment import LabEnvironment
from lab.demo.transcript import Transcript
from lab.testing import workloads
from lab.testing.dra import wait_for_rewriting
from lab.testing.site import Site

_GPU = "devwarden.io/gpu"
_SELECTOR = 'device.capacity["devwarden.io"].memory.compareTo(quantity("16Gi")) >= 0'


def demonstrate(environment: LabEnvironment, transcript: Transcript) -> None:
    site = environment.client
    if site.plane.kubectl("get", "--raw", f"/apis/{API_VERSION}", check=False).returncode:
        transcript.tell(f"Kubernetes {site.plane.kube_version} has no {API_VERSION}, so DRA is left out.")
        return
    _follow(environment, transcript)
    _choose(site, transcript, environment.nodes[0])


def _follow(environment: LabEnvironment, transcript: Transcript) -> None:
    site, (first, second) = environment.client, environment.nodes
    transcript.section("The pool gets `api: DRA`, and the README's Deployment follows the stick back")
    site.delete("Deployment", APP)
    site.patch("DevicePool", POOL, {"spec": {"api": "DRA"}})
    transcript.check("the earlier pod has gone", lambda: not site.pods(APP))
    transcript.check(
        "the agent publishes the stick in a ResourceSlice",
        lambda: "SN0042" in site.plane.kubectl("get", "resourceslices", "--output=json").stdout,
    )
    site.create(workloads.deployment(APP, {RESOURCE: 1}, SCRIPT))
    transcript.check(
        f"the webhook turns `limits: {{{RESOURCE}: 1}}` into a claim",
        lambda: any("resourceClaims" in pod["spec"] for pod in site.pods(APP)),
    )
    holder = runs(environment, transcript, second)
    transcript.tell(f"The stick moves to {first}.")
    environment.unplug(second, stick("2-1", "ttyUSB4"))
    environment.plug(first, stick("1-2", "ttyUSB0"))
    follows(environment, transcript, holder, first)


def _choose(site: Site, transcript: Transcript, node: str) -> None:
    transcript.section("A pod chooses its GPU by attribute")
    transcript.tell(f"{node} has cards of 8 and 24 GiB. Two pods ask for 1 {_GPU}, with this annotation:")
    transcript.show(f"{SELECTOR_ANNOTATION}: {_SELECTOR}")
    small, large = (Card(index, "1002", "744c", "amdgpu", memory=size << 30) for index, size in enumerate((8, 24)))
    for card in (small, large):
        site.tree(node).plug(card)
    site.create(workloads.pool("gpu", {"gpu": [{"driver": "amdgpu"}]}, api="DRA"))
    transcript.check("the pool has two free", lambda: site.get("DevicePool", "gpu").get("status", {}).get("free") == 2)
    wait_for_rewriting(site, _GPU)

    def create(name: str) -> workloads.Manifest:
        pod = workloads.pod(name, {_GPU: 1}, f"echo ${ids_variable(_GPU)}")
        pod["metadata"]["annotations"] = {SELECTOR_ANNOTATION: _SELECTOR}
        return site.create(pod)

    first = create("trainer")
    transcript.check(
        "the first gets the large card", lambda: site.running("trainer") and large.place in site.logs(first)
    )
    create("second")

    def explained() -> str:
        said = site.devwarden("why", "second").stdout
        return said if all(part in said for part in (small.place, "by default/trainer", "The scheduler says")) else ""

    transcript.show(transcript.check("the second waits, and `devwarden why` says why", explained))
