"""Writes YAML that kubectl reads back as the same values."""

from collections.abc import Iterable

import msgspec

from core.yamlfile.values import needs_quotes


def dump(documents: Iterable[object]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = "|" if "\n" in data else '"' if needs_quotes(data) else None
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    Dumper.add_representer(str, Dumper.represent_str)
    # The trip through JSON leaves no tuple, struct or shared value, which would come out as an alias.
    plain = [msgspec.json.decode(msgspec.json.encode(document)) for document in documents]
    return yaml.dump_all(plain, Dumper=Dumper, sort_keys=False, width=120)
