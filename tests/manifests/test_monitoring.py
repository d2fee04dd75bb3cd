import re
from importlib import import_module

import pytest
from prometheus_client import REGISTRY
from prometheus_client.metrics import MetricWrapperBase

from core.modules import modules_in
from manifests.render import TREE, assemble
from plugin.features.usage.feature import LABELS
from plugin.features.usage.gpu_readings import READINGS
from tests.monitoring import ALERTS, GRAFANA, PANEL_QUERIES, RECORDS

QUERIES = [*(rule["expr"] for rule in ALERTS.values()), *RECORDS.values(), *PANEL_QUERIES]
QUERIES.append(GRAFANA["templating"]["list"][1]["query"])
TARGET_LABELS = {"job", "component", "node"}
DOCS = (TREE.parent / "docs/monitoring.md").read_text()


@pytest.fixture(scope="module")
def exported():
    """Each series that a part exports, with its labels."""
    for module in ("plugin.agent.loop", "webhook.main", "extender.main", "controller.main", "core.kube.cache_metrics"):
        import_module(module)
    modules_in("controller.reconcilers")
    suffixes = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket"]}
    metrics = [each for each in REGISTRY._collector_to_names if isinstance(each, MetricWrapperBase)]
    collected = {
        "devwarden_device_seconds_total": {*LABELS, "epoch"},
        **{name: {*LABELS, "holder_pod"} for name in READINGS},
    }
    return collected | {m._name + suffix: set(m._labelnames) for m in metrics for suffix in suffixes[m._type]}


def test_every_query_names_only_metrics_and_labels_that_exist(exported):
    for query in QUERIES:
        while record := next((name for name in RECORDS if name in query), None):
            query = query.replace(record, RECORDS[record])
        names = set(re.findall(r"devwarden_\w+", query))
        assert names <= exported.keys()
        assert names or 'up{job="devwarden"}' in query
        used = {
            *re.findall(r"(\w+)[!=]=?~?\"", query),
            *re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))),
        }
        assert used - {"le"} <= TARGET_LABELS.union(*(exported[name] for name in names)), query


def test_the_docs_list_every_metric_and_alert(exported):
    assert set(re.findall(r"`(devwarden_\w+)`", DOCS)) == {name.removesuffix("_bucket") for name in exported}
    assert set(re.findall(r"`(Devwarden\w+)`", DOCS)) == ALERTS.keys()


@pytest.mark.parametrize("others", [[], ["own-scheduler"]])
def test_each_of_our_containers_is_scraped_once(others):
    objects = assemble(["monitoring", *others])
    monitors = [each["spec"] for each in objects if each["kind"] == "PodMonitor"]
    templates = [each["spec"]["template"] for each in objects if each["kind"] in ("Deployment", "DaemonSet")]
    scraped = [
        container["name"]
        for template in templates
        for monitor in monitors
        if monitor["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
        for container in template["spec"]["containers"]
        for port in container["ports"]
        if port["name"] == monitor["podMetricsEndpoints"][0]["port"]
    ]
    assert sorted(scraped) == ["controller", "extender", "plugin", "webhook"]
