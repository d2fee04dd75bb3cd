"""Power profiles, on a generated tree whose files refuse what intel_pstate refuses."""

import errno
import fcntl
import signal
from pathlib import Path

import pytest

from lab.waiting import wait_for
from plugin.features.power import feature as power
from plugin.features.power import files
from plugin.host import sysfs_writes
from tests.plugin.features.cpu_node import ISOLATED, THEIRS
from tests.plugin.features.power.drivers import as_the_kernel
from tests.plugin.features.power.node import FAST, FILES, GOLD, HELD, IDLE, PERFORMANCE, SLOW
from tests.power import profile


@pytest.mark.parametrize(
    ("holdings", "cpus"),
    [
        ([(ISOLATED, 2)], "2"),
        ([(THEIRS, 1), (ISOLATED, 2)], "1-2"),
        ([("cpu", 1)], "1"),
        ([("cpu", 1), (ISOLATED, 3)], "3"),
    ],
)
def test_exactly_the_containers_cpus_are_tuned_and_then_restored(node, holdings, cpus):
    advice = node.settle(*holdings, (PERFORMANCE, "performance"))
    assert node.tuned() == dict.fromkeys(map(int, cpus.split("-")), FAST)
    assert (advice.cpu_profiles, advice.warnings) == ({"performance": cpus}, [])
    assert (node.settle().cpu_profiles, node.tuned()) == ({}, {})


def test_a_cpu_passes_between_profiles_and_gets_its_own_earlier_values_back(node):
    node.file(2, "scaling_max_freq").write_text("2000000\n")
    profiles = [IDLE, profile("gold", governor="performance", min=3000, max=3200, cStates={"C6": False})]
    c6 = node.cpus / "cpu2/cpuidle/state3/disable"
    node.settle(profiles=profiles)
    assert node.settle((ISOLATED, 2), (GOLD, "gold"), profiles=profiles).cpu_profiles == {"gold": "2", "idle": "0-1,3"}
    assert (node.tuned()[2], c6.read_text()) == ("performance performance 3000000 3200000", "1\n")
    node.settle(profiles=profiles)
    assert (node.tuned(), c6.read_text()) == (dict.fromkeys(range(4), SLOW), "0\n")
    node.settle(profiles=profiles, on=False)
    assert node.tuned() == {2: "powersave balance_power 800000 2000000"}


@pytest.mark.parametrize(
    "options",
    [{"reservedCPUs": "0"}, {"selector": {"reserved": "0"}}, {"static": [1]}],
    ids=lambda each: next(iter(each)),
)
def test_the_shared_profile_passes_over_reserved_cpus(node, options):
    node.settle(profiles=[IDLE], **options)
    assert node.tuned() == dict.fromkeys((1, 2, 3), SLOW)


@pytest.mark.parametrize(("share", "warning"), [(0, "keeps reserved CPUs 0 untuned"), ("core-a", "has no CPUs")])
def test_a_container_whose_cpus_cannot_be_tuned_is_reported(node, share, warning):
    [(resource, text)] = node.settle((THEIRS, share), (PERFORMANCE, "performance"), reservedCPUs="0").warnings
    assert (resource, node.tuned()) == (PERFORMANCE, {})
    assert f"default/app/main {warning}" in text


def test_drift_is_corrected_and_never_taken_for_the_earlier_value(node):
    held = (ISOLATED, 2), (PERFORMANCE, "performance")
    node.settle(*held)
    node.file(2, "scaling_min_freq").write_text("1200000\n")
    assert node.feature.reconcile(None, None) == power.DRIFT_SECONDS
    assert node.tuned() == {2: FAST}
    node.settle()
    assert (node.tuned(), node.feature.reconcile(None, None)) == ({}, None)


def test_a_new_agent_offers_the_profiles_without_the_api_and_undoes_nothing_until_it_is_certain(node):
    node.settle((ISOLATED, 2), (PERFORMANCE, "performance"), profiles=[IDLE])
    node.feature = power.create(node.context())
    advice = node.settle(api=False, certain=False)
    assert [device.id for device in advice.findings[PERFORMANCE].devices] == ["performance"]
    assert advice.cpu_profiles == {"idle": "0-1,3", "performance": "2"}
    assert node.tuned()[2] == FAST
    node.settle(on=False)
    assert node.tuned() == {}


def test_no_cpu_gets_a_profile_from_holders_that_are_in_doubt_but_drift_is_still_corrected(node):
    held = (ISOLATED, 2), (PERFORMANCE, "performance")
    node.settle(*held, profiles=[IDLE], certain=False)
    assert node.tuned() == {}
    node.settle(*held, profiles=[IDLE])
    for cpu in (1, 2):
        node.file(cpu, "scaling_min_freq").write_text("900000\n")
    node.settle(*held, (ISOLATED, 3), profiles=[IDLE], certain=False)
    assert node.tuned() == {0: SLOW, 1: SLOW, 2: FAST, 3: SLOW}


