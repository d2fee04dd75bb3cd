"""docs/dra.md lists the attributes that slices have, and its selectors are ones that the webhook accepts."""

import re

import pytest

from core.apis.devicepool import KINDS
from core.dra import selectors
from core.dra.attributes import ATTRIBUTES
from tests.builders import device_pool
from tests.manual import ROOT

PAGE = (ROOT / "docs/dra.md").read_text()


def row(attribute):
    groups = "All" if attribute.kinds == KINDS else ", ".join(f"`{kind}`" for kind in attribute.kinds)
    return f"| `{attribute.name}` | {attribute.type} | {groups} | {attribute.meaning} |"


def test_the_table_has_every_attribute_and_no_other():
    assert re.findall(r"^\| `\w+` \| (?:string|int|quantity) \|.*", PAGE, re.M) == list(map(row, ATTRIBUTES))


def test_every_selector_is_accepted():
    spec = device_pool(groups=[{"gpu": [{}]}, {"usb": [{"vendor": "10c4", "product": "ea60"}]}]).spec
    examples = re.findall(r'device\.\w+\["[\w.]+"\]\.[^`\n]+', PAGE)
    assert examples
    for example in examples:
        selectors.check(example, spec)
        with pytest.raises(selectors.SelectorError):
            selectors.check(example.replace('"].', '"].x'), spec)
