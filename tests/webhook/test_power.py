from copy import deepcopy

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.apis.devicepool import PoolStatus
from core.catalog.pools import Catalog, LiveCatalog
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from core.text.quantities import quantity
from tests.builders import device_pool
from tests.power import config, profile
from tests.serving import seeded
from webhook.draft import Context
from webhook.verdicts import on_pod, on_update

OURS, ALIAS, THEIRS = "devwarden.io/isolated", "example.com/isolated", "windriver.com/isolcpus"
CORES, FAST, GOLD = "devwarden.io/cores", "power.intel.com/performance", "power.intel.com/gold"
PROFILE, ACCOUNTED = "devwarden.io/power-profile", "devwarden.io/cpu-accounted"
MEMORY = {"memory": "1Gi"}
POOLS = [
    device_pool("isolated", aliases=[ALIAS], groups=[{"cpus": {"isolated": True}}]),
    device_pool("cores", groups=[{"cpus": {"list": "4-7", "wholeCores": True}}]),
]
NO_CLASSES = DeviceClasses(LiveCatalog(Caches()))


def catalog(**spec):
    configs = [config(resourceDomain="power.intel.com", customDevices=[ALIAS, THEIRS], **spec)]
    return Catalog.of(POOLS, configs, [profile("gold", epp="power"), profile("idle", epp="power", shared=True)])


PLAIN, ACCOUNTING = catalog(), catalog(cpuAccounting="Request")


def container(limits, requests=None, name="main", **fields):
    return {"name": name, "resources": {"limits": dict(limits), "requests": limits | (requests or {})}, **fields}


def pod(limits, requests=None, annotations=None, **spec):
    return {
        "metadata": {"annotations": annotations or {}},
        "spec": {"containers": [container(limits, requests)], **spec},
    }


def review(subject, catalog=PLAIN):
    return on_pod(deepcopy(subject), Context(catalog, "devwarden", lambda _: PoolStatus(), NO_CLASSES))


def containers(subject):
    return subject["spec"]["containers"] + subject["spec"].get("initContainers", [])


def admitted(subject, catalog=PLAIN):
    """With the patch applied, and missing requests then filled in, as by the API server."""
    verdict = review(subject, catalog)
    assert not verdict.refusal
    result = jsonpatch.apply_patch(subject, verdict.patch)
    for resources in (each["resources"] for each in containers(result)):
        resources["requests"] = resources["limits"] | resources["requests"]
    return result


@pytest.mark.parametrize(
    ("limits", "count"),
    [
        ({THEIRS: "4", "cpu": "1", **MEMORY}, "4"),
        ({THEIRS: "2", OURS: "2"}, "4"),
        ({"cpu": "2", **MEMORY}, "2"),
        ({"cpu": "2000m", **MEMORY}, "2"),
        ({ALIAS: "3"}, "3"),
    ],
)
def test_custom_devices_replace_cpu_and_an_annotation_gets_that_many_of_its_profile(limits, count):
    assert not review(pod(limits | {FAST: count})).refusal
    result = admitted(pod(limits, annotations={PROFILE: "performance"}))
    given = containers(result)[0]["resources"]["limits"]
    assert (given[FAST], given.get("cpu"), result["spec"]["schedulerName"]) == (count, limits.get("cpu"), "devwarden")


@pytest.mark.parametrize(
    ("subject", "reason"),
    [
        (pod({THEIRS: "4", "cpu": "1", FAST: "5", **MEMORY}), f"5 {FAST}, but its exclusive CPUs are 4 (4 {THEIRS};"),
        (pod({"cpu": "2", FAST: "1", **MEMORY}), "are 2 (cpu: 2): ask for 2"),
        (pod({THEIRS: "1", FAST: "0"}, annotations={PROFILE: "performance"}), "asks for 0"),
        (pod({THEIRS: "1", FAST: "1", GOLD: "1"}), f"two power profiles, {FAST} and {GOLD}"),
        (pod({THEIRS: "1", FAST: "1"}, annotations={PROFILE: "gold"}), "two power profiles"),
        (pod({THEIRS: "1", "power.intel.com/turbo": "1"}), "'turbo' is not a power profile: choose one of gold, perf"),
        (pod({THEIRS: "1"}, annotations={PROFILE: "turbo"}), "'turbo' is not a power profile"),
        (pod({THEIRS: "1"}, annotations={PROFILE: "idle"}), "is the shared profile"),
        (pod({THEIRS: "1"}, annotations={f"{PROFILE}.mian": "gold"}), "names no container: end it with one of main"),
        (pod({}, annotations={PROFILE: "gold"}), f"the pod asks for {GOLD}, but has 0 exclusive CPUs: ask for {ALIAS}"),
        (pod({"cpu": "2", FAST: "2"}), "0 exclusive CPUs"),
        (pod({"cpu": "1500m", FAST: "2", **MEMORY}), "0 exclusive CPUs"),
        (pod({"cpu": "2", FAST: "2", **MEMORY}, initContainers=[container({}, name="init")]), "0 exclusive CPUs"),
        (pod({"cpu": "2", FAST: "2", **MEMORY}, resources={"limits": {"cpu": "2"}}), "0 exclusive CPUs"),
        (pod({CORES: "2", FAST: "2"}), f"add {CORES} to customDevices in the PowerConfig default"),
        (pod({CORES: "3"}), "only whole cores of 2 threads: ask for 2 or 4"),
    ],
)
def test_a_wrong_pod_is_refused_with_the_numbers_and_the_fix(subject, reason):
    assert reason in review(subject).refusal


