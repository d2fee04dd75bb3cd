from core.apis.nodedevices import VmRun
from plugin.features.interface import FeatureContext
from plugin.features.vm_runs.feature import create
from plugin.model.advice import Advice
from plugin.model.desired_state import ClusterView
from plugin.model.holdings import Holding
from tests.builders import pod, pool
from tests.plugin.snapshots import scan

RESOURCE = "devwarden.io/zigbee"


def test_each_vms_last_run_is_reported_after_it_has_ended_and_after_a_restart(tmp_path):
    def runs_after(name="", started="", share=""):
        feature = create(FeatureContext(str(tmp_path), "/", tmp_path / "state", "boot", frozenset(), lambda: None))
        held = [Holding(RESOURCE, share, "default", name, "compute", f"uid-{name}", "vm")] if name else []
        view = ClusterView(pods={f"default/{name}": pod(name, metadata={"creationTimestamp": started})})
        snapshot, advice = scan(tmp_path, [pool()], holdings=held, cluster=view), Advice()
        feature.advise(snapshot, advice)
        feature.reconcile(snapshot, None)
        return advice.vm_runs

    assert runs_after() == ()
    runs_after("first", "2026-01-01T00:00:00Z", "a")
    runs_after("second", "2026-01-02T00:00:00Z", "b#1")
    assert runs_after() == (VmRun("default", "vm", "uid-second", "2026-01-02T00:00:00Z", {RESOURCE: ("b",)}),)
