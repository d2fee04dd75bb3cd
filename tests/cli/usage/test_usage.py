"""`usage`, on made-up series. tests/e2e/test_usage.py reads a real Prometheus."""

import io
import json

import pytest
from click.testing import CliRunner

from cli.main import main
from cli.usage import prometheus
from cli.usage.prometheus import Series
from cli.usage.totals import increase
from lab.simulation.local_control_plane import free_ports


def series(*points, **labels):
    return Series(labels, [(at, str(value)) for at, value in points])


@pytest.mark.parametrize(
    ("points", "seconds"),
    [
        pytest.param([(0, 500), (60, 560), (120, 570)], 70, id="older than the window"),
        pytest.param([(60, 20), (120, 80)], 80, id="new"),
        pytest.param([(0, 500), (60, 10), (120, 30)], 30, id="a reboot"),
        pytest.param([(0, 0), (600, 600)], 600, id="a gap"),
        pytest.param([(60, 9000), (120, 9060)], 120, id="its agent was down at the start"),
    ],
)
def test_a_counter_gives_the_time_within_the_window(points, seconds):
    assert increase(series(*points), start=0) == seconds


@pytest.fixture
def usage(monkeypatch):
    def counters(_url, _token, start, end):
        held = [("a", "node-a", 3600), ("a", "node-b", 1800), ("b", "node-a", 7200), ("idle", "node-a", 0)]
        return [
            series((start, 0), (end, seconds), holder_namespace=namespace, pool="gpu", node=node, device="card0")
            for namespace, node, seconds in held
        ]

    monkeypatch.setattr(prometheus, "counters", counters)
    return lambda *args: CliRunner().invoke(main, ["usage", "--prometheus=http://127.0.0.1:1", *args]).stdout


def test_it_prints_a_table_csv_or_json_by_what_is_asked(usage):
    assert usage().splitlines() == ["NAMESPACE  POOL  DEVICE-HOURS", "b          gpu   2.00", "a          gpu   1.50"]
    assert usage("--by=device", "-ocsv") == "node,device,deviceSeconds\nnode-a,card0,10800.0\nnode-b,card0,1800.0\n"
    assert json.loads(usage("--by=pool", "-ojson"))["usage"] == [{"pool": "gpu", "deviceSeconds": 12600}]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "give --prometheus or PROMETHEUS_URL"),
        (["--since=a week"], "--since takes a time such as"),
        (["--since=0d"], "--since takes a time such as"),
        (["--prometheus=localhost:9090"], "write it like http://localhost:9090"),
        (["--prometheus=http://[::1"], "write it like http://localhost:9090"),
        (["--prometheus=http://127.0.0.1:port"], "check --prometheus"),
        (["--prometheus=http://127.0.0.1:{port}"], "kubectl port-forward"),
    ],
)
def test_a_mistake_names_its_fix(args, message):
    [port] = free_ports(1)
    result = CliRunner().invoke(main, ["usage", *(arg.format(port=port) for arg in args)], env={"PROMETHEUS_URL": None})
    assert (result.exit_code, message in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("url", "asked", "authorization"),
    [
        ("http://me:p%40ss@127.0.0.1:1", "http://127.0.0.1:1/api/", "Basic bWU6cEBzcw=="),
        ("http://127.0.0.1:1/team@a", "http://127.0.0.1:1/team@a/api/", None),
    ],
)
def test_a_login_in_the_url_is_sent_as_basic_authentication(monkeypatch, url, asked, authorization):
    requests = []

    def urlopen(request, timeout):
        requests.append((request.full_url[: len(asked)], request.get_header("Authorization")))
        return io.BytesIO(b'{"data": {"result": []}}')

    monkeypatch.setattr(prometheus, "urlopen", urlopen)
    prometheus.counters(url, "", 0, 60)
    assert requests == [(asked, authorization)]


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_error_repeats_the_password(scheme):
    [port] = free_ports(1)
    said = CliRunner().invoke(main, ["usage", f"--prometheus={scheme}me:secret@127.0.0.1:{port}"]).stderr
    assert (f"127.0.0.1:{port}" in said, "secret" in said) == (True, False)
