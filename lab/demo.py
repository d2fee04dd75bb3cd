"""Shows devwarden at work. Each step is checked against the cluster, and the first that fails ends the demo."""

import os

from core.errors import UserError
from lab import demo_devices, demo_power, host
from lab.commands import LabError
from lab.demo_context import borrowed
from lab.progress import step
from lab.simulated_stage import SIMULATED, simulation
from lab.site import new_site
from lab.stage import LabStage
from lab.story import Story


def main() -> int:
    story = Story()
    try:
        if context := os.environ.get("CONTEXT"):
            _borrowed(story, context)
        elif obstacle := host.obstacle():
            _simulated(story, obstacle)
        else:
            _real(story)
    except UserError as error:
        raise LabError(str(error)) from error
    story.chapter("Every step held, and everything has been removed")
    return 0


def _real(story: Story) -> None:
    with new_site() as site, site.cluster.network():
        with step("installing devwarden"):
            site.install(("fake-root", "power"))
        story.chapter("A real two-node Kubernetes runs devwarden, from the shipped manifests and image")
        story.tell("Only the hardware is made up: each node has a generated /dev and /sys.")
        story.show(site.cluster.kubectl("get", "pods", "--namespace=devwarden-system").stdout)
        demo_devices.act(LabStage(site), story)
        demo_power.act(site, story)


def _borrowed(story: Story, context: str) -> None:
    with borrowed(context, os.environ.get("IMAGE", "")) as stage:
        story.chapter(f"Your cluster {context} runs devwarden, with generated devices on {' and '.join(stage.nodes)}")
        demo_devices.act(stage, story)


def _simulated(story: Story, obstacle: str) -> None:
    story.chapter("The real nodes cannot run here")
    story.tell(f"{obstacle[0].upper()}{obstacle[1:]}.")
    story.tell(f"{SIMULATED} Pinning CPUs needs a container runtime, and is left out.")
    with simulation() as stage:
        demo_devices.act(stage, story)
