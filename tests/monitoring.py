"""The monitoring component's rules and queries."""

import json

import yaml

from manifests.render import TREE

COMPONENT = TREE / "components/monitoring"
RULES = yaml.safe_load((COMPONENT / "rules.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"] if "alert" in rule}
RECORDS = {rule["record"]: rule["expr"] for group in RULES["groups"] for rule in group["rules"] if "record" in rule}
GRAFANA = json.loads(yaml.safe_load((COMPONENT / "grafana.yaml").read_text())["data"]["devwarden.json"])
PANEL_QUERIES = [target["expr"] for panel in GRAFANA["panels"] for target in panel["targets"]]