def test_an_annotation_without_a_config_is_refused():
    assert "no PowerConfig" in review(pod({OURS: "1"}, annotations={PROFILE: "gold"}), Catalog.of(POOLS)).refusal


def test_the_pods_profile_goes_to_each_container_with_cpus_that_names_none_of_its_own():
    others = [
        container({THEIRS: "1"}, name="init"),
        container({}, name="logs", restartPolicy="Always"),
        container({THEIRS: "3"}, name="side", restartPolicy="Always"),
    ]
    subject = pod({OURS: "2"}, annotations={PROFILE: "performance", f"{PROFILE}.side": "gold"}, initContainers=others)
    found = [each["resources"]["limits"] for each in containers(admitted(subject))]
    assert [(each.get(FAST), each.get(GOLD)) for each in found] == [
        ("2", None),
        (None, None),
        (None, None),
        (None, "3"),
    ]


def test_a_limit_below_the_cpus_held_draws_a_warning_unless_accounting_raises_it():
    subject = pod({OURS: "4", "cpu": "1"})
    assert "holds 4 CPUs, but its cpu limit of 1 throttles it" in review(subject).warnings[0]
    assert not review(subject, ACCOUNTING).warnings
    assert not review(pod({OURS: "4", "cpu": "4"})).warnings


@pytest.mark.parametrize(
    ("limits", "requests", "annotations", "expected"),
    [
        ({}, {}, {}, ("4", None)),
        ({"cpu": "2"}, {"cpu": "500m"}, {}, ("4500m", "6")),
        ({"cpu": "500m", **MEMORY}, {}, {}, ("4500m", "4500m")),
        ({"cpu": "1", **MEMORY}, {}, {}, ("5001m", "5001m")),
        ({"cpu": "0", **MEMORY}, {}, {}, ("4", None)),
        ({}, {"cpu": "1"}, {ACCOUNTED: "main"}, ("5", None)),
    ],
)
def test_accounting_adds_the_devices_to_the_request(limits, requests, annotations, expected):
    subject = pod({THEIRS: "4"} | limits, requests, annotations)
    resources = containers(admitted(subject, ACCOUNTING))[0]["resources"]
    assert (resources["requests"]["cpu"], resources["limits"].get("cpu")) == expected
    assert admitted(subject) == subject


def test_accounting_raises_pod_level_resources_too():
    subject = pod({THEIRS: "4"}, resources={"requests": {"cpu": "1"}, "limits": {"cpu": "2", **MEMORY}})
    assert admitted(subject, ACCOUNTING)["spec"]["resources"] == {
        "requests": {"cpu": "5"},
        "limits": {"cpu": "6", **MEMORY},
    }


@pytest.mark.parametrize(("cpu", "restored"), [("1", True), ("3", False)])
def test_applying_a_pod_again_keeps_its_raised_pod_level_cpu_unless_that_was_edited(cpu, restored):
    stored = admitted(pod({THEIRS: "4"}, resources={"requests": {"cpu": "1"}}), ACCOUNTING)
    again = deepcopy(stored)
    again["spec"]["resources"]["requests"]["cpu"] = cpu
    context = Context(ACCOUNTING, "devwarden", lambda _: PoolStatus(), NO_CLASSES)
    kept = jsonpatch.apply_patch(again, list(on_update(deepcopy(again), stored, context).patch))
    assert kept == (stored if restored else again)


@st.composite
def pods(draw):
    def one(name, **fields):
        devices = draw(st.dictionaries(st.sampled_from([ALIAS, THEIRS]), st.sampled_from("124")))
        request, limit = draw(
            st.sampled_from(
                [(None, None), ("0", "0"), ("1", None), ("1", "1"), ("2", "2"), ("250m", "250m"), ("500m", "2")]
            )
        )
        limits = devices | draw(st.sampled_from([MEMORY, MEMORY, {}])) | ({"cpu": limit} if limit else {})
        if devices and draw(st.booleans()):
            limits[FAST] = str(sum(map(int, devices.values())))
        return container(limits, {"cpu": request} if request else {}, name, **fields)

    inits = [one("init", **draw(st.sampled_from([{}, {"restartPolicy": "Always"}])))] if draw(st.booleans()) else []
    keys = draw(st.sets(st.sampled_from([PROFILE, f"{PROFILE}.main", ACCOUNTED])))
    annotations = {key: "main" if key == ACCOUNTED else "performance" for key in sorted(keys)}
    return {"metadata": {"annotations": annotations}, "spec": {"containers": [one("main")], "initContainers": inits}}


def exclusive_cpus(subject):
    """What the static CPU policy would give each container."""
    amounts = [
        [quantity(each["resources"][section].get(name, 0)) for section in ("requests", "limits")]
        for each in containers(subject)
        for name in ("cpu", "memory")
    ]
    assert all(request <= limit for request, limit in amounts if limit)
    guaranteed = all(0 < request == limit for request, limit in amounts)
    return [request if guaranteed and request.denominator == 1 else 0 for request, _ in amounts[::2]]


@settings(seeded, max_examples=200)
@given(pods(), st.sampled_from([PLAIN, ACCOUNTING]))
def test_an_admitted_pod_is_unchanged_by_a_second_pass_and_gains_no_exclusive_cpus(subject, catalog):
    if review(subject, catalog).refusal:
        return
    first = admitted(subject, catalog)
    second = review(first, catalog)
    assert (list(second.patch), second.refusal) == ([], "")
    assert all(
        after in (0, before) for before, after in zip(exclusive_cpus(subject), exclusive_cpus(first), strict=True)
    )
