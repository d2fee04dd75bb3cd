import pytest

from lab.chaos.remedies import is_dormant, met_the_webhook_down


@pytest.mark.parametrize(
    ("pods", "refusal", "touched", "dormant"),
    [
        (2, None, False, False),
        (1, None, False, True),
        (1, 'failed calling webhook "required.devwarden.io"', True, False),
        (1, 'admission webhook "required.devwarden.io" denied the request', False, False),
    ],
)
def test_no_remedy_hides_a_pod_that_devwarden_denies(pods, refusal, touched, dormant):
    conditions = {"conditions": [{"type": "ReplicaFailure", "message": refusal}]} if refusal else {}
    replica_set = {"spec": {"replicas": 2}, "status": {"replicas": pods, **conditions}}
    assert (met_the_webhook_down(replica_set), is_dormant(replica_set)) == (touched, dormant)
