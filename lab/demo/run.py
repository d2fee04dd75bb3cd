"""Shows devwarden at work. Each step is checked against the cluster, and the first that fails ends the demo."""

import os

from core.errors import UserError
from lab.cluster import prerequisites
from lab.commands import LabError
from lab.demo import devices, dra, power, repair
from lab.demo.environment import LabEnvironment
from lab.demo.own_cluster import installed_in
from lab.demo.simulated import SIMULATED, simulation
from lab.demo.transcript import Transcript
from lab.progress import step
from lab.testing.site import new_site


def main() -> int:
    transcript = Transcript()
    try:
        if context := os.environ.get("CONTEXT"):
            _on_own_cluster(transcript, context)
        elif obstacle := prerequisites.obstacle():
            _simulated(transcript, obstacle)
        else:
            _real(transcript)
    except UserError as error:
        raise LabError(str(error)) from error
    transcript.section("Every step held, and everything has been removed")
    return 0


def _real(transcript: Transcript) -> None:
    with new_site() as site, site.cluster.network():
        with step("installing devwarden"):
            site.install(("fake-root", "power", "repair"))
        transcript.section("A real two-node Kubernetes runs devwarden, from the shipped manifests and image")
        transcript.tell("Only the hardware is made up: each node has a generated /dev and /sys.")
        transcript.show(site.cluster.kubectl("get", "pods", "--namespace=devwarden-system").stdout)
        environment = LabEnvironment(site)
        repair.demonstrate(site, transcript, devices.demonstrate(environment, transcript))
        dra.demonstrate(environment, transcript)
        power.demonstrate(site, transcript)


def _on_own_cluster(transcript: Transcript, context: str) -> None:
    with installed_in(context, os.environ.get("IMAGE", "")) as environment:
        transcript.section(
            f"Your cluster {context} runs devwarden, with generated devices on {' and '.join(environment.nodes)}"
        )
        devices.demonstrate(environment, transcript)


def _simulated(transcript: Transcript, obstacle: str) -> None:
    transcript.section("The real nodes cannot run here")
    transcript.tell(f"{obstacle[0].upper()}{obstacle[1:]}.")
    transcript.tell(f"{SIMULATED} Repair, DRA and pinning need a container runtime, and are left out.")
    with simulation() as environment:
        devices.demonstrate(environment, transcript)
