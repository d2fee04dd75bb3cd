import msgspec

from core.kube.resource_api import ResourceClaim, ResourceSliceSpec, SlicePool


def test_a_slice_with_no_devices_is_read_back_as_it_was_written():
    written = ResourceSliceSpec("example.com", SlicePool("pool", 1, 1), "node-a", ())
    stored = msgspec.json.encode(msgspec.to_builtins(written) | {"devices": None})
    read = msgspec.json.decode(stored, type=ResourceSliceSpec)
    assert (read, read.devices) == (written, ())


def test_a_claim_with_no_requests_can_be_read():
    claim = msgspec.json.decode(b'{"spec": {"devices": {"requests": null}}}', type=ResourceClaim)
    assert claim.spec.devices.requests == ()
