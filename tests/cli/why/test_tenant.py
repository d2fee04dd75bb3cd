"""What someone with rights in one namespace is told, where the published counts do not have the answer."""

import pytest

from cli.free.counting import count
from cli.inventory import tenant_view
from cli.why import tenant
from cli.why.related import Related
from core.errors import UserError
from core.kube.errors import ApiError
from core.kube.events import Event
from core.kube.meta import Object
from core.scheduling.availability import CONFIG_MAPS, FILE, ConfigMap
from tests.cli.why.test_why import subject
from tests.snapshots import GPU

UNPUBLISHED = [None, ConfigMap(), ConfigMap(data={FILE: "{"})]


class TenantApi:
    namespace = "default"

    def __init__(self, published):
        self._published = published

    def request(self, *_):
        return b"{}"

    def list(self, *_, **__):
        raise ApiError(403, "forbidden")

    def get(self, kind, _):
        return self._published if kind is CONFIG_MAPS else Object()


def explained(pod, published):
    return tenant.explain(pod, tenant_view.read(TenantApi(published), None), None, Related(events=(Event(),)))


@pytest.mark.parametrize("published", UNPUBLISHED)
def test_why_does_not_deny_a_pool_before_the_controller_has_published_any(published):
    [finding] = explained(subject(), published).findings
    assert finding.problem == f"nothing is known of {GPU}, since devwarden's controller has published no counts"
    assert "administrator" in finding.advice


@pytest.mark.parametrize("published", UNPUBLISHED)
def test_nor_does_free(published):
    view = tenant_view.read(TenantApi(published), None)
    assert "has published no counts" in view.warnings[-1]
    with pytest.raises(UserError, match="nothing is known of gpu"):
        count(view, "gpu", None, 1, None)


def test_a_name_that_the_published_counts_lack_is_no_pools():
    found = explained(subject(), ConfigMap(data={FILE: "[]"}))
    assert (found.findings[0].problem.startswith(f"no pool has {GPU}"), len(found.warnings)) == (True, 1)


def test_why_does_not_say_that_enough_is_free_for_another_drivers_claim():
    pod = subject({"cpu": "1"}, resourceClaims=[{"name": "card", "resourceClaimName": "theirs"}])
    assert explained(pod, ConfigMap(data={FILE: "[]"})).summary == "waits for its claims"
