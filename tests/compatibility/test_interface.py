"""A later release may add to what users rely on, and takes nothing away."""

import json

from core.apis.validation import problems
from tests.builders import device_pool
from tests.compatibility.names import names
from tests.compatibility.outputs import outputs


def shape(value, path=""):
    if isinstance(value, dict):
        return {f"{path} is dict"}.union(*(shape(each, f"{path}.{key}") for key, each in value.items()))
    if isinstance(value, list):
        return {f"{path} is list"}.union(*(shape(each, f"{path}[]") for each in value))
    return {f"{path} is {type(value).__name__}"}


def test_every_field_default_command_flag_metric_and_annotation_is_still_there(release):
    present = set(names())
    missing = set((release / "names.txt").read_text().splitlines()) - present
    assert sorted(line for line in missing if not is_a_class_that_can_be_exposed(line)) == []


def is_a_class_that_can_be_exposed(promise):
    """`expose` takes any class, so its type lists none. Validation says whether one is accepted."""
    field, _, value = promise.partition(" may be ")
    if field != "field DevicePool.spec.groups[].usb[].expose[]":
        return False
    selector = {"vendor": "10c4", "product": "ea60", "expose": [json.loads(value)]}
    return not problems(device_pool(groups=[{"usb": [selector]}]))


def test_every_json_output_still_has_its_fields_with_their_types(release, tmp_path):
    samples = {file.stem: json.loads(file.read_text()) for file in (release / "output").iterdir()}
    assert samples
    assert sorted(shape(samples) - shape(outputs(tmp_path))) == []
