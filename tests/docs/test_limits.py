import extender.main
import webhook.main
from core.apis.devicepool import MAX_SHARES
from core.apis.validation import MAX_ALIASES, MAX_GROUPS, MAX_NAME_CHARACTERS
from core.catalog.pools import MAX_POOLS
from core.text.cpulists import MAX_CPUS
from core.yamlfile import limits
from extender.wire import MAX_NODES, MAX_POD_VALUES, MAX_PREEMPTION_VALUES
from lab.paths import CHECKOUT
from plugin.cluster.report_size import MAX_REPORT_BYTES
from webhook.draft import MAX_AMOUNTS, MAX_CONTAINERS


def test_the_manual_states_each_limit():
    page = (CHECKOUT / "docs/limits.md").read_text()
    counts = [MAX_POOLS, MAX_NAME_CHARACTERS, MAX_ALIASES, MAX_GROUPS, MAX_SHARES, MAX_CPUS, MAX_CONTAINERS]
    counts += [MAX_AMOUNTS, MAX_NODES, MAX_POD_VALUES, MAX_PREEMPTION_VALUES]
    sizes = [MAX_REPORT_BYTES, limits.MAX_BYTES, webhook.main.MAX_BODY, extender.main.MAX_BODY]
    stated = [*(f"| {count:,} |" for count in counts), *(f"| {size >> 20} MiB" for size in sizes)]
    assert [limit for limit in (*stated, f"{limits.MAX_DEPTH} levels") if limit not in page] == []
