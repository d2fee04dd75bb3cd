"""A pod that does not run as root could open the files that it is given."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome
from cli.inventory.access import permission_problem, widest_permissions
from cli.inventory.devices import list_devices
from core.text.phrases import counted

ORDER = 70


def check(context: CheckContext) -> Iterator[Outcome]:
    snapshot = context.snapshot
    files = 0
    barred: dict[tuple[str, str], list[str]] = {}
    for row in list_devices(snapshot, snapshot.reports):
        # KubeVirt gives a VM's files to its user itself.
        paths = [path for path in row.paths if not path.host.startswith("/dev/vfio/")]
        files += len(paths)
        if not (pool := snapshot.catalog.find(row.resource)):
            continue
        groups, permissions = pool.spec.inject.supplemental_groups, widest_permissions(pool.spec)
        for path in paths:
            if found := permission_problem(path, groups, permissions=permissions):
                barred.setdefault((pool.name, found[1]), []).append(f"on {row.node}, {found[0]}")
    for (name, advice), problems in barred.items():
        message = f"{name}: a non-root pod could not open {counted(len(problems), 'file')}; {problems[0]}"
        yield Outcome("warn", message, advice)
    if files and not barred:
        yield Outcome("ok", f"a non-root pod could open the pools' {counted(files, 'file')}")
