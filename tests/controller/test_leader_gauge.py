from prometheus_client import CollectorRegistry

from controller.leader_gauge import LeaderGauge


def test_a_former_leader_exports_nothing_until_it_leads_again(monkeypatch):
    registry = CollectorRegistry()
    LeaderGauge("shares", "Shares.", ["pool"], registry=registry).labels("gpu").set(3)
    values = []
    for leading in (True, False, True):
        monkeypatch.setattr(LeaderGauge, "leading", lambda leading=leading: leading)
        values.append(registry.get_sample_value("shares", {"pool": "gpu"}))
    assert values == [3, None, 3]
