"""What a PowerConfig says of whole nodes: uncore frequencies, settings of single CPUs, and a daily schedule."""

from typing import Annotated

from core.apis.devicepool import doc
from core.kube.meta import LabelSelector, Struct


class UncoreRule(Struct, frozen=True):
    min: Annotated[int, doc("The lowest frequency, in MHz: a multiple of 100.")]
    max: Annotated[int, doc("The highest frequency, in MHz: a multiple of 100.")]
    package: Annotated[int | None, doc("Every package by default.")] = None
    die: Annotated[int | None, doc("Every die of the package by default.")] = None


class CStateRule(Struct, frozen=True):
    """Gives exactly one of `cpus`, `profile` and `shared`."""

    states: Annotated[dict[str, bool], doc("Whether each named idle state is enabled. Others are left alone.")]
    cpus: Annotated[str, doc('For these CPUs, reserved ones too: `"5,8-9"`.')] = ""
    profile: Annotated[str, doc("For the CPUs that containers hold with this profile.")] = ""
    shared: Annotated[bool, doc("For each unreserved CPU that no container holds with a profile.")] = False


CStateRules = Annotated[tuple[CStateRule, ...], doc("A CPU follows one rule, in place of its profile's `cStates`.")]


class PodRule(Struct, frozen=True):
    selector: Annotated[LabelSelector, doc("The pods, of those that hold a profile.")]
    profile: Annotated[str, doc("What their CPUs get in its place.")]


class ScheduleEntry(Struct, frozen=True):
    """Each thing that it sets holds until another entry sets it."""

    time: Annotated[str, doc('Of each day, in `timeZone`: `"22:00"` or `"22:00:30"`.')]
    shared_profile: Annotated[str, doc("The profile for each unreserved CPU that has no other.")] = ""
    pods: tuple[PodRule, ...] = ()
    c_states: CStateRules = ()


class NodeSettings(Struct, frozen=True):
    node_selector: Annotated[LabelSelector, doc("Narrows the PowerConfig's nodes.")] = LabelSelector()
    uncore: Annotated[tuple[UncoreRule, ...], doc("A rule for a die beats one for its package, then one for all.")] = ()
    c_states: CStateRules = ()
    reserved_profiles: Annotated[dict[str, str], doc("By profile: the reserved CPUs that get it all the same.")] = {}
    time_zone: Annotated[str, doc("Of the schedule, such as `Europe/Dublin`.")] = "UTC"
    schedule: tuple[ScheduleEntry, ...] = ()
