"""tests/integration/test_claims.py shows that Kubernetes agrees."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.dra.attributes import attributes_of, slice_device
from core.dra.selectors import MAX_SELECTOR_BYTES, SelectorError, check, evaluate
from core.kube.resource_api import DeviceAttribute, SliceDevice
from tests.builders import pool
from tests.selectors import AT_LEAST_16, CARD, MALFORMED, MISTAKEN, SOUND
from tests.serving import seeded

GPUS = pool(groups=[{"gpu": [{}]}]).spec
DEVICE = slice_device("gpu-0", attributes_of(GPUS), CARD)
FOREIGN = SliceDevice("a", {"cuda": DeviceAttribute(version="12.4.0-rc.2"), "mig": DeviceAttribute(boolean=True)})
THEIRS = 'device.attributes["gpu.example.com"]'


def complaint(expression, spec=GPUS):
    with pytest.raises(SelectorError) as refused:
        check(expression, spec)
    return str(refused.value)


@pytest.mark.parametrize(("expression", "selects"), SOUND.items(), ids=range(len(SOUND)))
def test_a_sound_selector_passes_and_chooses(expression, selects):
    check(expression, GPUS)
    assert evaluate(expression, "devwarden.io", DEVICE) is selects


@pytest.mark.parametrize(("expression", "expected"), (MALFORMED | MISTAKEN).items())
def test_a_mistake_is_named_with_its_place(expression, expected):
    assert complaint(expression)[: len(expected)] == expected


def test_the_attributes_are_those_of_the_pools_kind():
    assert "have no capacity" in complaint(AT_LEAST_16, pool().spec)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (" \n", "it is empty"),
        ("é" * (MAX_SELECTOR_BYTES // 2 + 1), "over the limit of 4,096 bytes"),
        ("(" * 2000 + "true" + ")" * 2000, "nest it less deeply"),
        ("device" + ".a" * 2000, "nest it less deeply"),
    ],
    ids=["empty", "long", "brackets", "fields"],
)
def test_size_and_depth_are_bounded(expression, expected):
    assert expected in complaint(expression)


@seeded
@given(st.sampled_from(list(SOUND)[:13]), st.integers(0, 90), st.integers(0, 9), st.text(max_size=3))
def test_a_damaged_selector_passes_or_is_refused(expression, start, length, inserted):
    with suppress(SelectorError):
        check(expression[:start] + inserted + expression[start + length :], GPUS)


@pytest.mark.parametrize(
    ("expression", "selects"),
    [
        (f"{THEIRS}.mig", True),
        (f'{THEIRS}.cuda.isLessThan(semver("12.4.0")) && {THEIRS}.cuda.isLessThan(semver("12.4.0-rc.10"))', True),
        (f'{THEIRS}.cuda.compareTo(semver("12.3.9")) > 0 && {THEIRS}.cuda.minor() == 4', True),
        ('"memory" in device.capacity["devwarden.io"]', False),
        ('"devwarden.io" in device.attributes', False),
    ],
)
def test_another_drivers_devices_are_judged_too(expression, selects):
    assert evaluate(expression, "gpu.example.com", FOREIGN) is selects


@pytest.mark.parametrize(
    ("expression", "expected"), [(AT_LEAST_16, 'no such key: "memory"'), (f"{THEIRS}.cuda", "neither true nor false")]
)
def test_a_failure_is_not_taken_for_false(expression, expected):
    with pytest.raises(SelectorError, match=expected):
        evaluate(expression, "gpu.example.com", FOREIGN)


def test_threads_may_share_the_library():
    def judge(gibibytes):
        expression = AT_LEAST_16.replace("16", str(gibibytes))
        check(expression, GPUS)
        return evaluate(expression, "devwarden.io", DEVICE)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(judge, range(100))) == [size <= 24 for size in range(100)]
