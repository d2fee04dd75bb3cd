from unittest.mock import Mock

import msgspec
import pytest

from controller.cluster import Cluster, Settings
from controller.ownership import owned_by
from controller.reconcilers.claim_templates import reconciler
from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, write_requests
from core.kube.client import Api
from core.kube.resource_api import ResourceClaimTemplate
from core.names import RETRY_ANNOTATION
from tests.builders import device_pool, pod

REQUEST = ClaimRequest("zigbee", "devwarden.io/zigbee", 1)
KEY = f"default/{REQUEST.template_name}"
POOL = device_pool(api="DRA")
EARLY, MADE, LATE = (f"2026-01-01T00:00:0{second}Z" for second in (0, 5, 9))


class World:
    def __init__(self, monkeypatch):
        self.now, self.api = 100.0, Mock(Api)
        monkeypatch.setattr(reconciler, "time", Mock(monotonic=lambda: self.now))
        self.cluster = Cluster(self.api, Settings())
        self.reconciler = reconciler.ClaimTemplateReconciler(self.cluster)
        self.reconciler._nudges._clock = lambda: self.now
        self.cluster.catalog.device_pools.put("zigbee", POOL)

    def add_pod(self, recorded=REQUEST, created=EARLY):
        metadata = {"annotations": {REQUESTS_ANNOTATION: write_requests([recorded])}, "creationTimestamp": created}
        claim = {"name": "devwarden-0", "resourceClaimTemplateName": REQUEST.template_name}
        self.cluster.pods.put("default/app", pod(metadata=metadata, resourceClaims=[claim]))

    def add_template(self):
        metadata = {"namespace": "default", "name": REQUEST.template_name, "creationTimestamp": MADE, **owned_by(POOL)}
        template = msgspec.json.decode(msgspec.json.encode({"metadata": metadata}), type=ResourceClaimTemplate)
        self.reconciler._templates.put(KEY, template)

    def run(self, seconds=0):
        self.now += seconds
        self.reconciler.reconcile(KEY)


@pytest.fixture
def world(monkeypatch):
    return World(monkeypatch)


def test_a_templates_name_stays_what_running_pods_refer_to():
    assert REQUEST.template_name == "devwarden-fd17fbbca67f5ef22b5cfb3d525967fa"


@pytest.mark.parametrize(("recorded", "made"), [(REQUEST, 1), (ClaimRequest("zigbee", "devwarden.io/zigbee", 2), 0)])
def test_a_template_is_made_only_with_the_content_that_its_name_stands_for(world, recorded, made):
    world.add_pod(recorded)
    world.run()
    assert world.api.create.call_count == made


@pytest.mark.parametrize(("created", "nudges"), [(EARLY, 1), (LATE, 0)])
def test_only_a_pod_that_came_before_its_template_is_nudged(world, created, nudges):
    world.add_pod(created=created)
    world.add_template()
    world.run()
    world.run(1)
    assert str(world.api.patch.call_args_list).count(RETRY_ANNOTATION) == nudges


def test_a_template_goes_only_after_a_whole_period_without_a_pod(world):
    world.add_template()
    world.run()
    world.add_pod(created=LATE)
    world.run(reconciler.UNUSED_SECONDS)
    world.cluster.pods.put("default/app", None)
    world.run()
    world.run(reconciler.UNUSED_SECONDS - 1)
    assert world.api.delete.call_count == 0
    world.run(1)
    assert world.api.delete.call_args.args[1] == KEY
