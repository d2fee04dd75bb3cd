"""The image lacks most of its base and of the `kubernetes` package, and all that is needed must still work."""

import json

from core.names import NAMESPACE

IMPORT_EVERYTHING = """
import importlib, importlib.metadata, sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and str(args[1]).endswith(".py") and compiled.append(args[1]))
for file in importlib.metadata.files("devwarden"):
    if file.suffix == ".py" and file.stem != "__main__":
        importlib.import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
print("plugin.agent.loop" in sys.modules, compiled)
"""
READ_THE_DATA = """
import datetime, socket, ssl, zoneinfo
print(datetime.datetime(2026, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")).tzname())
print(socket.gethostbyname("localhost"), bool(ssl.create_default_context().get_ca_certs()))
"""


def in_the_agent(site, script, stdin=""):
    [agent] = site.parts("plugin", "node-a")
    command = ("--namespace", NAMESPACE, "exec", "--stdin", agent["metadata"]["name"], "--", "sh", "-ec", script)
    return site.cluster.kubectl(*command, stdin=stdin).stdout


def test_the_command_in_the_image_reads_a_kubeconfig(site):
    config = site.cluster.kubectl("config", "view", "--flatten", "--minify").stdout
    script = "cd /dev/shm; cat >config; devwarden free --output=json --kubeconfig=config; rm config"
    assert json.loads(in_the_agent(site, script, config))["pools"] == []


def test_every_module_loads_and_none_has_to_be_compiled(site):
    assert in_the_agent(site, "python3 -", IMPORT_EVERYTHING) == "True []\n"


def test_the_image_has_time_zones_certificates_and_names(site):
    assert in_the_agent(site, "python3 -", READ_THE_DATA).split() == ["CEST", "127.0.0.1", "True"]
    assert in_the_agent(site, "TZ=Asia/Tokyo date +%Z") == "JST\n"
    assert "Intel" in in_the_agent(site, "grep ^8086 /usr/share/misc/pci.ids")


def test_the_image_has_what_kubectl_debug_and_cp_need(site):
    assert in_the_agent(site, "bash -c 'sleep 0; tar -c -C /etc passwd | tar -t'") == "passwd\n"
