"""A pool or a profile past a limit is not accepted, and its status says why."""

import pytest

from controller.reconcilers.status.reconciler import pool_status
from core.apis.validation import MAX_ALIASES, MAX_GROUPS, MAX_NAME_CHARACTERS
from core.catalog.pools import MAX_POOLS, Catalog
from core.catalog.power import MAX_PROFILES
from tests.builders import catalog, device_pool
from tests.power import config, profile

GROUP = {"paths": [{"path": "/dev/null"}]}


def acceptance(pool, others):
    [condition] = pool_status(pool, catalog(*others, pool), [], {}, set(), "2026-01-01T00:00:00Z").conditions
    return condition.status, condition.message


def test_the_youngest_pool_beyond_the_limit_is_not_accepted_and_says_why():
    older = [device_pool(f"pool-{number}") for number in range(MAX_POOLS)]
    youngest = device_pool("a-youngster", created="2026-02-01T00:00:00Z")
    assert acceptance(youngest, older[1:]) == ("True", "")
    assert acceptance(youngest, older) == (
        "False",
        "the cluster has 256 older pools, which is the limit: delete or merge some",
    )
    assert list(catalog(youngest, *older).pools) == list(catalog(*older).pools)


def test_so_is_the_youngest_pool_whose_names_no_longer_fit_the_match_conditions():
    def wordy(number):
        aliases = [f"example.com/{number}-{alias}".ljust(70, "x") for alias in range(MAX_ALIASES)]
        return device_pool(f"pool-{number:02}", aliases=aliases)

    *older, youngest = map(wordy, range(MAX_NAME_CHARACTERS // (70 * MAX_ALIASES + len("devwarden.io/pool-00")) + 1))
    assert acceptance(youngest, older[1:]) == ("True", "")
    assert "30000 characters in all" in acceptance(youngest, older)[1]


@pytest.mark.parametrize(
    ("domain", "room", "limit"),
    [("power.example.com", MAX_PROFILES, "100 profiles"), (".".join(["d" * 60] * 4), 97, "30000 characters")],
)
def test_so_is_the_youngest_power_profile(domain, room, limit):
    profiles = [profile(f"p{number:062}", epp="power") for number in range(room + 1)]
    found = Catalog.of([], [config(resourceDomain=domain, powerProfiles=[])], profiles)
    assert len(found.pools) == room
    assert list(found.power_objections) == [("PowerProfile", f"p{room:062}")]
    assert limit in found.power_objections["PowerProfile", f"p{room:062}"]


@pytest.mark.parametrize(
    ("field", "limit", "item"),
    [("groups", MAX_GROUPS, lambda _: GROUP), ("aliases", MAX_ALIASES, lambda number: f"example.com/a{number}")],
)
def test_a_pool_with_too_many_of_something_is_told_the_limit(field, limit, item):
    assert acceptance(device_pool(**{field: list(map(item, range(limit)))}), []) == ("True", "")
    _, message = acceptance(device_pool(**{field: list(map(item, range(limit + 1)))}), [])
    assert f"spec.{field}: a pool may have {limit} {field}, and this has {limit + 1}" in message
