from pathlib import Path

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from cli.main import main
from core.apis.power import PowerConfig, PowerProfile
from core.catalog.pools import Catalog
from plugin.features.power.desired import DesiredPower

INSTALLATION = Path(__file__).with_name("power-manager.yaml").read_text()


def migrate(text):
    return CliRunner().invoke(main, ["migrate", "-"], input=text, catch_exceptions=False)


def in_force(result):
    assert result.exit_code == 0, result.stderr
    config, *profiles = yaml.safe_load_all(result.stdout)
    catalog = Catalog.of([], [msgspec.convert(config, PowerConfig)], msgspec.convert(profiles, list[PowerProfile]))
    assert not catalog.power_objections
    return catalog


def another_node(kind, **spec):
    document = {"apiVersion": "power.intel.com/v1", "kind": kind, "metadata": {"name": "du-2"}, "spec": spec}
    return f"{INSTALLATION}---\n{yaml.safe_dump(document)}"


def nodes_of(profile):
    labels = {"feature.node.kubernetes.io/power-node": "true"}
    return [
        name for name in ("du-1", "du-2", "du-3") if profile.nodes.matches(labels | {"kubernetes.io/hostname": name})
    ]


def on_node(catalog, name):
    labels = {"feature.node.kubernetes.io/power-node": "true", "kubernetes.io/hostname": name}
    return msgspec.json.decode(msgspec.json.encode(DesiredPower.of(catalog, labels).node))


def test_nothing_of_a_typical_installation_is_left_behind():
    result = migrate(INSTALLATION)
    catalog = in_force(result)
    power, shared = catalog.power, catalog.power.profiles["shared"]
    assert set(catalog.pools) == {"power.intel.com/performance", "power.intel.com/balance-power"}
    assert (power.spec.custom_devices, power.spec.reserved_cpus) == (("windriver.com/isolcpus",), "0-1")
    assert (shared.spec.min, shared.spec.max, nodes_of(shared)) == (1000, 1500, ["du-1"])
    assert on_node(catalog, "du-1") == {
        "uncore": [{"min": 1300, "max": 2300}, {"package": 1, "die": 0, "min": 1500, "max": 2400}],
        "cStates": [
            {"cpus": "5", "states": {"C1": False}},
            {"profile": "performance", "states": {"C6": False}},
            {"shared": True, "states": {"C6": True}},
        ],
        "reservedProfiles": {"performance": "0-1"},
        "timeZone": "Eire",
        "schedule": [
            {
                "time": "22:00",
                "sharedProfile": "shared",
                "pods": [{"selector": {"matchLabels": {"tier": "batch"}}, "profile": "balance-power"}],
                "cStates": [{"shared": True, "states": {"C1": False}}],
            },
            {"time": "06:30:15", "sharedProfile": "balance-power"},
        ],
    }
    assert on_node(catalog, "du-2") == {}
    assert "not carried over" not in " ".join(result.stderr.split())


def test_the_nodes_workloads_become_one_selector_and_one_reserved_list():
    where = {"kubernetes.io/hostname": "du-2"}
    result = migrate(
        another_node(
            "PowerWorkload", allCores=True, powerProfile="shared", reservedCPUs=[0, 16], powerNodeSelector=where
        )
    )
    power = in_force(result).power
    assert (nodes_of(power.profiles["shared"]), power.spec.reserved_cpus) == (["du-1", "du-2"], "0-1,16")
    assert "the nodes reserve different CPUs" in result.stderr


def test_nodes_keep_their_own_c_states():
    catalog = in_force(migrate(another_node("CStates", exclusivePoolCStates={"performance": {"C6": True}})))
    assert on_node(catalog, "du-2") == {"cStates": [{"profile": "performance", "states": {"C6": True}}]}
    assert {"profile": "performance", "states": {"C6": False}} in on_node(catalog, "du-1")["cStates"]


def test_nodes_with_equal_settings_share_an_entry():
    uncores = [("Uncore", f"du-{number}", {"sysMin": 1300000, "sysMax": 2300000}) for number in range(300)]
    [entry] = in_force(migrate(objects(*uncores))).power.spec.node_settings
    assert entry.node_selector.matches({"kubernetes.io/hostname": "du-299"})


