"""What the tests of repair in place expect of a pod."""

from lab.waiting import wait_for
from tests.e2e.holders import uid


def restarted(site, holder):
    """The same pod at the same address, once its container runs for the second time."""

    def running_again():
        now = site.get("Pod", holder["metadata"]["name"])
        [status] = now["status"]["containerStatuses"]
        return now if status["restartCount"] and "running" in status["state"] else None

    now = wait_for(f"the container of {holder['metadata']['name']} to start again", running_again, timeout=45)
    assert (uid(now), now["status"]["podIP"]) == (uid(holder), holder["status"]["podIP"])
    assert now["status"]["containerStatuses"][0]["restartCount"] == 1
    assert site.events(now, "DeviceLost") == []
    return now