def test_a_holder_keeps_its_profile_when_another_cpu_cannot_take_it(node):
    held = (ISOLATED, 2), (PERFORMANCE, "performance")
    node.settle(*held)
    node.file(1, "scaling_available_governors").write_text("performance\n")
    assert (node.settle(*held).findings[PERFORMANCE].devices, node.tuned()) == ([], {2: FAST})


def test_an_agent_with_no_place_for_the_earlier_values_tunes_nothing(node):
    node.state = None
    node.feature = power.create(node.context())
    found = node.settle((ISOLATED, 2), (PERFORMANCE, "performance")).findings[PERFORMANCE]
    assert (found.devices, node.tuned()) == ([], {})
    assert "--state-dir" in found.unmatched[0]


def test_the_record_of_a_later_release_is_left_alone(node):
    node.state.mkdir()
    (node.state / "cpu-settings.json").write_text(later := '{"version": 2, "bootId": "boot"}')
    node.feature = power.create(node.context())
    node.settle((ISOLATED, 2), (PERFORMANCE, "performance"))
    assert (node.tuned(), (node.state / "cpu-settings.json").read_text()) == ({}, later)


@pytest.mark.parametrize(("low", "high", "limits"), [(1000, 3000, "1600000 2400000"), (2000, 2100, "1600000 1600000")])
def test_limits_are_steps_of_the_drivers_table_so_that_its_rounding_is_not_taken_for_drift(node, low, high, limits):
    node.file(2, "scaling_available_frequencies").write_text("3600000 2400000 1600000 800000 \n")
    node.settle((ISOLATED, 2), (GOLD, "gold"), profiles=[profile("gold", min=low, max=high)])
    assert node.tuned() == {2: f"powersave balance_power {limits}"}


def test_an_agent_that_dies_between_two_writes_leaves_enough_to_restore(node, monkeypatch):
    def die(path, value):
        as_the_kernel(path, value)
        raise SystemExit

    monkeypatch.setattr(files, "write_attribute", die)
    with pytest.raises(SystemExit):
        node.settle((ISOLATED, 2), (PERFORMANCE, "performance"))
    assert node.tuned()
    monkeypatch.setattr(files, "write_attribute", as_the_kernel)
    node.feature = power.create(node.context())
    node.settle()
    assert node.tuned() == {}


def test_values_from_before_a_reboot_are_not_written(node):
    node.settle((ISOLATED, 2), (PERFORMANCE, "performance"))
    node.feature = power.create(node.context(boot_id="next"))
    node.settle()
    assert node.tuned() == {2: FAST}


def test_nothing_is_written_unless_the_earlier_values_can_be_saved(node):
    node.state.write_text("a file in place of the folder")
    advice = node.settle((ISOLATED, 2), (PERFORMANCE, "performance"))
    assert (node.tuned(), advice.cpu_profiles) == ({}, {})
    assert "earlier values cannot be saved" in advice.warnings[0][1]


def test_a_cpu_that_is_offline_when_released_is_restored_when_it_returns(node):
    node.settle((ISOLATED, 3), (PERFORMANCE, "performance"))
    (node.cpus / "online").write_text("0-2\n")
    node.settle()
    assert node.tuned() == {3: FAST}
    (node.cpus / "online").write_text("0-3\n")
    node.settle()
    assert node.tuned() == {}


def test_a_node_that_cannot_apply_a_profile_does_not_offer_it(node):
    node.feature = power.create(node.context(allowed=()))
    found = node.settle((ISOLATED, 2), (PERFORMANCE, "performance")).findings[PERFORMANCE]
    assert (found.devices, node.tuned()) == ([], {})
    assert "install the `power` overlay" in found.unmatched[0]
    node.feature = power.create(node.context())
    node.tree.break_("cpu1")
    assert "CPU 1 cannot take it: there is no cpufreq" in node.settle().findings[PERFORMANCE].unmatched[0]


@pytest.mark.parametrize(
    ("domain", "limits"), [("power.devwarden.io", "800000 1500000"), ("power.intel.com", "3400000 3600000")]
)
def test_the_profile_called_power_is_slow_except_for_those_who_come_from_power_manager(node, domain, limits):
    node.settle((ISOLATED, 2), (f"{domain}/power", "power"), powerProfiles=["power"], resourceDomain=domain)
    assert node.tuned() == {2: f"powersave power {limits}"}


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(
    "file", ["cpu/online", "policy2/cpuinfo_max_freq", "policy2/related_cpus", "policy2/scaling_min_freq"]
)
def test_a_holders_cpu_keeps_its_profile_while_a_file_cannot_be_read(node, unreadable, file, restarted):
    node.settle(*HELD)
    node.feature = power.create(node.context()) if restarted else node.feature
    unreadable[file] = errno.EIO
    advice = node.settle(*HELD)
    assert (node.tuned(), advice.cpu_profiles) == ({2: FAST}, {"performance": "2"})
    assert f"{file} cannot be read: Input/output error" in f"{advice.warnings} {advice.findings[PERFORMANCE].unmatched}"
    assert not any(device.fault for device in advice.findings[PERFORMANCE].devices)
    unreadable.clear()
    assert (node.settle().warnings, node.tuned()) == ([], {})


