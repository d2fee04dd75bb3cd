"""Faults of devices and pools, and of the agent's means to read them."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from lab.chaos import cast
from lab.chaos.cast import FIXED, GRACE_SECONDS, GUARDED, NODES, PROBE_FILE, PROBED, SWITCHING, Pool
from lab.chaos.history import Trouble
from lab.chaos.plan import Fault
from lab.chaos.target import PATIENCE_SECONDS, Target, persist
from lab.testing.blocking import blocked
from lab.testing.site import Site
from lab.testing.workloads import Manifest
from lab.waiting import wait_for

# Long enough for a wrong eviction to happen.
_PAST_GRACE_SECONDS = GRACE_SECONDS + 2.5


def fail_probe(target: Target, fault: Fault) -> None:
    serial = PROBED.serials[NODES.index(fault.node)]
    target.through_the_lull("failing probe", serial, partial(_failing, target))


def fail_guarded_probe(target: Target, _: Fault) -> None:
    target.through_the_lull("failing probe", GUARDED.serials[0], partial(_failing, target))


def drain(target: Target, fault: Fault) -> None:
    target.through_the_lull("drain", PROBED.serials[fault.pick % 2], partial(_quarantined, target))


def quarantine(target: Target, fault: Fault) -> None:
    """Its holder must stay. Then that is deleted, so that a new pod waits for the stick."""
    serial, site = PROBED.serials[(fault.pick + 1) % 2], target.site
    target.through_the_lull("quarantine", serial, partial(_quarantined, target))
    time.sleep(_PAST_GRACE_SECONDS)
    for pod in persist(partial(site.pods, "probed")):
        if pod["spec"].get("nodeName") == FIXED[serial].node:
            persist(partial(site.delete, "Pod", pod["metadata"]["name"]))


def deny_reads(target: Target, fault: Fault) -> None:
    """Of every stick's vendor on one node, and of a probe on the other. The agent has no capability to override it."""
    folder = target.root(fault.node) / "sys/bus/usb/devices"
    files = [*(folder / stick.name / "idVendor" for stick in folder.iterdir()), _probe_elsewhere(target, fault)]
    try:
        _chmod(files, 0)
        _let_it_read(target, fault)
    finally:
        _chmod(files, 0o644)


def block_reads(target: Target, fault: Fault) -> None:
    """Of a stick's vendor on one node, and of a probe on the other."""
    with ExitStack() as blocks:
        blocks.enter_context(blocked(_file(target, PROBED.serials[NODES.index(fault.node)], "idVendor")))
        blocks.enter_context(blocked(_probe_elsewhere(target, fault)))
        _let_it_read(target, fault)


def exhaust_descriptors(target: Target, fault: Fault) -> None:
    """The agent keeps what it has open, and can open nothing more."""
    agent = wait_for("a running agent", partial(target.containers, {"plugin"}, [fault.node]), PATIENCE_SECONDS, 0.5)[0]
    prlimit = partial(target.run_beside, agent, "prlimit", f"--pid={agent.pid}")
    if limit := prlimit("--nofile", "--output=SOFT", "--noheadings"):
        try:
            prlimit("--nofile=3:")
            _let_it_read(target, fault)
        finally:
            prlimit(f"--nofile={limit.strip()}:")


def edit_pools(target: Target, fault: Fault) -> None:
    edits = cast.edits(fault.pick, target.history.dra)
    random.Random(fault.pick).shuffle(edits)
    for pools in edits:
        persist(partial(_apply, target.site, pools))
        time.sleep(_PAST_GRACE_SECONDS)
    persist(partial(_apply, target.site, cast.pools(target.history.dra)))


def switch_api(target: Target, fault: Fault) -> None:
    """To DRA, back, and to DRA for the lull. Their pods come to hold devices through both at once."""
    for turn, api in enumerate(("DRA", "DevicePlugin")):
        _switch(target.site, SWITCHING, api, fault.pick + turn)
        time.sleep(2 + min(fault.seconds, 14) / 2)
    for pool in SWITCHING:
        target.through_the_lull("switch", pool.name, partial(_on_dra, target.site, pool, fault.pick))


@contextmanager
def _on_dra(site: Site, pool: Pool, pick: int, _: Trouble) -> Iterator[None]:
    _switch(site, [pool], "DRA", pick)
    try:
        yield
    finally:
        _switch(site, [pool], "DevicePlugin", pick + 1)


def _switch(site: Site, pools: Sequence[Pool], api: str, pick: int) -> None:
    """Also deletes a pod of each, whose replacement meets the change."""
    for pool in pools:
        persist(partial(site.patch, "DevicePool", pool.name, {"spec": {"api": api}}))
        if pods := persist(partial(site.pods, pool.app)):
            persist(partial(site.delete, "Pod", pods[pick % len(pods)]["metadata"]["name"]))


def _apply(site: Site, wanted: dict[str, Manifest]) -> None:
    present = {pool["metadata"]["name"] for pool in site.items("DevicePool")}
    for name in present - wanted.keys():
        site.delete("DevicePool", name)
    for name, pool in wanted.items():
        if name in present:
            site.patch("DevicePool", name, {"spec": pool["spec"]})
        else:
            site.create(pool)


@contextmanager
def _failing(target: Target, trouble: Trouble) -> Iterator[None]:
    file = _file(target, trouble.subject, PROBE_FILE)

    def write(text: str) -> None:
        """In place of the file, which another fault may have blocked."""
        file.with_suffix(".draft").write_text(text)
        file.with_suffix(".draft").replace(file)

    write("0\n")
    try:
        yield
    finally:
        write("1\n")


@contextmanager
def _quarantined(target: Target, trouble: Trouble) -> Iterator[None]:
    def order(entry: Manifest | None) -> None:
        spec = {"quarantine": {cast.STICK_IDS[trouble.subject]: entry}}
        persist(partial(target.site.patch, "NodeDevices", FIXED[trouble.subject].node, {"spec": spec}))

    order({"reason": trouble.label, "drain": trouble.kind == "drain"})
    try:
        yield
    finally:
        order(None)


def _file(target: Target, serial: str, name: str) -> Path:
    return target.root(FIXED[serial].node) / cast.stick(serial, FIXED[serial]).sysfs.lstrip("/") / name


def _probe_elsewhere(target: Target, fault: Fault) -> Path:
    return _file(target, PROBED.serials[1 - NODES.index(fault.node)], PROBE_FILE)


def _chmod(files: list[Path], mode: int) -> None:
    for file in files:
        with suppress(FileNotFoundError):  # It is an interface's, or its stick has been pulled out.
            file.chmod(mode)


def _let_it_read(target: Target, fault: Fault) -> None:
    """A change under /dev makes the agent scan."""
    file = target.root(fault.node) / "dev/chaos"
    file.touch()
    file.unlink(missing_ok=True)
    time.sleep(_PAST_GRACE_SECONDS + fault.seconds)
