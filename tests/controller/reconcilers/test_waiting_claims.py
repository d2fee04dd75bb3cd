import pytest

from controller.reconcilers.waiting_claims.shortage import Supply
from core.dra.attributes import attributes_of, slice_device
from core.dra.names import slice_pool
from core.kube.resource_api import ResourceSlice, ResourceSliceSpec, SlicePool
from tests.builders import pool

POOL = pool("gpu", api="DRA", groups=[{"gpu": [{}]}])
A, B = (slice_pool(node, POOL.resource) for node in "ab")


def at_least(memory, name="memory"):
    return (f'device.capacity["devwarden.io"].{name}.compareTo(quantity("{memory}")) >= 0',)


def cards(node, resource=POOL.resource):
    sizes = {"small": 8 << 30, "large": 24 << 30}
    devices = [slice_device(name, attributes_of(POOL.spec), {"memory": str(size)}) for name, size in sizes.items()]
    part = SlicePool(slice_pool(node, resource), 1, 1)
    return ResourceSlice(spec=ResourceSliceSpec("devwarden.io", part, node, tuple(devices)))


@pytest.mark.parametrize(
    ("selectors", "count", "held", "said"),
    [
        (at_least("16Gi"), 1, {(A, "large"), (B, "large")}, "hold all of the 2 that its selector matches, among 4"),
        (at_least("48Gi"), 1, set(), "matches none of the 4 in service"),
        (at_least("16Gi", "memroy"), 1, set(), "line 1, column 32"),
        ((), 2, {(A, "small"), (B, "large")}, "no node has over 1 free of the 4 in service"),
    ],
)
def test_the_reason_tells_held_devices_from_excluded_ones(selectors, count, held, said):
    assert said in Supply(POOL, selectors, [cards("a"), cards("b")]).shortage(count, held).message


def test_nothing_is_said_if_a_node_has_enough():
    assert Supply(POOL, at_least("16Gi"), [cards("a"), cards("b")]).shortage(1, {(A, "large")}) is None


def test_another_pools_devices_do_not_count():
    assert Supply(POOL, (), [cards("a", "devwarden.io/other")]).shortage(1, set()).kind == "absent"