@pytest.mark.parametrize("file", ["cpuinfo_max_freq", "scaling_governor"])
def test_one_unreadable_cpu_keeps_no_other_from_being_tuned(node, unreadable, file):
    unreadable[f"policy1/{file}"] = errno.EACCES
    advice = node.settle(*HELD, profiles=[IDLE])
    assert (node.tuned(), len(advice.findings[PERFORMANCE].devices)) == ({0: SLOW, 2: FAST, 3: SLOW}, 1)


def test_a_cpu_stays_in_the_record_until_all_of_it_could_be_read_and_put_back(node, unreadable):
    node.settle(*HELD, (ISOLATED, 3))
    unreadable["policy2/scaling_min_freq"] = errno.EMFILE
    assert (node.settle().cpu_profiles, list(node.tuned())) == ({"performance": "2"}, [2])
    unreadable.clear()
    assert (node.settle().cpu_profiles, node.tuned()) == ({}, {})


def test_a_hung_write_costs_one_cpu_and_is_undone_once_it_has_taken_effect(node, monkeypatch):
    monkeypatch.setattr(sysfs_writes, "WRITE_SECONDS", 0.5)
    with node.file(2, FILES[1]).open() as lease:
        # Until the file is closed, the kernel blocks whoever opens it for writing. SIGURG is ignored.
        fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        [(_, warning)] = node.settle(*HELD, (ISOLATED, 3)).warnings
        assert warning.endswith(f"CPUs 2: cpufreq/{FILES[1]} cannot be set to performance: it gives no answer")
        assert node.tuned() == {3: FAST}
        node.settle()
        assert node.tuned() == {}
    wait_for("the late write", lambda: node.file(2, FILES[1]).read_text() == "performance\n")
    wait_for("the earlier value", lambda: not node.settle().warnings and not node.tuned())


def test_a_refused_c_state_names_the_capability_and_the_frequencies_are_set_all_the_same(node, monkeypatch):
    def without_the_capability(path, value):
        if path.endswith("/disable"):
            raise OSError(errno.EPERM, "Operation not permitted")
        as_the_kernel(path, value)

    monkeypatch.setattr(files, "write_attribute", without_the_capability)
    gold = profile("gold", epp="performance", cStates={"C6": False})
    [(_, warning)] = node.settle((ISOLATED, 2), (GOLD, "gold"), profiles=[gold]).warnings
    assert ("add SYS_ADMIN to securityContext.capabilities.add" in warning, node.tuned()) == (True, {2: FAST})
    node.settle(profiles=[IDLE])
    assert node.settle((ISOLATED, 2), (GOLD, "gold"), profiles=[IDLE, gold]).cpu_profiles == {"idle": "0-1,3"}


@pytest.mark.parametrize("mistake", [{"cStates": {"c6": False}}, {"min": 3400, "max": 3700}])
def test_a_holder_keeps_its_settings_when_an_edit_makes_its_profile_unfit(node, mistake):
    held = (ISOLATED, 2), (GOLD, "gold")
    node.settle(*held, profiles=[IDLE, profile("gold", epp="performance")])
    edited = [IDLE, profile("gold", epp="performance", **mistake)]
    [(_, warning)] = node.settle(*held, profiles=edited).warnings
    assert (node.tuned()[2], "keeps the present settings of CPUs 2: CPU 2 cannot" in warning) == (FAST, True)
    node.settle(profiles=edited)
    assert node.tuned()[2] == SLOW


@pytest.mark.parametrize(("governor", "afterwards"), [("powersave", "default"), ("performance", "performance")])
def test_a_preference_that_amd_pstate_cannot_name_is_tuned_and_returned_to_the_firmwares(
    node, unreadable, monkeypatch, governor, afterwards
):
    def as_amd_pstate(path, value):
        as_the_kernel(path, value)
        if path.endswith(FILES[1]):
            unreadable.clear()

    monkeypatch.setattr(files, "write_attribute", as_amd_pstate)
    node.file(2, FILES[0]).write_text(governor)
    unreadable[f"policy2/{FILES[1]}"] = errno.EINVAL
    assert (node.settle(*HELD).warnings, node.tuned()) == ([], {2: FAST})
    assert (node.settle().warnings, node.tuned()) == ([], {2: f"{governor} {afterwards} 800000 3600000"})


def test_a_limit_that_the_kernel_clamps_is_left_alone_and_drift_from_it_is_corrected(node, monkeypatch):
    written = []

    def under_a_thermal_limit(path, value):
        written.append(Path(path).name)
        sysfs_writes.write_attribute(path, str(min(int(value), 3000000)) if value.isdecimal() else value)

    def rewritten():
        written.clear()
        node.feature.reconcile(None, None)
        return list(written)

    monkeypatch.setattr(files, "write_attribute", under_a_thermal_limit)
    node.file(2, "scaling_max_freq").write_text("3000000\n")
    node.settle(*HELD)
    rewritten()
    assert rewritten() == rewritten() == []
    for _ in range(2):
        node.file(2, "scaling_min_freq").write_text("1200000\n")
        assert (rewritten(), rewritten()) == (["scaling_min_freq"], [])
    assert node.tuned() == {2: "powersave performance 3000000 3000000"}
