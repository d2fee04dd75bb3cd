"""The demo's second part: the stick resets and comes back under another name, and its pod stays."""

from lab.demo.devices import APP, stick
from lab.demo.transcript import Transcript
from lab.testing.site import Site
from lab.testing.workloads import Manifest


def demonstrate(site: Site, transcript: Transcript, pod: Manifest) -> None:
    transcript.section("The stick resets and comes back as ttyUSB4, and its pod is repaired in place")
    tree = site.tree(pod["spec"]["nodeName"])
    tree.unplug("2-1")
    tree.plug(stick("2-1", "ttyUSB4"))

    def restarted() -> bool:
        same = [each for each in site.pods(APP) if each["metadata"]["uid"] == pod["metadata"]["uid"]]
        return [(c["restartCount"], c["ready"]) for each in same for c in each["status"]["containerStatuses"]] == [
            (1, True)
        ]

    transcript.check("the same pod runs, with its container started again", restarted)
    transcript.check("the new container reads from /dev/zigbee", lambda: "read 16 bytes" in site.logs(pod))
    transcript.show(transcript.check("an Event tells of it", lambda: "\n".join(site.events(pod, "DeviceRepaired"))))
