"""The shipped rules and queries, in Prometheus's own engine."""

import re
import subprocess

import pytest
import yaml

from tests.monitoring import ALERTS, PANEL_QUERIES, RULES

DAY = 24 * 3600
GPU = {"resource": "example.com/gpu"}
LATENCY = 'devwarden_http_request_seconds_bucket{{path="/filter",le="{}"}}'
DEVICES = 'devwarden_plugin_devices{{node="a",resource="example.com/gpu",health="{}"}}'
SHARES = 'devwarden_pool_shares{pool="gpu",state="healthy"}'
LOST = 'devwarden_lost_holders{resource="example.com/gpu"}'
SERVING = 'devwarden_plugin_serving{node="a",resource="example.com/gpu"}'
UP = 'up{job="devwarden",component="plugin",node="a"}'
LEADING = 'devwarden_controller_leading{{pod="{}"}}'
ERRORS = 'devwarden_reconcile_errors_total{component="controller",reconciler="evictions"}'
STALE = 'devwarden_cache_stale_seconds{component="extender",kind="nodes"}'
LAG = 'devwarden_plugin_report_lag_seconds{node="a"}'
BLOCKED = 'devwarden_plugin_blocked_calls{node="a"}'
UNREADABLE = 'devwarden_plugin_unreadable_files{node="a"}'
EXPIRY = 'devwarden_certificate_expiry_timestamp_seconds{certificate="serving"}'

# By alert: its labels, series (a value a minute) on which it fires after 30 minutes, and some on which it does not.
CASES = {
    "DevwardenDeviceOutOfService": (
        {"node": "a", **GPU},
        {DEVICES.format("Unhealthy"): "1x24 0x6", DEVICES.format("Missing"): "0x24 1x6"},
        {DEVICES.format("Quarantined"): "1x30", DEVICES.format("Missing"): "0x24 1x6"},
    ),
    "DevwardenPoolEmpty": ({"pool": "gpu"}, {SHARES: "2x9 0x20"}, {SHARES: "0x30"}),
    "DevwardenPodWithoutDevice": (GPU, {LOST: "1x30"}, {LOST: "0x27 1x3"}),
    "DevwardenResourceNotServed": ({"node": "a", **GPU}, {SERVING: "0x30"}, {SERVING: "1x27 0x3"}),
    "DevwardenReportLagging": ({"node": "a"}, {LAG: "0x24 30+60x5"}, {LAG: "0x24 1 2 1 4 30 90"}),
    "DevwardenHostCallBlocked": ({"node": "a"}, {BLOCKED: "0x20 1x9"}, {BLOCKED: "1x26 0 1x2"}),
    "DevwardenHostUnreadable": ({"node": "a"}, {UNREADABLE: "0x15 3x14"}, {UNREADABLE: "0x24 3x5"}),
    "DevwardenPartDown": ({"component": "plugin", "node": "a"}, {UP: "0x30"}, {UP: "1x30", 'up{job="other"}': "0x30"}),
    "DevwardenNoController": (
        {},
        {LEADING.format("a"): "1x9 0x20"},
        {LEADING.format("a"): "1x9 0x20", LEADING.format("b"): "0x10 1x20"},
    ),
    "DevwardenCacheStale": ({"component": "extender"}, {STALE: "0x24 30+60x5"}, {STALE: "0x24 2 0 3 2 30 90"}),
    "DevwardenReconcilesFailing": (
        {"component": "controller", "reconciler": "evictions"},
        {ERRORS: "0+1x30"},
        {ERRORS: "0x14 3x15"},
    ),
    "DevwardenSlowAnswers": (
        {"path": "/filter"},
        {LATENCY.format("1.0"): "0+5x30", LATENCY.format("5.0"): "0+9x30", LATENCY.format("+Inf"): "0+9x30"},
        {LATENCY.format("1.0"): "0+9x30", LATENCY.format("5.0"): "0+9x30", LATENCY.format("+Inf"): "0+9x30"},
    ),
    "DevwardenCertificateExpiring": (
        {"certificate": "serving"},
        {EXPIRY: f"{13 * DAY}x30"},
        {EXPIRY: f"{30 * DAY}x30"},
    ),
}


def run(promtool, *args):
    result = subprocess.run([promtool, *args], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_fires_for_its_fault_and_not_for_what_resembles_it(promtool, tmp_path, alert):
    labels, faulty, sound = CASES[alert]
    texts = ALERTS[alert]["annotations"].items()
    fired = {
        "exp_labels": labels | ALERTS[alert]["labels"],
        "exp_annotations": {key: re.sub(r"{{ \$labels.(\w+) }}", lambda m: labels[m[1]], text) for key, text in texts},
    }
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "alert_rule_test": [{"eval_time": "30m", "alertname": alert, "exp_alerts": expected}],
        }
        for series, expected in ((faulty, [fired]), (sound, []))
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    run(promtool, "test", "rules", tmp_path / "test.yaml")


def test_every_query_of_the_grafana_dashboard_parses(promtool, tmp_path):
    rules = [
        {"record": f"panel{number}", "expr": re.sub(r"\$__\w+", "5m", query)}
        for number, query in enumerate(PANEL_QUERIES)
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    run(promtool, "check", "rules", tmp_path / "rules.yaml")
