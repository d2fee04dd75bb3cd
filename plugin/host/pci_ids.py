"""Names for PCI ids. The database is searched once for each model, and never kept."""

from collections.abc import Iterable
from functools import lru_cache

DATABASES = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids")


@lru_cache(maxsize=256)
def describe(vendor: str, device: str, class_id: str, databases: tuple[str, ...] = DATABASES) -> str:
    """As lspci has it: `Ethernet controller: Intel Corporation I350`. What has no name is given by number."""
    maker, model = _names(databases, vendor, device)
    kind, subkind = _names(databases, f"C {class_id[:2]}", class_id[2:4])
    product = f"{maker} {model or device}" if maker else f"{vendor}:{device}"
    return f"{subkind or kind}: {product}" if kind else product


@lru_cache(maxsize=256)
def model(vendor: str, device: str, databases: tuple[str, ...] = DATABASES) -> str:
    """The product's name alone, such as `DG2 [Arc A770]`; empty if it has none."""
    return _names(databases, vendor, device)[1]


def _names(databases: tuple[str, ...], heading: str, item: str) -> tuple[str, str]:
    for path in databases:
        try:
            with open(path, encoding="utf-8", errors="replace") as lines:
                return _search(lines, f"{heading}  ", f"\t{item}  ")
        except OSError:
            continue
    return "", ""


def _search(lines: Iterable[str], heading: str, item: str) -> tuple[str, str]:
    title = ""
    for line in lines:
        if line.startswith(heading):
            title = line.removeprefix(heading).strip()
        elif title and line.startswith(item):
            return title, line.removeprefix(item).strip()
        elif title and not line.startswith(("\t", "#", "\n")):
            break
    return title, ""
