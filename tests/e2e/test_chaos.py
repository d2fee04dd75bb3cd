"""Every fault once, in three storms. docs/faults.md has the rules, and how to run it for longer."""

import pytest

from lab.chaos import cast, checker
from lab.chaos.faults import FAULTS
from lab.chaos.run import Run, replace_restarted
from lab.chaos.summary import leaders, summary, timeline
from lab.paths import CACHE

SEED = 3


@pytest.mark.extended
@pytest.mark.components(*cast.COMPONENTS)
def test_no_rule_is_broken_when_every_fault_has_had_its_turn(site):
    dra = "resourceclaims" in site.cluster.kubectl("api-resources", check=False).stdout
    try:
        history = Run(site, SEED, CACHE / "chaos" / f"seed-{SEED}", dra=dra).last(minutes=0)
    finally:
        replace_restarted(site)
        site.wait_until_up()
    print(timeline(history), summary(history), sep="\n")
    assert checker.check(history) == []
    assert {injection.fault for injection in history.injections} >= FAULTS.keys() - {cast.SWITCH}
    assert any(binding.api == "DRA" for binding in history.bindings.values()) is dra
    assert history.evictions
    assert history.ordinary_pods
    assert history.replays
    assert len(leaders(history)) > 1
    assert history.acknowledged.keys() & {trouble.label for trouble in history.troubles}
    assert {uid for users in history.users for uid in users.ttys} & history.grants.keys()
