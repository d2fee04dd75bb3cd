"""What a release stored is read whole by later ones, and what later ones add does not trouble it."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
import yaml

from certs.issuing import issue_ca, issue_serving, to_pem
from certs.secret import NAME, SECRETS, changes, recover
from core.catalog.pools import Catalog
from manifests.crds import DEFINITIONS
from plugin.agent import state
from plugin.dra import allocations
from plugin.features.interface import FeatureContext
from plugin.features.runner import create_features
from plugin.host.state_file import StateFile
from tests.plugin.evaluation.world import World, stick

KINDS = {definition.kind.name: definition.kind for definition in DEFINITIONS}


def from_a_newer_release(value, decoded):
    """With one more field wherever there is a struct."""
    if isinstance(decoded, msgspec.Struct):
        parts = {field.encode_name: getattr(decoded, field.name) for field in msgspec.structs.fields(decoded)}
        return {key: from_a_newer_release(each, parts.get(key)) for key, each in value.items()} | {"novelty": [{}]}
    if isinstance(decoded, dict):
        by_text = {str(key): each for key, each in decoded.items()}
        return {key: from_a_newer_release(each, by_text[key]) for key, each in value.items()}
    if isinstance(decoded, tuple | list):
        return list(map(from_a_newer_release, value, decoded))
    return value


def plain(decoded):
    return json.loads(msgspec.json.encode(decoded))


def objects(release):
    for file in sorted((release / "objects").glob("*.yaml")):
        for document in yaml.safe_load_all(file.read_text()):
            yield document, msgspec.convert(document, KINDS[document["kind"]].struct)


def test_each_object_is_read_whole_also_with_fields_from_a_newer_release(release):
    found = list(objects(release))
    assert {document["kind"] for document, _ in found} >= {"DevicePool", "NodeDevices", "PowerConfig", "PowerProfile"}
    for document, decoded in found:
        kind = KINDS[document["kind"]]
        assert {"apiVersion": kind.api_version, "kind": kind.name} | plain(decoded) == document
        assert msgspec.convert(from_a_newer_release(document, decoded), kind.struct) == decoded


def test_each_pool_config_and_profile_is_still_accepted(release):
    def of(kind):
        return [decoded for document, decoded in objects(release) if document["kind"] == kind]

    catalog = Catalog.of(of("DevicePool"), of("PowerConfig"), of("PowerProfile"))
    assert (catalog.invalid, catalog.conflicts, catalog.power_objections) == ({}, {}, {})
    assert catalog.pools.keys() >= {each.status.resource for each in of("DevicePool") + of("PowerProfile")} - {""}


@pytest.fixture
def state_files(monkeypatch, tmp_path):
    """By name, the struct of each file that the agent and its features open."""
    opened, original = {state.FILE_NAME: state.State}, StateFile.__init__
    opened[allocations.FILE_NAME] = allocations._Stored

    def note(self, folder, name, struct):
        opened[name] = struct
        original(self, folder, name, struct)

    monkeypatch.setattr(StateFile, "__init__", note)
    context = FeatureContext(str(tmp_path), "/", tmp_path, "boot-1", frozenset(), lambda: None)
    create_features(context)
    return opened


def test_every_state_file_carries_a_version(state_files):
    assert [name for name, struct in state_files.items() if msgspec.structs.fields(struct)[0].name != "version"] == []


def test_each_state_file_is_read_whole_also_with_fields_from_a_newer_release(release, state_files, tmp_path):
    samples = sorted(release.glob("state*/*"))
    assert release / "state" / state.FILE_NAME in samples
    for file in samples:
        name, stored = file.name, json.loads(file.read_text())
        loaded = StateFile(Path(shutil.copy(file, tmp_path)).parent, name, state_files[name]).load()
        assert plain(loaded) == stored
        (tmp_path / name).write_text(json.dumps(from_a_newer_release(stored, loaded)))
        assert StateFile(tmp_path, name, state_files[name]).load() == loaded


def test_an_upgraded_agent_evicts_no_holder_but_the_one_whose_stick_went_meanwhile(release, tmp_path):
    """That takes the same ids, file marks and digests as the release wrote."""
    stored, world = msgspec.json.decode((release / "state/state.json").read_bytes(), type=state.State), World(tmp_path)
    world.pools, world.holdings, world.memory = stored.desired.pools, stored.holdings, stored.memory
    world.tree.plug(stick("SN1"))
    assert [holding.name for holding in stored.holdings] == ["kept", "unplugged"]
    assert world.lost_in_the_end() == {"unplugged": "it is no longer on the node"}
    assert world.offers == {"usb-10c4-ea60-SN1": True, "usb-10c4-ea60-SN2": False}


def test_the_certificate_secret_is_read_whole_and_left_as_it_is(release):
    """The sample has the layout. Its keys are made here, so that none is checked in."""
    sample, now = json.loads((release / "secret.json").read_text()), 1_800_000_000
    pairs = {
        "ca": (ca := issue_ca(now)),
        "tls": issue_serving(ca, now),
        "next-ca": issue_ca(now),
        "retired": issue_ca(now),
    }
    data = {}
    for key, text in sample["stringData"].items():
        stem, _, suffix = key.partition(".")
        made = {"crt": to_pem(pairs[stem].certificate), "key": pairs[stem].key_pem}[suffix] if suffix else text.encode()
        assert not suffix or made.startswith(f"-----BEGIN {text}-----".encode())
        data[key] = made
    ring = recover(data | {"novelty": b"x"}, b"", now)
    assert (sample["metadata"]["name"], sample["kind"]) == (NAME, SECRETS.name)
    assert changes(data | {"novelty": b"x"}, ring) == {}
    assert ring.bundle == data["ca.crt"] + data["next-ca.crt"] + data["retired.crt"]
