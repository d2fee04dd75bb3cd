"""Bugs to plant in the installed product, to show that the checker can fail. Each replaces one function."""

from collections.abc import Sequence

from core.names import NAMESPACE
from lab.site import Site

# By name: the part, and the module, name and body of the function.
BUGS = {
    "no-grace": ("plugin", "plugin.judging.tenure", "seconds", "0"),
    "no-withholding": ("plugin", "plugin.judging.listing", "_withheld", "''"),
    "no-holders": ("plugin", "plugin.polling", "join", "()"),
    "no-eviction": ("controller", "controller.reconcilers.evictions", "holds_on", "()"),
    "no-exemption": ("controller", "controller.matches.resources", "required", "'true'"),
}


def plant(site: Site, names: Sequence[str]) -> None:
    lines: dict[str, list[str]] = {}
    for part, module, function, body in (BUGS[name] for name in names):
        lines.setdefault(part, []).append(f"import {module}; {module}.{function} = lambda *_: {body}")
    for part, patches in lines.items():
        command = ["python", "-c", "\n".join([*patches, "from cli.main import main; main()"])]
        change = {"op": "add", "path": "/spec/template/spec/containers/0/command", "value": command}
        site.patch("DaemonSet" if part == "plugin" else "Deployment", f"devwarden-{part}", [change], NAMESPACE)
    site.wait_until_up()
