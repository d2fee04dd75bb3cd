"""A generated `dev` and `sys`, which can be changed while the plugin watches.

The tree is a function of the devices in its record, so any process can open it and carry on. A folder without a
record is somebody else's, and is never written to.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from core.errors import UserError
from core.kube.meta import Struct
from core.modules import modules_in
from fakedev import writing
from fakedev.layout import Entry, Node, Spec

# Inside sys, because a container may be given dev and sys as two volumes under a root that it cannot write.
RECORD = "sys/.fakedev.json"

State = Literal["plugged", "broken", "unplugged"]


class _Device(Struct, frozen=True):
    kind: str
    fields: dict[str, Any]
    state: State = "plugged"


class _Record(Struct, frozen=True):
    nodes: bool = False
    devices: dict[str, _Device] = {}


@cache
def kinds() -> dict[str, type[Spec]]:
    return {module.__name__.split(".")[1]: module.SPEC for module in modules_in("fakedev") if hasattr(module, "SPEC")}


class Tree:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Use `create` or `open`."""
        # Not resolved: /proc/PID/root leads elsewhere once it has been read as a link.
        self.root = Path(root).absolute()

    @classmethod
    def create(cls, root: str | os.PathLike[str], nodes: bool | None = False, devices: Iterable[Spec] = ()) -> "Tree":
        """In a new or empty folder, or in place of an earlier tree.

        `nodes` chooses between real character devices and plain files. None takes the former where it may.
        """
        tree, record = cls(root), _Record(devices=_named(devices))
        layout = _layout(record)
        with tree._explained():
            tree._claim()
        with tree._locked() as old:
            record = replace(record, nodes=nodes is not False and writing.may_make_nodes(tree.root))
            if nodes and not record.nodes:
                raise UserError(f"making character devices in {root} is not permitted: be root, or use plain files")
            writing.change(tree.root, _layout(old), {}, old.nodes)
            tree._save(record)
            writing.change(tree.root, {}, layout, record.nodes)
        return tree

    @classmethod
    def open(cls, root: str | os.PathLike[str]) -> "Tree":
        tree = cls(root)
        if not os.path.isfile(tree.root / RECORD):
            raise UserError(f"{root} is not a generated tree: make one with `devwarden fakedev generate`")
        return tree

    @property
    def has_nodes(self) -> bool:
        """Whether its device files are real ones, which a container runtime can hand over."""
        with self._locked() as record:
            return record.nodes

    def states(self) -> dict[str, State]:
        """By name."""
        with self._locked() as record:
            return {name: device.state for name, device in record.devices.items()}

    def plug(self, spec: Spec | str) -> str:
        """Plugs in a new device, in place of any of that name, or an unplugged one by name. Returns the name."""
        if isinstance(spec, str):
            return self._move(spec, "plugged", unless="broken")
        [(name, device)] = _named([spec]).items()
        with self._locked() as record:
            without = replace(record, devices={key: each for key, each in record.devices.items() if key != name})
            final = replace(record, devices=without.devices | {name: device})
            self._apply(record, *([without] if name in record.devices else []), final)
        return name

    def update(self, spec: Spec) -> None:
        """Changes a plugged device in place, as its driver would."""
        with self._locked() as record:
            self._apply(record, replace(record, devices=record.devices | _named([spec])))

    def unplug(self, name: str) -> None:
        self._move(name, "unplugged")

    def break_(self, name: str) -> None:
        self._move(name, "broken", unless="unplugged")

    def mend(self, name: str) -> None:
        self._move(name, "plugged", unless="unplugged")

    def _move(self, name: str, state: State, unless: State | None = None) -> str:
        with self._locked() as record:
            name = name if name in record.devices else name.removeprefix("/dev/")
            device = record.devices.get(name)
            if device is None:
                raise UserError(f"{self.root} has no device {name!r}: it has {', '.join(record.devices) or 'none'}")
            if device.state == unless:
                raise UserError(f"{name} is {unless}: {'mend it' if unless == 'broken' else 'plug it in'} instead")
            self._apply(record, replace(record, devices=record.devices | {name: replace(device, state=state)}))
        return name

    def _apply(self, *steps: _Record) -> None:
        """Every step is laid out first, so that a mistake changes nothing."""
        for old, new in pairwise([_layout(step) for step in steps]):
            writing.change(self.root, old, new, steps[0].nodes)
        self._save(steps[-1])

    def _claim(self) -> None:
        if (self.root / RECORD).is_file():
            return
        self.root.mkdir(parents=True, exist_ok=True)
        # An empty dev or sys is a volume that was mounted for the purpose.
        for entry in self.root.iterdir():
            if entry.name not in ("dev", "sys") or entry.is_symlink() or not entry.is_dir() or any(entry.iterdir()):
                raise UserError(f"{self.root} holds {entry.name}, which fakedev did not make: use an empty folder")
        for half in ("dev", "sys"):
            (self.root / half).mkdir(exist_ok=True)
        self._save(_Record())

    def _save(self, record: _Record) -> None:
        draft = self.root / f"{RECORD}.draft"
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(self.root / RECORD)

    @contextmanager
    def _locked(self) -> Iterator[_Record]:
        with self._explained():
            folder = os.open(self.root / "sys", os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield msgspec.json.decode((self.root / RECORD).read_bytes(), type=_Record)
            finally:
                os.close(folder)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"cannot write {error.filename or self.root}: {error.strerror}") from error
        except msgspec.DecodeError as error:
            raise UserError(f"{self.root / RECORD} is damaged ({error}): remove the tree and generate it") from error


def _named(specs: Iterable[Spec]) -> dict[str, _Device]:
    devices = {}
    for spec in specs:
        name = spec.name or spec.default_name
        if name in devices:
            raise UserError(f"two devices are called {name}: change one")
        devices[name] = _Device(type(spec).__module__.split(".")[1], msgspec.to_builtins(spec))
    return devices


def _layout(record: _Record) -> dict[str, Entry]:
    """By path, in the order of writing."""
    entries: dict[str, Entry] = {}
    owners: dict[str, str] = {}
    plugged: dict[type[Spec], dict[Spec, bool]] = {}
    for name, device in record.devices.items():
        if device.state == "unplugged":
            continue
        spec = msgspec.convert(device.fields, kinds()[device.kind])
        plugged.setdefault(type(spec), {})[spec] = device.state == "broken"
        if owners.setdefault(place := f"{device.kind} {spec.place}", name) != name:
            raise UserError(f"{name} and {owners[place]} both have {place}: unplug or change one")
        for entry in spec.layout(device.state == "broken"):
            earlier, entries[entry.path] = entries.get(entry.path), entry
            # Otherwise the later one wins, as it does when udev makes one by-id link for two sticks.
            if earlier and Node in (type(earlier), type(entry)):
                raise UserError(f"{name} and {owners[entry.path]} both have {entry.path}: unplug or change one")
            owners[entry.path] = name
    entries |= {entry.path: entry for kind, specs in plugged.items() for entry in kind.common(specs)}
    writing.check(entries)
    return entries
