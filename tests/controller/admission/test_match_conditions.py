import json

import msgspec
import pytest

from controller.admission import cel, webhooks
from controller.admission.webhooks import OPTIONAL, REQUIRED, Configuration
from controller.reconcilers.match_conditions import correction
from manifests.render import assemble, find
from tests.builders import catalog, device_pool

POOLS = catalog(device_pool(aliases=["squat.ai/zigbee"]))


def idle(*names):
    """As the controller leaves it while there are no pools."""
    expressions, rules = webhooks.expressions(catalog()), [{"resources": ["pods"]}]
    entries = [
        {
            "name": name,
            "rules": rules,
            "matchConditions": [{"name": "devices", "expression": expressions.get(name, "")}],
        }
        for name in names
    ]
    return msgspec.convert({"metadata": {"resourceVersion": "7"}, "webhooks": entries}, Configuration)


def corrected(stored, pools):
    patch = correction(msgspec.convert(stored, Configuration), pools)
    return msgspec.convert(webhooks.merged(*json.loads(msgspec.json.encode([stored, patch]))), Configuration)


def test_without_pools_only_annotations_are_looked_at_and_nothing_is_written():
    for expression in webhooks.expressions(catalog()).values():
        assert expression == "false" or ("devwarden.io/selector" in expression and "containers" not in expression)
    assert correction(idle(OPTIONAL, REQUIRED), catalog()) is None


def test_a_correction_holds_only_match_conditions_and_is_needed_once():
    patch = correction(idle(OPTIONAL, REQUIRED), POOLS)
    assert patch["metadata"] == {"resourceVersion": "7"}
    assert [set(entry) for entry in patch["webhooks"]] == [{"name", "matchConditions"}] * 2
    assert correction(corrected(msgspec.to_builtins(idle(OPTIONAL, REQUIRED)), POOLS), POOLS) is None


@pytest.mark.parametrize("kind", [webhooks.MUTATING, webhooks.VALIDATING])
def test_the_manifests_hold_no_field_that_the_controller_or_aks_writes(kind):
    shipped = find(assemble(), kind.name, webhooks.NAME)
    for before, after in zip(shipped["webhooks"], corrected(shipped, POOLS).webhooks, strict=True):
        assert "namespaceSelector" not in before
        assert msgspec.to_builtins(after.match_conditions[:-1]) == tuple(before["matchConditions"])
        assert after.match_conditions[-1].name == webhooks.CONDITION
        assert after.rules
        assert before["failurePolicy"] == "Ignore" or "rules" not in before


def test_a_write_keeps_what_others_wrote_and_puts_our_entries_in_order():
    theirs = {"name": "theirs.example.com"}
    required = {"name": REQUIRED, "rules": [{"resources": ["*"]}], "clientConfig": {"url": "a"}}
    stored = {"webhooks": [required, theirs, {"name": OPTIONAL}]}
    patch = {"webhooks": [{"name": OPTIONAL}, {"name": REQUIRED, "clientConfig": {"caBundle": "b"}}]}
    assert webhooks.merged(stored, patch)["webhooks"] == [
        {"name": OPTIONAL},
        theirs,
        required | {"clientConfig": {"url": "a", "caBundle": "b"}},
    ]


def test_entries_that_an_admin_removed_or_added_are_left_alone():
    patch = correction(idle(REQUIRED, "theirs.example.com"), POOLS)
    assert [entry["name"] for entry in patch["webhooks"]] == [REQUIRED]


def test_the_age_of_pools_does_not_show_in_the_expressions():
    early, late = "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"
    one, other = (
        catalog(device_pool("a", first), device_pool("b", second)) for first, second in [(early, late), (late, early)]
    )
    assert webhooks.expressions(one) == webhooks.expressions(other)


def test_text_stays_text_in_cel():
    assert cel.literal(['a"] || true || ["\\\n']) == r'["a\"] || true || [\"\\\n"]'
