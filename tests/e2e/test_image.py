"""The image lacks most of the `kubernetes` package, and all that is needed must still work."""

import json

from core.names import NAMESPACE


def test_the_command_in_the_image_reads_a_kubeconfig(site):
    config = site.cluster.kubectl("config", "view", "--flatten", "--minify").stdout
    [agent] = site.parts("plugin", "node-a")
    script = "cd /dev/shm; cat >config; devwarden free --output=json --kubeconfig=config; rm config"
    command = ("--namespace", NAMESPACE, "exec", "--stdin", agent["metadata"]["name"], "--", "sh", "-ec", script)
    assert json.loads(site.cluster.kubectl(*command, stdin=config).stdout)["pools"] == []
