"""Converts Kubernetes Power Manager's objects. Profiles keep their resource names, so pods run unchanged."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain, count

import msgspec
from msgspec.structs import replace

from cli.migrate.power_nodes import named_profiles, node_settings
from core.apis.node_power import NodeSettings
from core.apis.power import POWER_MANAGER_DOMAIN, PowerConfigSpec, PowerProfileSpec
from core.apis.power_validation import check_config, check_profile
from core.apis.validation import DOMAIN
from core.catalog.power import built_in
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import LabelRequirement, LabelSelector, Struct
from core.names import API_VERSION, GROUP
from core.text.cpulists import MAX_CPUS, format_cpus
from core.text.escaping import printable
from core.yamlfile import Decoder, Value, refuse, suggestion, value_of

_FIRST_VERSION = f"{POWER_MANAGER_DOMAIN}/v1alpha1"
_VERSIONS = (f"{POWER_MANAGER_DOMAIN}/v1", _FIRST_VERSION)
_SHARED_LABEL = f"power.{GROUP}/shared-profile"
_CONVERTED = ("PowerConfig", "PowerProfile", "PowerWorkload", "Uncore", "CStates", "TimeOfDay")
_LEFT_BEHIND = {
    "TimeOfDayCronJob": "it is made from a TimeOfDay, so give that",
    "PowerNode": "it is a report, and NodeDevices takes its place",
    "PowerPod": "it holds no settings",
}


class _Config(Struct, frozen=True):
    power_node_selector: dict[str, str] = {}
    power_profiles: tuple[str, ...] = ()
    custom_devices: tuple[str, ...] = ()


class _Profile(Struct, frozen=True):
    name: str = ""
    min: int = 0
    max: int = 0
    epp: str = ""
    governor: str = "powersave"
    shared: bool = False


def claims(document: Value) -> bool:
    return document.at("apiVersion").text.lower() in _VERSIONS


installs = claims


def installed(api: Api) -> list[Value]:
    """A cluster may serve the same objects under both versions."""
    return next(filter(None, (_objects(api, version) for version in _VERSIONS)), [])


def _objects(api: Api, version: str) -> list[Value]:
    documents = []
    for kind in _CONVERTED:
        try:
            pages = list(api.pages(f"/apis/{version}/{kind.lower().removesuffix('s')}s", {}))
        except ApiError as error:
            # Whoever has come for another project's settings may have no right to ask for these.
            if error.code in (403, 404):
                continue
            raise
        objects = (msgspec.json.decode(item) for page in pages for item in page.items or ())
        documents += [value_of(each, f"{kind} {each['metadata']['name']}") for each in objects]
    return documents


def convert(documents: list[Value]) -> tuple[list[dict[str, object]], list[str]]:
    decoder = Decoder(ignore_unknown=True)
    configs, profile_documents, workloads, uncores, c_states, schedules = _by_kind(documents, decoder)
    if len(configs) > 1:
        raise configs[1].mistake("this is a second PowerConfig, and only one counts: remove one")
    config = _config(configs[0], decoder) if configs else PowerConfigSpec(resource_domain=POWER_MANAGER_DOMAIN)
    profiles = _profiles(profile_documents, decoder)
    shared = [each for each in workloads if _is_shared(each, decoder)]
    reserved, with_profiles = _reserved(
        [*shared, *(each for each in schedules if each.at("spec", "reservedCPUs").content)], decoder
    )
    settings = (*node_settings(uncores, c_states, schedules, decoder), *with_profiles)
    config = replace(config, reserved_cpus=reserved, node_settings=settings)
    if problem := next(check_config(config), None):
        raise documents[0].mistake(f"the PowerConfig would be refused: {problem}")
    _mark_shared(profiles, profile_documents, shared, decoder)
    _place_shared(profiles, shared, documents[0], decoder)

    in_force = {name: spec for name in config.power_profiles if (spec := built_in(name))} | profiles
    for name in (name for name, spec in in_force.items() if spec.epp == "power" and not spec.max):
        fix = "to save power, give it `min` and `max` in a PowerProfile"
        decoder.warn(
            documents[0], f"the profile {name} stays within 200 MHz of the highest frequency, as it was: {fix}"
        )
    for name in sorted(named_profiles(settings) - in_force.keys()):
        fix = "add it to the PowerConfig's `powerProfiles`" if built_in(name) else "give its PowerProfile too"
        effect = f"the profile {printable(name, 60)} is named and not defined, so what names it has no effect"
        decoder.warn(documents[0], f"{effect}: {fix}")

    names = _object_names(profiles)
    manifests = [_manifest("PowerProfile", names[name], replace(spec, name=name)) for name, spec in profiles.items()]
    if configs or manifests or settings:
        manifests.insert(0, _manifest("PowerConfig", "default", config))
        if not configs:
            decoder.warn(documents[0], "no PowerConfig was given, so the one printed selects every node")
        decoder.warn(documents[0], "remove Power Manager first, and install devwarden with the `power` overlay")
    return manifests, decoder.warnings


def _by_kind(documents: list[Value], decoder: Decoder) -> list[list[Value]]:
    """The documents of each converted kind, in that order."""
    kinds = {kind.lower(): kind for kind in (*_CONVERTED, *_LEFT_BEHIND)}
    found: dict[str, list[Value]] = {kind: [] for kind in _CONVERTED}
    for document in documents:
        typed = document.at("kind")
        if not (kind := kinds.get(typed.text.lower())):
            fix = suggestion(typed.text, kinds.values())
            raise typed.mistake(f"'{printable(typed.text, 60)}' is not a kind of {POWER_MANAGER_DOMAIN}: {fix}")
        decoder.check_keys(document, ("apiVersion", "kind", "metadata", "spec", "status"), f"a {kind}")
        if kind in found:
            found[kind].append(document)
        else:
            decoder.warn(document, f"{kind} {_name(document)} is not carried over: {_LEFT_BEHIND[kind]}")
    return list(found.values())


def _config(document: Value, decoder: Decoder) -> PowerConfigSpec:
    old = decoder.decode(document.at("spec"), _Config, "`spec`")
    spec = PowerConfigSpec(old.power_node_selector, old.power_profiles, old.custom_devices, POWER_MANAGER_DOMAIN)
    refuse(check_config(spec), document)
    return spec


def _profiles(documents: list[Value], decoder: Decoder) -> dict[str, PowerProfileSpec]:
    """By the name that pods use."""
    profiles = {}
    for document in documents:
        old = decoder.decode(document.at("spec"), _Profile, "`spec`")
        name = old.name or document.at("metadata", "name").text
        if name in profiles:
            raise document.at("spec", "name").mistake(f"two profiles are called {name}: rename one")
        profiles[name] = PowerProfileSpec(name, old.min, old.max, old.epp, old.governor, old.shared)
        refuse(check_profile(profiles[name], name), document)
        if _is_of_first_version(document) and name.startswith(f"{old.epp.replace('_', '-')}-") and old.epp != "power":
            fix = "remove it unless pods ask for it, or give it a `nodeSelector`"
            decoder.warn(document, f"the profile {name} was made for one node, and is now on all of them: {fix}")
    return profiles


def _is_shared(workload: Value, decoder: Decoder) -> bool:
    all_cores = workload.at("spec", "allCores")
    if all_cores.text and decoder.decode(all_cores, bool, "`allCores`"):
        return True
    decoder.warn(workload, f"PowerWorkload {_name(workload)} is not carried over: the agent finds a pod's CPUs itself")
    return False


def _reserved(workloads: list[Value], decoder: Decoder) -> tuple[str, list[NodeSettings]]:
    """The CPUs, and their profiles. Each entry is a CPU or, since Power Manager 2.4, a list of cores with a profile."""
    lists, settings = [], []
    for workload in workloads:
        by_profile: dict[str, list[int]] = defaultdict(list)
        reserved = workload.at("spec", "reservedCPUs")
        for entry in reserved.items if isinstance(reserved.content, list) else [reserved] if reserved.content else []:
            if entry.entries:
                decoder.check_keys(entry, ("cores", "powerProfile"), "an entry of `reservedCPUs`")
                by_profile[entry.at("powerProfile").text] += decoder.decode(entry.at("cores"), list[int], "`cores`")
            else:
                by_profile[""].append(decoder.decode(entry, int, "an entry of `reservedCPUs`"))
        cpus = set(chain(*by_profile.values()))
        if any(not 0 <= cpu < MAX_CPUS for cpu in cpus):
            raise reserved.mistake(f"`reservedCPUs` has a number that is no CPU's: write 0 to {MAX_CPUS - 1}")
        lists.append(cpus)
        if profiles := {name: format_cpus(own) for name, own in by_profile.items() if name and own}:
            settings.append(NodeSettings(LabelSelector(_nodes_of(workload, decoder)), reserved_profiles=profiles))
    union = format_cpus(cpu for cpus in lists for cpu in cpus)
    if any(cpus != lists[0] for cpus in lists):
        decoder.warn(workloads[0], f"the nodes reserve different CPUs, and now each reserves all of them: {union}")
    return union, settings


def _nodes_of(workload: Value, decoder: Decoder) -> dict[str, str]:
    return decoder.decode(workload.at("spec", "powerNodeSelector"), dict[str, str], "`powerNodeSelector`")


def _mark_shared(
    profiles: dict[str, PowerProfileSpec], documents: list[Value], workloads: list[Value], decoder: Decoder
) -> None:
    """Before Power Manager 2.3 there was no `shared`, and `epp: power` meant it. No object tells its release."""
    if any(document.at("spec", "shared").text for document in documents):
        return
    saving = [name for name, spec in profiles.items() if spec.epp == "power" and not built_in(name)]
    used = {workload.at("spec", "powerProfile").text for workload in workloads}
    is_old = used.intersection(saving) or any(map(_is_of_first_version, documents))
    for name, spec in profiles.items():
        if spec.epp == "power" and (name in used or (is_old and name in saving)):
            profiles[name] = replace(spec, shared=True)
        elif name in saving:
            fix = "if it was the shared one, as before Power Manager 2.3, also give the PowerWorkload that uses it"
            decoder.warn(documents[0], f"the profile {name} becomes a resource for pods: {fix}")


def _is_of_first_version(document: Value) -> bool:
    return document.at("apiVersion").text.lower() == _FIRST_VERSION


def _place_shared(
    profiles: dict[str, PowerProfileSpec], workloads: list[Value], first: Value, decoder: Decoder
) -> None:
    """There, a workload applies a shared profile to one node. Here the profile names its nodes."""
    selectors: dict[str, list[dict[str, str]]] = {}
    for workload in workloads:
        name = workload.at("spec", "powerProfile").text
        if name not in profiles:
            decoder.warn(workload, f"its profile '{printable(name, 60)}' was not given, so no CPU gets it: add it")
        elif not profiles[name].shared:
            decoder.warn(workload, f"its profile {name} lacks `shared: true`, so no CPU gets it: add that")
        selectors.setdefault(name, []).append(_nodes_of(workload, decoder))
    for name, spec in [(name, spec) for name, spec in profiles.items() if spec.shared]:
        if name not in selectors:
            selectors[name] = [{_SHARED_LABEL: name}]
            fix = f"give that workload too, or label nodes with {_SHARED_LABEL}={name}"
            decoder.warn(first, f"no PowerWorkload uses the shared profile {name}, so no node gets it: {fix}")
        # No pod asks for a shared profile, so a copy may have any name.
        copies = (copy for number in count(2) if (copy := f"{name[:56]}-{number}") not in profiles)
        for selector, each in zip(_any_of(selectors[name]), chain([name], copies), strict=False):
            profiles[each] = replace(spec, node_selector=selector)


def _any_of(selectors: list[dict[str, str]]) -> list[LabelSelector]:
    """The fewest that together select the same nodes. Only those of one and the same label can be joined."""
    alike: dict[object, list[dict[str, str]]] = {}
    for labels in selectors:
        group = alike.setdefault(tuple(labels) if len(labels) == 1 else frozenset(labels.items()), [])
        group += [labels] * (labels not in group)
    return [_joined(*group) for group in alike.values()]


def _joined(first: dict[str, str], *others: dict[str, str]) -> LabelSelector:
    if not others:
        return LabelSelector(first)
    [key] = first
    values = tuple(each[key] for each in (first, *others))
    return LabelSelector(match_expressions=(LabelRequirement(key, "In", values),))


def _object_names(names: Collection[str]) -> dict[str, str]:
    """A profile's name may have characters that an object's may not. No two come out the same."""
    chosen = {name: name for name in names if DOMAIN.fullmatch(name)}
    for name in (name for name in names if name not in chosen):
        plain = name.lower().replace("_", "-").replace(".", "-")
        candidates = chain([plain], (f"{plain}-{number}" for number in count(2)))
        chosen[name] = next(each for each in candidates if each not in chosen.values())
    return chosen


def _manifest(kind: str, name: str, spec: PowerConfigSpec | PowerProfileSpec) -> dict[str, object]:
    fields = {key: value for key, value in msgspec.to_builtins(spec).items() if value}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": fields}


def _name(document: Value) -> str:
    return printable(document.at("metadata", "name").text, 60)
