"""The PowerConfig and PowerProfile resources. Field names, and most defaults, are Kubernetes Power Manager's."""

from typing import Annotated, Literal, NamedTuple

from msgspec import field

from core.apis.devicepool import Conditions, Count, doc
from core.apis.node_power import NodeSettings
from core.kube.meta import Kind, LabelSelector, Object, Struct
from core.names import API_VERSION, GROUP

PROFILE_ANNOTATION = f"{GROUP}/power-profile"
"""For the pod. With `.<container>` appended, for one container."""


class Preference(NamedTuple):
    """What follows from a profile's `epp`."""

    share: int
    """In percent of a node's online CPUs: how many may have the profile."""
    step_down: int
    """In percent of the hardware's frequency range: how far below the top the default `max` is."""
    band: int | None = 200
    """In MHz: how far below `max` the default `min` is. None is the hardware's lowest."""


PREFERENCES = {
    "performance": Preference(40, 0),
    "balance_performance": Preference(60, 25),
    "balance_power": Preference(80, 50),
    "power": Preference(100, 75, None),
    "": Preference(100, 0),
}

POWER_MANAGER_DOMAIN = "power.intel.com"
POWER_MANAGER_PREFERENCES = PREFERENCES | {"power": Preference(100, 0)}
"""For a PowerConfig with that `resourceDomain`, so that pods run as fast as they did before the move."""

Errors = Annotated[tuple[str, ...], doc("What keeps it from being applied, and where.")]


class PowerConfigSpec(Struct, frozen=True):
    power_node_selector: Annotated[dict[str, str], doc("The labels of the nodes to tune. All by default.")] = {}
    power_profiles: Annotated[tuple[str, ...], doc("The built-in profiles to serve.")] = ()
    custom_devices: Annotated[tuple[str, ...], doc("Resources whose devices are CPUs, with their numbers as ids.")] = ()
    resource_domain: Annotated[str, doc("Each profile is served as `<resourceDomain>/<profile>`.")] = f"power.{GROUP}"
    reserved_cpus: Annotated[str, doc('CPUs that neither pods nor a shared profile tune: `"0-1,16-17"`.')] = field(
        default="", name="reservedCPUs"
    )
    cpu_accounting: Annotated[
        Literal["None", "Request"], doc("`Request` adds a container's custom devices to its `cpu` request.")
    ] = "None"
    node_settings: Annotated[
        tuple[NodeSettings, ...], doc("A node takes each setting from the first entry that selects it and has that.")
    ] = ()


class PowerConfigStatus(Struct, frozen=True):
    nodes: Annotated[int, doc("Nodes that offer or apply a profile.")] = 0
    errors: Errors = ()
    conditions: Conditions = ()
    last_good_spec: Annotated[PowerConfigSpec | None, doc("What is in force while `spec` has a mistake.")] = None


class PowerConfig(Object, frozen=True):
    """Turns power profiles on. Of several, the oldest counts."""

    spec: PowerConfigSpec = PowerConfigSpec()
    status: PowerConfigStatus = PowerConfigStatus()


class PowerProfileSpec(Struct, frozen=True):
    name: Annotated[str, doc("What pods call it. The object's name by default.")] = ""
    min: Annotated[int, doc("The lowest frequency, in MHz. By default it follows from `epp`.")] = 0
    max: Annotated[int, doc("The highest frequency, in MHz. By default it follows from `epp`.")] = 0
    epp: Annotated[str, doc("`performance`, `balance_performance`, `balance_power` or `power`.")] = ""
    governor: Annotated[str, doc("The cpufreq governor.")] = "powersave"
    shared: Annotated[bool, doc("Apply it to each unreserved CPU that has no other. It is no resource.")] = False
    c_states: Annotated[dict[str, bool], doc("Whether each named idle state is enabled. Others are left alone.")] = {}
    capacity: Annotated[Count, doc("How many CPUs of a node may have it. By default it follows from `epp`.")] = 0
    node_selector: Annotated[LabelSelector, doc("Narrows the PowerConfig's nodes.")] = LabelSelector()


class PowerProfileStatus(Struct, frozen=True):
    resource: Annotated[str, doc("The resource that it is served as.")] = ""
    nodes: Annotated[int, doc("Nodes that offer it or, if it is shared, apply it.")] = 0
    errors: Errors = ()
    conditions: Conditions = ()
    last_good_spec: Annotated[PowerProfileSpec | None, doc("What is in force while `spec` has a mistake.")] = None


class PowerProfile(Object, frozen=True):
    """Frequency and idle settings for a container's exclusive CPUs."""

    spec: PowerProfileSpec = PowerProfileSpec()
    status: PowerProfileStatus = PowerProfileStatus()


POWER_CONFIGS = Kind(API_VERSION, "PowerConfig", "powerconfigs", PowerConfig)
POWER_PROFILES = Kind(API_VERSION, "PowerProfile", "powerprofiles", PowerProfile)
