"""The chaos run's command line."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from lab.chaos import bugs, cast, checker
from lab.chaos.faults import FAULTS
from lab.chaos.history import History
from lab.chaos.planting import plant
from lab.chaos.run import HISTORY_FILE, Run
from lab.chaos.summary import summary, timeline
from lab.commands import LabError
from lab.paths import CACHE
from lab.testing.site import Site, new_site


@click.command()
@click.option("--seed", default=1, show_default=True, help="Decides the faults and plugs, and their times.")
@click.option("--minutes", default=2.0, show_default=True, help="Start storms for this long.")
@click.option("--fault", "faults", multiple=True, type=click.Choice(list(FAULTS)), help="Use only these faults.")
@click.option("--bug", "planted", multiple=True, type=click.Choice(list(bugs.BUGS)), help="Plant this bug first.")
@click.option("--keep-going", is_flag=True, help="Go on after a storm that has broken a rule.")
@click.option("--dra/--no-dra", default=True, help="Without DRA, the run also works before Kubernetes 1.34.")
@click.option("--explain", is_flag=True, help="Run nothing: judge this seed's last run again, with its timeline.")
def chaos(
    seed: int,
    minutes: float,
    faults: tuple[str, ...],
    planted: tuple[str, ...],
    keep_going: bool,
    dra: bool,
    explain: bool,
) -> None:
    """Start a lab, put devwarden through faults, and check what it does. The status is 1 if it broke a rule.

    Example: python -m lab.chaos --seed 7 --minutes 30
    """
    folder = CACHE / "chaos" / f"seed-{seed}"
    if explain:
        history = _load(folder / HISTORY_FILE)
        click.echo(timeline(history))
    else:
        with _installed(planted) as site:
            chosen = [name for name in FAULTS if name in (faults or FAULTS)]
            history = Run(site, seed, folder, chosen, dra=dra).last(minutes, keep_going=keep_going)
    click.echo(f"{summary(history)}\nThe history and the logs are in {folder}")
    sys.exit(1 if checker.check(history) else 0)


@contextmanager
def _installed(planted: tuple[str, ...]) -> Iterator[Site]:
    logging.getLogger("core.kube.cache").setLevel(logging.ERROR)  # The run's own watch breaks with the API server.
    with new_site() as site, site.cluster.network():
        site.install(cast.COMPONENTS)
        plant(site, planted)
        yield site


def _load(file: Path) -> History:
    if not file.exists():
        raise LabError(f"there is no {file}: run that seed first")
    return msgspec.json.decode(file.read_bytes(), type=History)


if __name__ == "__main__":
    try:
        chaos(prog_name="python -m lab.chaos")
    except LabError as error:
        sys.exit(f"lab: {error}")