def test_profiles_whose_names_differ_only_in_what_an_objects_may_not_have_both_survive():
    profile = {"apiVersion": "power.intel.com/v1", "kind": "PowerProfile"}
    names = ["low_power", "Low_Power", "low-power"]
    result = migrate(yaml.safe_dump_all(profile | {"spec": {"name": name, "epp": "power"}} for name in names))
    _, *profiles = yaml.safe_load_all(result.stdout)
    assert sorted({each["metadata"]["name"]: each["spec"]["name"] for each in profiles}.values()) == sorted(names)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max: 1500", "max: 900", ":23: spec.max: 900 is below min 1000"),
        ("max: 1500", "max: fast", ":23: `max` is 'fast'"),
        ("kind: Uncore", "kind: Uncor", "did you mean `Uncore`?"),
        ("sysMax: 2300000", "sysMax: 2300", "give both, in kHz"),
        ('"5":', '"five":', "'five' is no CPU"),
        ("timeZone: Eire", "timeZone: Dublin", "'Dublin' is not a time zone"),
        ('"22:00"', "10pm", "'10pm' is not a time of day"),
        ("cores: [0, 1]", "cores: [-1]", "no CPU's"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    result = migrate(INSTALLATION.replace(old, new))
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_power_profile_that_keeps_power_managers_high_frequencies_is_pointed_out():
    said = "stays within 200 MHz of the highest frequency"
    assert said not in " ".join(migrate(INSTALLATION).stderr.split())
    result = migrate(INSTALLATION.replace("- balance-power", "- power"))
    assert f"the profile power {said}" in " ".join(result.stderr.split())


def objects(*specs, version="v1"):
    return yaml.safe_dump_all(
        {"apiVersion": f"power.intel.com/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in specs
    )


def quiet(name, **spec):
    return "PowerProfile", name, {"min": 800, "max": 1200, "epp": "power", **spec}


def uses(profile, **labels):
    return "PowerWorkload", "shared", {"allCores": True, "powerProfile": profile, "powerNodeSelector": labels}


def shared_on(result, **labels):
    profiles = in_force(result).power.profiles.values()
    return [each.spec.max for each in profiles if each.spec.shared and each.nodes.matches(labels)]


@pytest.mark.parametrize("version", ["v1", "v1alpha1"])
def test_before_there_was_a_field_for_it_epp_power_made_a_profile_shared(version):
    result = migrate(objects(quiet("spare", max=900), quiet("quiet"), uses("quiet", zone="a"), version=version))
    assert (shared_on(result, zone="a"), shared_on(result, zone="b"), in_force(result).pools) == ([1200], [], {})


def test_since_there_is_that_field_a_saving_profile_without_it_stays_a_resource():
    result = migrate(objects(quiet("slow"), quiet("quiet", shared=True), uses("quiet", zone="a")))
    assert list(in_force(result).pools) == ["power.intel.com/slow"]
    alone = migrate(objects(quiet("slow")))
    assert list(in_force(alone).pools) == ["power.intel.com/slow"]
    assert "also give the PowerWorkload" in " ".join(alone.stderr.split())


def test_a_shared_profile_that_no_workload_used_applies_only_where_a_label_asks_for_it():
    result = migrate(objects(quiet("old", shared=True, max=900), quiet("new", shared=True), uses("new", zone="a")))
    assert (shared_on(result, zone="a"), shared_on(result, zone="b")) == ([1200], [])
    assert "power.devwarden.io/shared-profile=old" in result.stderr
    assert shared_on(result, **{"power.devwarden.io/shared-profile": "old"}) == [900]


def test_a_shared_profile_stays_on_its_nodes_however_their_workloads_select_them():
    nodes = [{"zone": "a"}, {"zone": "b"}, {"rack": "1"}, {"rack": "2", "row": "x"}]
    profiles = quiet("quiet", shared=True), quiet("quiet-2", shared=True, max=900)
    result = migrate(objects(*profiles, *(uses("quiet", **each) for each in nodes), uses("quiet-2", zone="c")))
    others = [{"zone": "c"}, {"rack": "2"}]
    assert [shared_on(result, **each) for each in nodes + others] == [[1200]] * 4 + [[900], []]


def test_a_profile_that_the_first_version_made_for_one_node_is_pointed_out():
    profile = "PowerProfile", "performance-du-1", {"min": 3300, "max": 3700, "epp": "performance"}
    assert "made for one node" in migrate(objects(profile, version="v1alpha1")).stderr


def test_an_unknown_version_is_named():
    assert "power.intel.com/v9" in migrate(objects(quiet("quiet"), version="v9")).stderr


def test_objects_inside_a_policy_are_converted():
    templates = [{"objectDefinition": each} for each in yaml.safe_load_all(INSTALLATION)]
    policy = {"kind": "ConfigurationPolicy", "metadata": {"name": "power"}, "spec": {"object-templates": templates}}
    assert in_force(migrate(yaml.safe_dump(policy))) == in_force(migrate(INSTALLATION))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("powerProfile: balance-power", "powerProfile: night"),
        ("target: balance-power", "target: night"),
        ("powerProfile: performance", "powerProfile: night"),
        ("    performance:", "    night:"),
        ("sharedPoolCStates: {C1: false}", "exclusivePoolCStates: {night: {C1: false}}"),
    ],
)
def test_a_profile_that_a_nodes_settings_name_and_nothing_defines_is_pointed_out(old, new):
    said = "is named and not defined"
    assert said not in " ".join(migrate(INSTALLATION).stderr.split())
    result = migrate(INSTALLATION.replace(old, new))
    assert (result.exit_code, f"the profile night {said}" in " ".join(result.stderr.split())) == (0, True)


def test_a_built_in_profile_that_a_schedule_names_must_be_listed():
    result = migrate(INSTALLATION.replace("    - balance-power\n", ""))
    assert "add it to the PowerConfig's `powerProfiles`" in " ".join(result.stderr.split())
